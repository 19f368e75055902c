"""The one reader of rows: CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, and tables in memory."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from promptsearch.choices import names_a_dataset
from promptsearch.data import delimited, headerless
from promptsearch.data.columnar import columnar_rows, is_columnar, named_dataset, names_in
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.files import (
    MOST_CHARACTERS_PER_ROW,
    Lines,
    TextFile,
    as_path,
    open_text,
    parse_json,
    too_large,
)
from promptsearch.data.json_stream import LIST_START, JsonStream
from promptsearch.data.json_tables import MOST_CHARACTERS_OF_AN_OBJECT, rows_of_object
from promptsearch.data.workbooks import is_workbook, open_sheets
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.usage import inputs

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, a list of dicts, a pandas frame or a `datasets.Dataset`."""

MOST_NESTING = 100
_JSON_RECORD = re.compile(r'\{\s*"[^"]*"\s*:.*\}')
_WRAPPED = re.compile(r'\s*(?:```\w*\n|(?://|#)[^\n]*\n\s*\[\s*[{"])')
_BY_COLUMNS = re.compile(r'\s*\{\s*"[^"]*"\s*:\s*\{\s*"0"\s*:')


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


def read_rows(data: Data, request: Request) -> Iterator[Row]:
    """Stream the rows, whatever the format."""
    first = request.needed[0]
    if not is_path(data):
        table: Any = named_dataset(str(data)) if names_a_dataset(data) else data
        # Asked of the class, since a frame has an attribute for each of its columns.
        names = names_in(table.features if hasattr(type(table), "features") else None)
        source = describe(data) if table is not data else describe(data).capitalize()
        yield from _digested(
            _listed_rows(_records(table), source, first, names, in_memory=True), describe(data)
        )
    elif is_columnar(path := as_path(str(data))):
        yield from _listed_rows(columnar_rows(path, names := {}), str(path), first, names)
    elif is_workbook(path):
        yield from _workbook_rows(path, request)
    else:
        with open_text(path) as file:
            if LIST_START.match(file.head()):
                yield from _listed_rows((stream := JsonStream(file)).values(), str(path), first)
                stream.finish()
            elif re.match(r"""\s*\{\s*["'}]""", file.head()):
                yield from _json_objects(file, request)
            elif _WRAPPED.match(file.head()):
                raise InputError(f"{path} begins with a Markdown fence or a comment. Remove that line.")
            else:
                has_cells = not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes))
                yield from _table_rows(file.lines(), str(path), request, has_cells=has_cells)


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
            title = next(filter(has_header, sheets), title)
            source = f"{path}, sheet {title!r} of {some(sheets, 10)}"
            warn(f"Read only one sheet of {len(sheets)}: {source}.")
        yield from _table_rows(sheets[title](), source, request, has_cells=True)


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
        yield from _bare_rows(every, needed[0], source, has_cells)
    else:
        delimited.name_missing_column(head, needed, source)


def _bare_rows(lines: Lines, column: Column, source: str, quoted: bool) -> Iterator[Row]:
    for number, line in delimited.whole_cells(lines, 1, source) if quoted else lines:
        if text := line.strip():
            value = delimited.unquoted(text, always=True) if quoted else text
            yield Row(number, f"{source}, line {number}", {column.names[0]: value}, is_line=True)


def _records(table: Any) -> Iterable[Any]:
    if hasattr(table, "notna") and hasattr(table, "columns"):
        records: list[Any] = table.astype(object).where(table.notna(), None).to_dict("records")
        return records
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
    for number, value in enumerate(values, 1):
        where = f"{source}, row {number}"
        is_cell = isinstance(value, str | int | float) or (
            "messages" in first.names and isinstance(value, list)
        )
        fields = {first.names[0]: value} if is_cell else value
        yield Row(number, where, _fields(fields, where, in_memory=in_memory), class_names)


def _json_objects(file: TextFile, request: Request) -> Iterator[Row]:
    """One that holds the table, several that are printed over many lines, or JSON Lines."""
    source, first = str(file.path), request.needed[0]
    if (rows := rows_of_object(file, request)) is not None:
        yield from _listed_rows(rows, source, first)
    elif _BY_COLUMNS.match(file.head()) and "}\n" not in file.head(MOST_CHARACTERS_PER_ROW):
        raise InputError(
            f"{source} is a table by columns that is damaged, or past the limit of "
            f"{MOST_CHARACTERS_OF_AN_OBJECT:,} characters. Save it with orient='records'."
        )
    elif re.match(r"\s*\{[^\S\n]*\n", file.head()):
        stream = JsonStream(file)
        yield from _listed_rows((stream.value() for _ in iter(stream.peek, "")), source, first)
    else:
        for number, line in file.lines():
            if line.strip():
                where = f"{source}, line {number}"
                yield Row(number, where, _fields(parse_json(line, where), where))


def _fields(value: object, where: str, *, in_memory: bool = False) -> dict[str, Any]:
    """The row's cells by name, if it is within the limits."""
    if not isinstance(value, Mapping):
        raise InputError(f"{where}: a row needs named fields, but this one is {some([value])}.")
    level: list[Any] = [dict(value)]
    size = 0
    for _ in range(MOST_NESTING):
        inner = [cell for item in level for cell in (item.values() if isinstance(item, dict) else item)]
        size += len(inner) + sum(len(cell) for cell in inner if isinstance(cell, str))
        if size > MOST_CHARACTERS_PER_ROW and not in_memory:
            raise too_large(where)
        if not (level := [cell for cell in inner if isinstance(cell, dict | list)]):
            return {str(name): cell for name, cell in value.items()}
    raise InputError(f"{where}: nested too deeply, past {MOST_NESTING} levels. Flatten the row.")
