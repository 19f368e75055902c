"""The one reader of rows: CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, and tables in memory."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any, cast

from promptsearch.calls import inputs
from promptsearch.choices import names_a_dataset
from promptsearch.data import delimited, headerless
from promptsearch.data.cells import cell_text
from promptsearch.data.checks.guards import GUARD_COLUMN, unguarded
from promptsearch.data.columnar import columnar_rows, is_columnar, named_dataset, names_in
from promptsearch.data.columns import Column, Request, Row, note_columns
from promptsearch.data.conversations import with_its_conversation
from promptsearch.data.files import (
    MOST_CHARACTERS_PER_ROW,
    Lines,
    TextFile,
    as_path,
    open_text,
    parse_json,
    too_large,
)
from promptsearch.data.json_stream import LIST_START, MOST_CHARACTERS_OF_AN_OBJECT, json_values, with_floats
from promptsearch.data.workbooks import is_workbook, open_sheets
from promptsearch.errors import InputError, counted, some, warn

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, a list of dicts, a pandas frame or a `datasets.Dataset`."""

MOST_NESTING = 100
_GUARDS = Column("", (GUARD_COLUMN,))
_COMMENT = re.compile(r"\s*(?:#+|//)\s+[^\s,;|]")
_JSON_RECORD = re.compile(r'\{\s*"[^"]*"\s*:.*\}')
_WRAPPED = re.compile(r'\s*(?:```\w*\n|(?://|#)[^\n]*\n\s*\[\s*[{"])')
_BY_COLUMNS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{\s*"0"\s*:')

_MOST_VALUES = 3_000_000
_MOST_KEYS_AROUND_ROWS = 4
_SECOND_RECORD = re.compile(r"\s*\{[^\n]*\}[^\S\n]*\n\s*\S")


@dataclass(frozen=True)
class Part:
    """Some of the rows that a reader gives, by their places from 0. They keep their numbers in the file."""

    whole: Data
    places: frozenset[int]


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and not names_a_dataset(data)


def can_read_again(data: object) -> bool:
    """Whether it is on disk, and no pipe."""
    return names_a_dataset(data) or (
        is_path(data) and ((path := as_path(str(data))).is_file() or path.is_dir())
    )


def describe(data: object) -> str:
    if isinstance(data, Part):
        return f"a part of {describe(data.whole)}"
    return str(data) if isinstance(data, str | os.PathLike) else f"a {type(data).__name__} in memory"


def source_of(data: object) -> str:
    """Name the data for a run's record: a file by its absolute path."""
    return os.path.abspath(as_path(str(data))) if is_path(data) else describe(data)  # noqa: PTH100


def read_table(data: Data, request: Request) -> list[Row]:
    """Read all rows, and note for the run's record which of their columns the request finds."""
    rows = list(read_rows(data, request))
    if rows and not rows[0].is_line and (is_path(data) or len(rows[0].fields) > 1):
        roles = note_columns(source_of(data), rows[0].fields)
        for column in (*request.optional, *request.needed):
            if name := column.find(rows[0].fields):
                roles[name] = column.role
    return rows


def read_rows(data: Data, request: Request) -> Iterator[Row]:
    """Stream the rows, whatever the format."""
    for row in _stored_rows(data, request):
        row = _without_guards(row, mark) if (mark := _GUARDS.find(row.fields)) else row
        # Beside the column that is wanted, messages are just one more.
        yield row if request.needed[0].find(row.fields) else with_its_conversation(row)


def _without_guards(row: Row, mark: str) -> Row:
    """Take back the apostrophes that kept a file of ours safe in a spreadsheet."""
    fields = dict(row.fields)
    if cell_text(fields.pop(mark), row.where):
        fields = {name: unguarded(cell) for name, cell in fields.items()}
    return replace(row, fields={unguarded(name): cell for name, cell in fields.items()})


def _stored_rows(data: Data, request: Request) -> Iterator[Row]:
    first = request.needed[0]
    if not is_path(data):
        table: Any = named_dataset(str(data)) if names_a_dataset(data) else data
        # Asked of the class, since a frame has an attribute for each of its columns.
        names = names_in(table.features if hasattr(type(table), "features") else None)
        source = describe(data) if table is not data else describe(data).capitalize()
        yield from _digested(
            _listed_rows(records_in(table), source, first, names, in_memory=True), describe(data)
        )
    elif is_columnar(path := as_path(str(data))):
        yield from _listed_rows(columnar_rows(path, names := {}), str(path), first, names)
    elif is_workbook(path):
        yield from _workbook_rows(path, request)
    else:
        with open_text(path) as file:
            if LIST_START.match(file.head()):
                yield from _listed_rows(json_values(file, "item"), str(path), first)
            elif re.match(r"""\s*\{\s*["'}]""", file.head()):
                yield from _json_objects(file, request)
            elif _WRAPPED.match(file.head()):
                raise InputError(f"{path} begins with a Markdown fence or a comment. Remove that line.")
            else:
                has_cells = not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes))
                lines = file.lines()
                if request.has_comments:
                    lines = ((number, line) for number, line in lines if not _COMMENT.match(line))
                yield from delimited.refusing_summaries(
                    _table_rows(lines, str(path), request, has_cells=has_cells)
                )


