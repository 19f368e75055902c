"""CSV and TSV as people save them: any separator, a title above the header, stray quotes."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from promptsearch.data.columns import Column, Row, plain_name
from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, Lines, within_one_row
from promptsearch.errors import InputError, counted, some, warn

Head = list[tuple[int, str]]
"""The first lines, by which a file's layout is told."""

SEPARATORS = "\t,;|"
_LINES_BEFORE_HEADER = 20
_MOST_LINES_PER_CELL = 200
_MOST_LINES_OF_A_HEAD, _MOST_CHARACTERS_OF_A_HEAD = 1000, 1_000_000
_OPEN_QUOTE = re.compile(r'"(?:[^"]++|"")*+')
_STRAY_QUOTE = "If they are rows, close or remove the quote. If they are one, put the header in quotes too."
_WHOLLY_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')

_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?totals?(?: \w+)?:?|(?:sum|summe|gesamt|count|average|mean):?")
_AMOUNT = re.compile(r"[-+]?\d[\d., ]*(?:%| \w+)?|=[A-Z]+\(.*\)")
_UNIT = re.compile(
    r"""(?i)[(\[][^()\[\]'"]{1,30}[)\]]|:?-+:?|\d ?[-/] ?\d"""
    r"|string|str|text|free text|object|int(?:eger|32|64)?|float(?:32|64)?|bool(?:ean)?|categor(?:y|ical)"
)


def read_head(lines: Lines) -> Head:
    head: Head = []
    filled = characters = 0
    for number, line in lines:
        if head or line.strip():
            head.append((number, line))
        filled, characters = filled + bool(line.strip()), characters + len(line)
        is_long = len(head) > _MOST_LINES_OF_A_HEAD or (
            filled > 2 and characters > _MOST_CHARACTERS_OF_A_HEAD
        )
        if filled > _LINES_BEFORE_HEADER or is_long:
            break
    return head


