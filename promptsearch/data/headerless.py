"""Tables with no header, such as the texts and labels of MR, CR and the original SST-2 files."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.delimited import SEPARATORS, Head, cells_of, split_rows, unquoted
from promptsearch.data.files import Lines
from promptsearch.errors import warn

_LABELLED_SHARE = 0.7
_SHORT_LABEL = re.compile(r"[^\s,]{0,30}")
_NUMBER_LABEL = re.compile(r"[+-]?\d\d?(?:\.0)?")


class Layout(NamedTuple):
    separator: str
    label_first: bool


def guess_layout(head: Head, columns: Sequence[Column]) -> Layout | None:
    """Two columns: running text, and single words or numbers that recur. No line may name a column."""
    lines = [line.strip(" \n") for _, line in head if line.strip(f"{SEPARATORS} \n")]
    for separator in SEPARATORS:
        rows = [list(filter(None, cells_of(line, separator))) for line in lines]
        is_wider = len(rows) > 2 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 2
        if is_wider or (rows and len(rows[0]) > 1 and any(column.find(rows[0]) for column in columns)):
            return None
    layouts = [Layout(separator, first) for separator in SEPARATORS for first in (True, False)]
    return next((layout for layout in [*layouts, Layout(" ", True)] if _suits(layout, lines)), None)


def _suits(layout: Layout, lines: list[str]) -> bool:
    pairs = [pair for line in lines if (pair := _split_off_label(line, layout))]
    cells = [unquoted(label.strip(), always=True) for label, _ in pairs]
    numbers = [cell for cell in cells if _NUMBER_LABEL.fullmatch(cell) or not cell]
    words = [cell for cell in cells if _SHORT_LABEL.fullmatch(cell)]
    # A few lines may lack a label, as those do that continue a quoted text.
    fewest = max(_LABELLED_SHARE * len(lines), 2 if layout.separator == " " else 1)
    if len(numbers) >= fewest and cells[0] in numbers:
        return len(numbers) <= 3 or len(set(numbers)) < len(numbers)  # Else they number the rows.
    is_prose = layout.separator == " " or all(label[:1] == " " or text[:1] == " " for label, text in pairs)
    if len(words) < fewest or is_prose:
        return False
    # Two single words that never recur are a header with names that we do not know.
    has_header = " " not in pairs[0][1].strip() and cells.count(cells[0]) == 1
    return len(set(words)) <= len(words) / 2 and not has_header


def labelled_texts(lines: Lines, layout: Layout, source: str, *, has_cells: bool) -> Iterator[Row]:
    separator = layout.separator
    if separator == " ":
        warn(f"{source} has no header. The number that begins a line is read as its label.")
        rows = ((number, line, _after_a_number(line)) for number, line in lines)
    else:
        if separator != "\t" and not has_cells:
            part = (
                f"before the first {separator!r}" if layout.label_first else f"after the last {separator!r}"
            )
            warn(
                f"{source} has no header. What stands {part} is read as a line's label. To keep whole "
                "lines, put the header `text` above them."
            )
        rows = split_rows(lines, separator, 2, source, ragged=True)  # type: ignore[assignment]
    for number, line, cells in rows:
        where = f"{source}, line {number}"
        if not line.strip(f"{separator} \n"):
            continue
        while len(cells) > 2 and not cells[-1].strip():
            cells.pop()
        label = cells.pop(0 if layout.label_first else -1) if len(cells) > 1 else ""
        # With two columns, a separator that was left unquoted can only belong to the text.
        yield Row(number, where, {"text": separator.join(cells), "label": label})


def _after_a_number(line: str) -> list[str]:
    label, _, text = line.strip().partition(" ")
    return [label, text] if _NUMBER_LABEL.fullmatch(label) else [line]


def made_up_header(head: Head, request: Request, *, has_cells: bool) -> tuple[str, str] | None:
    """A header line and its separator, if all columns but one are empty or the request can name them."""
    for separator in SEPARATORS if has_cells else "\t":
        rows = [cells for _, line in head if any(cells := cells_of(line, separator))]
        if len({len(cells) for cells in rows}) != 1 or len(rows[0]) < 2:
            continue
        columns = list(zip(*rows, strict=True))
        names: Sequence[str] = ()
        if request.may_be_bare and sum(map(any, columns)) == 1:
            names = [request.needed[0].names[0] if any(column) else "" for column in columns]
        elif request.names_for:
            names = request.names_for(columns)
        if names:
            # The cells of a column that is not wanted still need a name, or they would be taken for strays.
            return separator.join(
                name or (str(place) if any(columns[place - 1]) else "") for place, name in enumerate(names, 1)
            ), separator
    return None


def is_one_column(head: Head, *, has_cells: bool) -> bool:
    """Whether no separator splits every line, or only as punctuation does, with a space after it.

    In a spreadsheet, a lone word above running text is a header that we do not know, and no value.
    """
    lines = [line.strip() for _, line in head if line.strip()]
    if has_cells and len(lines) > 2 and lines[0].isidentifier() and all(" " in line for line in lines[1:]):
        return False
    return not any(
        all(len(cells_of(line, separator)) > 1 for line in lines)
        and (separator == "\t" or all(re.search(rf"{re.escape(separator)}\S", line) for line in lines))
        for separator in SEPARATORS
    )


def _split_off_label(line: str, layout: Layout) -> tuple[str, str] | None:
    if layout.label_first:
        label, found, text = line.partition(layout.separator)
    else:
        text, found, label = line.rpartition(layout.separator)
    return (label, text) if found else None