def _digested(rows: Iterator[Row], source: str) -> Iterator[Row]:
    """Note the rows for the run's provenance, as a file is noted by its path."""
    digest, count = hashlib.sha256(), 0
    for row in rows:
        digest.update(ascii(row.fields).encode())
        count += 1
        yield row
    inputs()[f"{source} ({counted(count, 'row')}, {digest.hexdigest()[:6]})"] = digest.hexdigest()


def _workbook_rows(path: Path, request: Request) -> Iterator[Row]:
    """From the first sheet that has the header, or else from the first."""
    with open_sheets(path) as sheets:

        def has_header(title: str) -> bool:
            head = delimited.read_head(sheets[title]())
            return bool(
                delimited.find_header(
                    head, request.needed, request.optional, may_be_bare=False, has_cells=True
                )
            )

        if not sheets:
            return
        title, source = next(iter(sheets)), str(path)
        if len(sheets) > 1:
            if len(fitting := list(filter(has_header, sheets))) > 1:
                raise InputError(
                    f"{path} has such rows in the sheets {some(fitting, 10)}. Save those that you want as a "
                    "file of their own."
                )
            title = fitting[0] if fitting else title
            source = f"{path}, sheet {title!r} of {some(sheets, 10)}"
            if not fitting:
                warn(f"Read only one sheet of {len(sheets)}: {source}.")
        yield from delimited.refusing_summaries(_table_rows(sheets[title](), source, request, has_cells=True))


def _table_rows(lines: Lines, source: str, request: Request, *, has_cells: bool) -> Iterator[Row]:
    if not (head := delimited.read_head(lines)):
        return
    needed, every = request.needed, chain(head, lines)
    # Names and templates may hold any sign, so only texts are judged by their look alone.
    judged = has_cells or request.labelled_texts
    bare = request.may_be_bare and not any("\t" in line.rstrip() for _, line in head)
    bare = bare and (
        not judged or headerless.is_one_column(head, has_cells=has_cells and not request.names_for)
    )
    if all(column.names[0].isdecimal() for column in needed):
        yield from delimited.numbered_rows(head, lines, source)
    elif header := delimited.find_header(
        head, needed, request.optional, may_be_bare=bare, has_cells=has_cells
    ):
        position, separator = header
        yield from delimited.rows_under_header(chain(head[position:], lines), separator, source)
    elif records := [number for number, line in head if _JSON_RECORD.fullmatch(line.strip())]:
        raise InputError(f"{source}, line {records[0]}: JSON Lines begin here. Remove the lines above.")
    elif request.labelled_texts and (layout := headerless.guess_layout(head, [*needed, *request.optional])):
        yield from headerless.labelled_texts(every, layout, source, has_cells=has_cells)
    elif made_up := headerless.made_up_header(head, request, has_cells=has_cells):
        line, separator = made_up
        yield from delimited.rows_under_header(chain([(0, line)], every), separator, source)
    elif bare:
        for number, line in delimited.whole_cells(every, 1, source) if has_cells else every:
            if text := line.strip():
                value = delimited.unquoted(text, always=True) if has_cells else text
                yield Row(number, f"{source}, line {number}", {needed[0].names[0]: value}, is_line=True)
    else:
        delimited.name_missing_column(head, needed, source)


def records_in(table: Any) -> Iterable[Any]:
    """Give the rows of a table in memory."""
    # A data set's format, such as torch, changes only how its values are held. A transform is kept.
    if hasattr(type(table), "with_format") and getattr(table, "format", {}).get("type") != "custom":
        return cast("Iterable[Any]", table.with_format(None))
    if hasattr(table, "notna") and hasattr(table, "columns"):
        return cast("list[Any]", table.astype(object).where(table.notna(), None).to_dict("records"))
    if isinstance(table, Mapping) or not isinstance(table, Iterable):
        raise InputError(
            f"Cannot read rows from {describe(table)}. Pass a path, a list of dicts, a pandas frame "
            "or one split of a dataset."
        )
    return table


