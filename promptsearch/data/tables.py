"""The one reader of rows: CSV, TSV, JSON, JSON Lines, Parquet, xlsx, plain lines, and tables in memory."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from promptsearch.data import delimited, headerless
from promptsearch.data.columnar import columnar_rows, is_columnar
from promptsearch.data.columns import Column, Row
from promptsearch.data.delimited import Lines
from promptsearch.data.files import as_path, open_text, parse_json
from promptsearch.data.workbooks import is_workbook, sheet_lines
from promptsearch.errors import InputError, some

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, a list of dicts, a pandas frame or a `datasets.Dataset`."""

MOST_NESTING = 100
_JSON_RECORD = re.compile(r'\{\s*"[^"]*"\s*:.*\}')


@dataclass(frozen=True)
class Request:
    """The columns by which the header is found. If the needed ones go by number, there is none."""

    needed: Sequence[Column]
    optional: Sequence[Column] = ()
    may_be_bare: bool = False
    """Whether a file with no header may have a value of the first needed column on each line."""
    labelled_texts: bool = False
    """Whether a file with no header may have the two columns `text` and `label`."""


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def describe(data: object) -> str:
    return str(data) if is_path(data) else f"a {type(data).__name__} in memory"


def read_rows(data: Data, request: Request) -> Iterator[Row]:
    """Stream the rows, whatever the format."""
    first = request.needed[0]
    if not isinstance(data, str | os.PathLike):
        yield from _listed_rows(_records(data), describe(data).capitalize(), first)
    elif is_columnar(path := as_path(data)):
        yield from _listed_rows(columnar_rows(path), str(path), first)
    elif is_workbook(path):
        yield from _table_rows(sheet_lines(path), path, request)
    else:
        with open_text(path) as file:
            head = delimited.read_head(lines := file.lines())
            opening = "".join(line for _, line in head).lstrip()
            lines = chain(head, lines)
            if re.match(r'\[\s*[\]{"]', opening):
                values = parse_json("".join(line for _, line in lines), str(path))
                yield from _listed_rows(values, str(path), first)
            elif re.match(r"""\{\s*["'}]""", opening):
                yield from _json_lines(lines, path)
            else:
                yield from _table_rows(lines, path, request)


def _table_rows(lines: Lines, path: Path, request: Request) -> Iterator[Row]:
    if not (head := delimited.read_head(lines)):
        return
    source, needed = str(path), request.needed
    has_cells = is_workbook(path) or not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes))
    # Names and templates may hold any sign, so only texts are judged by their look alone.
    judged = has_cells or request.labelled_texts
    bare = request.may_be_bare and not any("\t" in line for _, line in head)
    bare = bare and (not judged or headerless.is_one_column(head, has_cells=has_cells))
    if all(column.names[0].isdecimal() for column in needed):
        yield from delimited.numbered_rows(head, lines, source)
    elif header := delimited.find_header(head, needed, request.optional, may_be_bare=bare):
        position, separator = header
        yield from delimited.rows_under_header(chain(head[position:], lines), separator, source)
    elif records := [number for number, line in head if _JSON_RECORD.fullmatch(line.strip())]:
        raise InputError(f"{path}, line {records[0]}: JSON Lines begin here. Remove the lines above.")
    elif request.labelled_texts and (layout := headerless.guess_layout(head, [*needed, *request.optional])):
        yield from headerless.labelled_texts(chain(head, lines), layout, source)
    elif bare:
        yield from _bare_rows(chain(head, lines), needed[0], source, has_cells)
    else:
        delimited.name_missing_column(head, needed, source)


def _bare_rows(lines: Lines, column: Column, source: str, quoted: bool) -> Iterator[Row]:
    for number, line in delimited.whole_cells(lines, 1) if quoted else lines:
        if text := line.strip():
            value = delimited.unquoted(text, always=True) if quoted else text
            yield Row(number, f"{source}, line {number}", {column.names[0]: value})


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


def _listed_rows(values: Iterable[Any], source: str, first: Column) -> Iterator[Row]:
    for number, value in enumerate(values, 1):
        where = f"{source}, row {number}"
        yield Row(number, where, {first.names[0]: value} if isinstance(value, str) else _fields(value, where))


def _json_lines(lines: Lines, path: Path) -> Iterator[Row]:
    for number, line in lines:
        if line.strip():
            where = f"{path}, line {number}"
            yield Row(number, where, _fields(parse_json(line, where), where))


def _fields(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{where}: a row needs named fields, but this one is {some([value])}.")
    level: list[Any] = [dict(value)]
    for _ in range(MOST_NESTING):
        inner = (cell for each in level for cell in (each.values() if isinstance(each, dict) else each))
        if not (level := [cell for cell in inner if isinstance(cell, dict | list)]):
            return {str(name): cell for name, cell in value.items()}
    raise InputError(f"{where}: nested too deeply, past {MOST_NESTING} levels. Flatten the row.")
