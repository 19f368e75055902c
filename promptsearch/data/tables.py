"""The one reader of rows: CSV, TSV, JSON, JSON Lines, plain lines, and tables in memory."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from promptsearch.data.files import MOST_CHARACTERS_PER_LINE, open_text, parse_json
from promptsearch.errors import InputError, counted, some

Data = str | os.PathLike[str] | Iterable[Any]
"""A path, a list of dicts, a pandas frame or a `datasets.Dataset`."""

Lines = Iterator[tuple[int, str]]
_SEPARATORS = "\t,;|"
_LINES_BEFORE_HEADER = 20
_JSON_RECORD = re.compile(r'\{\s*"[^"]*"\s*:.*\}')
_WHOLLY_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


@dataclass(frozen=True)
class Column:
    """A column that a caller needs: its usual names, best first, and what to do if it is missing."""

    role: str
    names: tuple[str, ...]
    remedy: str = "Name it so in the header"

    def find(self, fields: Iterable[str]) -> str | None:
        present = {_plain_name(name): name for name in reversed(list(fields))}
        return next((present[name] for name in map(_plain_name, self.names) if name in present), None)

    def require(self, fields: Iterable[str], where: str) -> str:
        fields = list(fields)
        if (name := self.find(fields)) is None:
            raise InputError(
                f"{where}: no {self.role} column among {some(fields, 8) or 'its columns'}. "
                f"Looked for {', '.join(self.names)}. {self.remedy}."
            )
        return name


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    where: str
    fields: Mapping[str, Any]


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def describe(data: object) -> str:
    return str(data) if is_path(data) else f"a {type(data).__name__} in memory"


def read_rows(
    data: Data, needed: Sequence[Column], *, is_bare: Callable[[Path, str], bool] | None = None
) -> Iterator[Row]:
    """Stream the rows. The header is the first line that names the `needed` columns.

    A file without one is a value per line, under the first needed column's first name, if `is_bare`
    says so of its path and its first lines.
    """
    if not isinstance(data, str | os.PathLike):
        yield from _listed_rows(_records(data), describe(data).capitalize(), needed[0])
        return
    path = Path(data).expanduser()
    with open_text(path) as file:
        lines = file.lines()
        head = _read_head(lines)
        opening = "".join(line for _, line in head).lstrip()
        bare = is_bare is not None and is_bare(path, opening)
        if re.match(r'\[\s*[\]{"]', opening):
            values = parse_json("".join(line for _, line in chain(head, lines)), str(path))
            yield from _listed_rows(values, str(path), needed[0])
        elif re.match(r"""\{\s*["'}]""", opening):
            yield from _json_lines(chain(head, lines), path)
        elif (header := _find_header(head, needed)) and not (bare and _is_prose(head, *header)):
            position, separator = header
            yield from _delimited_rows(chain(head[position:], lines), separator, path)
        elif records := [number for number, line in head if _JSON_RECORD.fullmatch(line.strip())]:
            raise InputError(f"{path}, line {records[0]}: JSON Lines begin here. Remove the lines above.")
        elif bare:
            for number, line in chain(head, lines):
                if line.strip():
                    yield Row(number, f"{path}, line {number}", {needed[0].names[0]: line.strip()})
        elif opening:
            _name_missing_column(head, needed, path)


def _plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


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
    return {str(name): cell for name, cell in value.items()}


def _read_head(lines: Lines) -> list[tuple[int, str]]:
    head: list[tuple[int, str]] = []
    filled = 0
    for number, line in lines:
        if head or line.strip():
            head.append((number, line))
        filled += bool(line.strip())
        if filled > _LINES_BEFORE_HEADER:
            break
    return head


def _names(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _find_header(head: list[tuple[int, str]], needed: Sequence[Column]) -> tuple[int, str] | None:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS_PER_LINE))
    for position, (_, line) in enumerate(head):
        for separator in _SEPARATORS:
            names = _names(line, separator)
            # Further down, a lone word such as "Text" may be one of a list of inputs.
            if (position == 0 or len(names) > 1) and all(column.find(names) for column in needed):
                return position, separator
    return None


def _is_prose(head: list[tuple[int, str]], position: int, separator: str) -> bool:
    """Whether what reads as a header is rather one of a list of inputs, such as "Head, Kentucky"."""
    widths = [len(_names(line, separator)) for _, line in head[position:] if line.strip()]
    spaced = f"{separator} " in head[position][1]
    return widths[0] > 1 and (len(set(widths)) > 1 or (position > 0 and spaced))


def _name_missing_column(head: list[tuple[int, str]], needed: Sequence[Column], path: Path) -> None:
    readings = [(number, _names(line, separator)) for number, line in head for separator in _SEPARATORS]
    number, names = max(
        readings, key=lambda each: (sum(bool(column.find(each[1])) for column in needed), len(each[1]) > 1)
    )
    for column in needed:
        column.require(names, f"{path}, line {number}")
    raise InputError(f"{path}, line {number}: this looks like the header. Remove the lines above it.")


def _delimited_rows(lines: Lines, separator: str, path: Path) -> Iterator[Row]:
    [(number, header_line)] = islice(lines, 1)
    header = _names(header_line, separator)
    named = [_plain_name(name) for name in header if name]
    if repeated := {name for name in named if named.count(name) > 1}:
        raise InputError(
            f"{path}, line {number}: two columns are named {some(sorted(repeated))}. Rename one."
        )
    width = max(position for position, name in enumerate(header, 1) if name)
    for number, line in lines:
        where = f"{path}, line {number}"
        if len(header) == 1:
            cells = [_unquoted(line.rstrip("\n"), always=True)]
        else:
            cells = _split(line, lines, separator, len(header), '"' in header_line, where)
        if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == header:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where}: {counted(len(cells), 'cell')} under a header of {len(header)}. Mend or remove "
                f"the row, and put double quotes around a value that holds {separator!r}."
            )
        yield Row(number, where, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _split(line: str, rest: Lines, separator: str, width: int, all_quoted: bool, where: str) -> list[str]:
    cells = line.rstrip("\n").split(separator)
    if '"' not in line:
        return cells
    # Most TSV is written without quoting, so a quote there is text unless the row makes no sense so.
    if separator == "\t" and len(cells) == width:
        return [_unquoted(cell, always=all_quoted) for cell in cells]
    continued = chain([line.rstrip(" \n") + "\n"], (following for _, following in rest))
    try:
        return next(csv.reader(continued, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{where}: a stray or unclosed double quote ({error}). Put quotes around the whole value "
            "and double those inside it."
        ) from error


def _unquoted(cell: str, *, always: bool) -> str:
    quoted = _WHOLLY_QUOTED.fullmatch(cell)
    # Spreadsheets quote a TSV cell only when it holds a quote or a comma.
    if quoted and (always or '""' in quoted[1] or "," in quoted[1]):
        return quoted[1].replace('""', '"')
    return cell