def _listed_rows(
    values: Iterable[Any],
    source: str,
    first: Column,
    class_names: Mapping[str, Sequence[str]] | None = None,
    *,
    in_memory: bool = False,
) -> Iterator[Row]:
    cell_types = (str, int, float, list) if "messages" in first.names else (str, int, float)
    for number, value in enumerate(values, 1):
        where = f"{source}, row {number}"
        if in_memory and not isinstance(value, Mapping):
            value = _plain(value)
        is_cell = isinstance(value, cell_types)
        fields = {first.names[0]: value} if is_cell else value
        yield Row(number, where, _fields(fields, where, in_memory=in_memory), class_names)


def _json_objects(file: TextFile, request: Request) -> Iterator[Row]:
    """One that holds the table, several that are printed over many lines, or JSON Lines."""
    source, first = str(file.path), request.needed[0]
    if (rows := _rows_of_object(file, request)) is not None:
        yield from _listed_rows(rows, source, first)
    elif _BY_COLUMNS.match(file.head()) and "}\n" not in file.head(MOST_CHARACTERS_PER_ROW):
        raise InputError(
            f"{source} is a table by columns that is damaged, or past the limit of "
            f"{MOST_CHARACTERS_OF_AN_OBJECT:,} characters. Save it with orient='records'."
        )
    elif re.match(r"\s*\{[^\S\n]*\n", file.head()):
        yield from _listed_rows(json_values(file, ""), source, first)
    else:
        for number, line in file.lines():
            if line.strip():
                where = f"{source}, line {number}"
                yield Row(number, where, _fields(parse_json(line, where), where))


def _plain(cell: Any) -> Any:
    """Give a tensor, an array or a NumPy number as Python's own values."""
    is_array = hasattr(cell, "tolist") and not str(getattr(cell, "dtype", "")).startswith(("date", "time"))
    return cell.tolist() if is_array else cell


def _fields(value: object, where: str, *, in_memory: bool = False) -> dict[str, Any]:
    """The row's cells by name, if it is within the limits."""
    if not isinstance(value, (dict, Mapping)):
        raise InputError(f"{where}: a row needs named fields, but this one is {some([value])}.")
    fields = {str(name): _plain(cell) for name, cell in value.items()} if in_memory else dict(value)
    inner = list(fields.values())
    size, has_decimals = 0, False
    for _ in range(MOST_NESTING):
        deeper: list[Any] = []
        size += len(inner)
        for cell in inner:
            if isinstance(cell, str):
                size += len(cell)
            elif isinstance(cell, (dict, list)):
                deeper.append(cell)
            elif isinstance(cell, Decimal):
                has_decimals = True
        if size > MOST_CHARACTERS_PER_ROW and not in_memory:
            raise too_large(where)
        if not deeper:
            return with_floats(fields) if has_decimals and not in_memory else fields
        inner = [cell for item in deeper for cell in (item.values() if isinstance(item, dict) else item)]
    raise InputError(f"{where}: nested too deeply, past {MOST_NESTING} levels. Flatten the row.")


def _rows_of_object(file: TextFile, request: Request) -> Iterable[Any] | None:
    """Read a table that is one JSON object, as pandas and `datasets` write them. It cannot be streamed.

    None if the file is anything else, such as JSON Lines, a lone row, or too large.
    """
    if _SECOND_RECORD.match(file.head()):
        return None
    text = file.head(MOST_CHARACTERS_OF_AN_OBJECT + 1)
    if len(text) <= MOST_CHARACTERS_OF_AN_OBJECT and text.count(",") <= _MOST_VALUES:
        with suppress(ValueError, RecursionError):
            return _as_rows(json.loads(text), request)
    return None


def _as_rows(table: dict[str, Any], request: Request) -> Iterable[Any] | None:
    values = list(table.values())
    if request.needed[0].find(table):
        return _by_columns(table, request)
    if table.keys() >= {"columns", "data"}:
        with suppress(TypeError):
            return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    lists = [column for column in values if isinstance(column, list)]
    if len(lists) == 1 and (len(values) == 1 or all(isinstance(item, dict) for item in lists[0])):
        return lists[0] if len(values) < _MOST_KEYS_AROUND_ROWS else None
    if values and all(isinstance(value, dict) for value in values):
        is_by_row = request.needed[0].find(values[0])
        return values if is_by_row else _by_columns(table, request)
    names = request.names_for([list(table), list(map(str, values))]) if request.names_for else []
    return [dict(zip(names, pair, strict=True)) for pair in table.items()] if names and all(names) else None


def _by_columns(table: dict[str, Any], request: Request) -> Iterable[Any] | None:
    first, *others = columns = list(table.values())
    if isinstance(first, dict) and (others or all(map(str.isdecimal, first))):
        if all(isinstance(other, dict) and other.keys() == first.keys() for other in others):
            return ({name: column[key] for name, column in table.items()} for key in first)
    elif not request.holds_lists and all(
        isinstance(column, list) and len(column) == len(first) for column in columns
    ):
        return (dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True))
    return None