def cells_of(line: str, separator: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS_PER_ROW))
    reader = csv.reader([re.sub("[\r\n]", " ", line)], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def find_header(
    head: Head, needed: Sequence[Column], optional: Sequence[Column], *, may_be_bare: bool, has_cells: bool
) -> tuple[int, str] | None:
    """The position and separator of the line that names most columns. A title may name one too."""
    filled = [(position, line) for position, (_, line) in enumerate(head) if line.strip()]
    merits: dict[tuple[int, str], tuple[int, bool]] = {}
    for place, (position, line) in enumerate(filled):
        for separator in SEPARATORS:
            names = cells_of(line, separator)
            if not all(column.find(names) for column in needed):
                continue
            below = [text for _, text in filled[place + 1 :]]
            known = len(needed) + sum(bool(column.find(names)) for column in optional)
            even = all(len(cells_of(text, separator)) == len(names) for text in below)
            if len(names) == 1:
                # Further down, a lone word such as "Text" may be one of a list of inputs.
                is_header = place == 0 or (place < 4 < len(below) and all(" " in text for text in below))
            else:
                # So may "Head, Kentucky".
                is_tight = f"{separator} " not in line
                is_header = (
                    known > 1
                    or not may_be_bare
                    or (is_tight and (even or has_cells))
                    or (even and place == 0)
                )
            if is_header:
                merits[position, separator] = (known, even and len(names) > 1)
    return max(merits, key=merits.__getitem__, default=None)


def name_missing_column(head: Head, needed: Sequence[Column], source: str) -> None:
    readings = [(number, cells_of(line, separator)) for number, line in head for separator in SEPARATORS]
    number, names = max(
        readings, key=lambda split: (sum(bool(column.find(split[1])) for column in needed), len(split[1]) > 1)
    )
    for column in needed:
        column.require(names, f"{source}, line {number}")
    raise InputError(f"{source}, line {number}: this looks like the header. Remove the lines above it.")


def rows_under_header(lines: Lines, separator: str, source: str) -> Iterator[Row]:
    [(number, header_line)] = islice(lines, 1)
    header = cells_of(header_line, separator)
    named = [plain_name(name) for name in header if name]
    if repeated := {name for name in named if named.count(name) > 1}:
        raise InputError(
            f"{source}, line {number}: two columns are named {some(sorted(repeated))}. Rename one."
        )
    width = max(position for position, name in enumerate(header, 1) if name)
    for number, line, cells in split_rows(lines, separator, len(header), source, quoted='"' in header_line):
        where = f"{source}, line {number}"
        stripped = list(map(str.strip, cells))
        if stripped == header or (not any(stripped) and line.strip() != '""'):
            continue
        if len(cells) < width or any(stripped[len(header) :]):
            raise InputError(
                f"{where}: {counted(len(cells), 'cell')} under a header of {len(header)}. Mend or remove "
                f"the row, and put double quotes around a value that holds {separator!r}."
            )
        fields = dict(zip(header, cells, strict=False))
        fields.pop("", None)
        yield Row(number, where, fields)


def numbered_rows(head: Head, rest: Lines, source: str) -> Iterator[Row]:
    """A table with no header, whose columns are named 1, 2 and so on."""

    def narrowest(separator: str) -> int:
        return min(len(cells_of(line, separator)) for _, line in head if line.strip())

    separator = next((separator for separator in SEPARATORS if narrowest(separator) > 1), ",")
    width = len(cells_of(head[0][1], separator))
    header = separator.join(map(str, range(1, width + 1)))
    return rows_under_header(chain([(0, header)], head, rest), separator, source)


def whole_cells(lines: Lines, width: int, source: str, *, quoted: bool = False) -> Lines:
    """Join the lines of a quoted last cell, in a table of `width` tab-separated columns.

    A quote that no line soon closes, or only a line that is a row of its own, is text.
    """
    ahead: deque[tuple[int, str]] = deque()
    long_cells: list[tuple[int, str]] = []
    has_quoted_cells = False

    def following() -> Lines:
        yield from list(ahead)
        for numbered in lines:
            ahead.append(numbered)
            yield numbered

    while first := (ahead.popleft() if ahead else next(lines, None)):
        number, line = first
        if line.count("\t") == width - 1 and _OPEN_QUOTE.fullmatch(line.rpartition("\t")[2]):
            rest = []
            for _, text in within_one_row(
                islice(following(), _MOST_LINES_PER_CELL), f"{source}, line {number}"
            ):
                rest.append(text)
                if "\t" in text or '"' in text.replace('""', ""):
                    break
            if "\t" not in (joined := "".join(rest)) and _WHOLLY_QUOTED.fullmatch(f'"{joined}'.rstrip("\n")):
                line += joined
                for _ in rest:
                    ahead.popleft()
                long_cells = [*long_cells[:1], (number, line)]
        has_quoted_cells = has_quoted_cells or _WHOLLY_QUOTED.fullmatch(first[1].rstrip("\n")) is not None
        yield number, line
    if width == 1 and len(long_cells) == 1 and not quoted:
        _check_long_cell(*long_cells[0], source, has_quoted_cells=has_quoted_cells)


def _check_long_cell(number: int, cell: str, source: str, *, has_quoted_cells: bool) -> None:
    """In one column, two stray quotes look like a cell of several lines. Judge a file's only such cell."""
    if '""' in cell or "\n\n" in cell:
        return
    lines = len(cell.strip().split("\n"))
    cause = f"{source}, line {number}: a double quote makes one row of {lines} lines."
    ends_in_inches = cell.strip()[-2].isdigit()
    if not has_quoted_cells and (lines > 2 or ends_in_inches):
        raise InputError(f"{cause} {_STRAY_QUOTE}")
    warn(f"{cause} Check that they are one text.")


def split_rows(
    lines: Lines, separator: str, width: int, source: str, *, quoted: bool = False, ragged: bool = False
) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's number, first line and cells. `quoted` says that the writer is known to quote its cells."""
    if separator == "\t":
        lines = chain(head := read_head(lines), lines)
        rows = [cells for _, line in head if len(cells := line.rstrip("\n").split("\t")) == width]
        filled = (list(filter(None, column)) for column in zip(*rows, strict=True))
        quoted = quoted or any(column and all(map(_WHOLLY_QUOTED.fullmatch, column)) for column in filled)
    if width == 1 or separator == "\t":
        lines = whole_cells(lines, width, source, quoted=quoted)
    for number, line in lines:
        if width == 1:
            yield number, line, [unquoted(line.rstrip("\n"), always=True)]
        elif '"' not in line:
            yield number, line, line.rstrip("\n").split(separator)
        else:
            where = f"{source}, line {number}"
            cells = _split_row(line, lines, separator, width, where, quoted=quoted, ragged=ragged)
            # A workbook's row is one line, whatever its cells hold.
            may_be_stray = not quoted and "\n" not in line[:-1]
            if may_be_stray and (merged := _merged_rows(cells, separator)):
                raise InputError(f"{where}: a double quote makes one row of {merged} lines. {_STRAY_QUOTE}")
            yield number, line, cells


def _merged_rows(cells: Sequence[str], separator: str) -> int:
    """How many lines the row takes, if they are several and each has a row's separators. Else 0."""
    lines = list(filter(str.strip, separator.join(cells).split("\n")))
    if len(lines) < 2 or not all(re.match(r"\W*\w.*\w", line) for line in lines):
        return 0
    between_cells = re.compile(rf"{re.escape(separator)}(?! |(?<=\d,)\d{{3}}\b)")
    counts = {len(between_cells.findall(line)) for line in lines}
    return len(lines) if counts == {len(cells) - 1} != {0} else 0


def _split_row(
    line: str, rest: Lines, separator: str, width: int, where: str, *, quoted: bool, ragged: bool
) -> list[str]:
    """One row's cells, with more lines taken from `rest` while a quote is open."""
    cells = line.rstrip("\n").split(separator)
    # Most TSV is written without quoting, so a quote there is text unless the row makes no sense so.
    if separator == "\t" and len(cells) == width:
        return [unquoted(cell, always=quoted) for cell in cells]
    # Blanks after a closing quote are padding, and those inside an open one are text.
    first = line if line.count('"') % 2 else line.rstrip(" \n") + "\n"
    continued = chain([first], (text for _, text in within_one_row(rest, where)))
    try:
        return next(csv.reader(continued, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        # Quotes that pair up within the line are text that was written without escaping.
        if line.count('"') % 2 == 0 and (ragged or len(cells) == width):
            return cells
        raise InputError(
            f"{where}: a stray or unclosed double quote ({error}). Put quotes around the whole value "
            "and double those inside it."
        ) from error


def unquoted(cell: str, *, always: bool) -> str:
    quoted = _WHOLLY_QUOTED.fullmatch(cell)
    # Spreadsheets quote a TSV cell only when it holds a quote, a comma or a line break.
    if quoted and (always or re.search('""|[,\n]', quoted[1])):
        return quoted[1].replace('""', '"')
    return cell


def refusing_summaries(rows: Iterator[Row]) -> Iterator[Row]:
    """Pass on a table's rows, unless one holds units or totals."""
    previous, total = None, None
    for row in rows:
        if previous is None and len(filled := _filled(row)) > 1 and all(map(_UNIT.fullmatch, filled)):
            raise InputError(f"{row.where}: {some(filled)} looks like a row of units. Remove it.")
        first = next(filter(None, row.fields.values()), "")
        total = _as_total(row, previous) if previous and _TOTAL.fullmatch(first.strip()) else None
        previous = row
        yield row
    if total:
        raise total


def _filled(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row.fields.values())))


def _as_total(row: Row, previous: Row) -> InputError | None:
    """Raise if numbers stand under words. Under numbers, they are totals only if no row follows."""
    if len(filled := _filled(row)) < 2 or not all(map(_AMOUNT.fullmatch, filled[1:])):
        return None
    error = InputError(
        f"{row.where}: {some(filled)} looks like a row of totals. Remove it, or if it is data, make it the "
        "first row."
    )
    for name, cell in row.fields.items():
        above = previous.fields.get(name, "").strip()
        if cell.strip() in filled[1:] and above and not _AMOUNT.fullmatch(above):
            raise error
    return error
