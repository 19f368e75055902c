"""Texts and labels with no header, as MR, CR and the original SST-2 files have them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from promptsearch.data.columns import Row
from promptsearch.data.delimited import SEPARATORS, Head, Lines, cells_of, split_row, unquoted

_SHORT_LABEL = re.compile(r"[^\s,]{0,30}")
_NUMBER_LABEL = re.compile(r"[+-]?\d\d?(?:\.0)?")


class Layout(NamedTuple):
    separator: str
    label_first: bool


def guess_layout(head: Head) -> Layout | None:
    """Two columns, one of them of single words that recur or are numbers, and the other of running text."""
    lines = [line.strip(" \n") for _, line in head if line.strip(f"{SEPARATORS} \n")]
    layouts = [Layout(separator, first) for separator in SEPARATORS for first in (True, False)]
    return next((layout for layout in [*layouts, Layout(" ", True)] if _suits(layout, lines)), None)


def _suits(layout: Layout, lines: list[str]) -> bool:
    pairs = [pair for line in lines if (pair := _split_off_label(line, layout))]
    cells = [unquoted(label.strip(), always=True) for label, _ in pairs]
    labels = [cell for cell in cells if _SHORT_LABEL.fullmatch(cell)]
    # Lines that continue a quoted text have no label.
    share = 0.7 if any(line.count('"') % 2 for line in lines) else 1
    if not labels or len(labels) < share * len(lines):
        return False
    if all(_NUMBER_LABEL.fullmatch(label) or not label for label in labels):
        return layout.separator != " " or len(lines) > 1
    is_prose = layout.separator == " " or all(label[:1] == " " or text[:1] == " " for label, text in pairs)
    # Two single words that never recur are a header with names that we do not know.
    has_header = " " not in pairs[0][1].strip() and cells.count(cells[0]) == 1
    return len(set(labels)) <= len(labels) / 2 and not is_prose and not has_header


def labelled_texts(lines: Lines, layout: Layout, source: str) -> Iterator[Row]:
    separator = layout.separator
    for number, line in lines:
        where = f"{source}, line {number}"
        if not line.strip(f"{separator} \n"):
            continue
        if separator == " ":
            cells = line.strip().split(" ", 1)
        else:
            cells = split_row(line, lines, separator, 2, False, where, ragged=True)
        label = cells.pop(0 if layout.label_first else -1) if len(cells) > 1 or separator == " " else ""
        # With two columns, a separator that was left unquoted can only belong to the text.
        yield Row(number, where, {"text": separator.join(cells), "label": label})


def is_one_column(head: Head) -> bool:
    """Whether no separator splits every line, or only as punctuation does, with a space after it.

    A lone word above running text is a header that we do not know, and no value.
    """
    lines = [line.strip() for _, line in head if line.strip()]
    if len(lines) > 2 and lines[0].isidentifier() and all(" " in line for line in lines[1:]):
        return False
    return not any(
        all(len(cells_of(line, separator)) > 1 for line in lines)
        and (separator == "\t" or any(re.search(rf"{re.escape(separator)}\S", line) for line in lines))
        for separator in SEPARATORS
    )


def _split_off_label(line: str, layout: Layout) -> tuple[str, str] | None:
    if layout.label_first:
        label, found, text = line.partition(layout.separator)
    else:
        text, found, label = line.rpartition(layout.separator)
    return (label, text) if found else None
