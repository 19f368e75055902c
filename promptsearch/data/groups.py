"""Parting rows by the values of one of their own columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from promptsearch.data.cells import cell_text, label_key
from promptsearch.data.columns import Column, note_also_read
from promptsearch.errors import InputError, some
from promptsearch.records import Example

BLANK = "(blank)"
MOST_GROUPS = 100
_MOST_NUMBERS_APART, _QUARTILES = 10, (0.25, 0.5, 0.75)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?%?")
_WITH_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3}){2,}")
_NO_NUMBER = ("", "na", "n/a", "nan", "null")


def groups_of(rows: Sequence[Mapping[str, Any]], column: str) -> dict[str, list[int]]:
    """Give the places of the rows with each value of a column, or with each quartile of many numbers.

    >>> groups_of([{"Kind": "b"}, {"Kind": "a"}, {"Kind": "B"}, {}], "kind")
    {'a': [1], 'b': [0, 2], '(blank)': [3]}
    >>> list(groups_of([{"views": 10 * number} for number in range(12)], "views"))
    ['0 to 20', '30 to 50', '60 to 80', '90 to 110']
    """
    texts = _texts_in(rows, column)
    numbers = _numbers_in(texts, column)
    if len(set(numbers.values())) > _MOST_NUMBERS_APART:
        names = _quartiles(texts, numbers)
    else:
        firsts = {label_key(text): text for text in reversed(texts)}
        listed = sorted(numbers, key=numbers.__getitem__) or sorted(filter(None, set(texts)), key=label_key)
        names = {text: firsts[label_key(text)] for text in listed}
    groups: dict[str, list[int]] = {name: [] for name in (*names.values(), BLANK)}
    for place, text in enumerate(texts):
        groups[names.get(text, BLANK)].append(place)
    if len(groups) > MOST_GROUPS + 1:
        raise InputError(
            f"The column {some([column])} has {len(groups) - 1:,} values, such as {some(groups)}, which are "
            f"not all numbers. --by takes at most {MOST_GROUPS}, so give a coarser column."
        )
    return {name: places for name, places in groups.items() if places}


def own_columns(example: Example) -> dict[str, Any]:
    """Give a row's other cells as JSON. Those that hold a list or a record are left out."""
    cells: dict[str, Any] = {}
    for name, value in example.fields.items():
        if isinstance(value, dict | list | tuple | np.ndarray | bytes) or name in example.columns:
            continue
        plain = value.item() if isinstance(value, np.number | np.bool_) else value
        if isinstance(plain, int) or (isinstance(plain, float) and np.isfinite(plain)):
            cells[str(name)] = plain
        elif (text := _as_text(plain)) != example.input:
            cells[str(name)] = text
    return cells


def _as_text(value: object) -> str:
    # A column that no run reads must not end one.
    readable = value.encode(errors="replace").decode() if isinstance(value, str) else value
    return cell_text(readable, "")


def _texts_in(rows: Sequence[Mapping[str, Any]], column: str) -> list[str]:
    wanted = Column("grouping", (column,), "Name one of these with --by")
    name = wanted.require(dict.fromkeys(name for row in rows for name in row), "The test rows")
    note_also_read(name)
    cells = (cell_text(row.get(wanted.find(row) or name), f"The column {name}") for row in rows)
    return [unicodedata.normalize("NFKC", cell) for cell in cells]


def _numbers_in(texts: Sequence[str], column: str) -> dict[str, float]:
    """Give each text's number, or nothing unless all are numbers or missing."""
    given = [text for text in dict.fromkeys(texts) if text.lower() not in _NO_NUMBER]
    has_decimal_comma = any(
        _WITH_POINTS.fullmatch(text) or ("," in text and not _WITH_THOUSANDS.fullmatch(text))
        for text in given
        if not any(map(str.isalpha, text))
    )
    marks = str.maketrans(",", ".", ". '%") if has_decimal_comma else str.maketrans("", "", ", '%")
    numbers = {text: float(plain) for text in given if _NUMBER.fullmatch(plain := text.translate(marks))}
    others = [text for text in given if text not in numbers]
    if others and len(numbers) > max(_MOST_NUMBERS_APART, len(others)):
        raise InputError(
            f"The column {some([column])} has numbers, and also {some(others)}. Mend or empty those cells."
        )
    return {} if others else numbers


def _quartiles(texts: Sequence[str], numbers: Mapping[str, float]) -> dict[str, str]:
    """Name each number's quartile by its ends. Equal numbers stay together, so there may be fewer."""
    edges = np.quantile([numbers[text] for text in texts if text in numbers], _QUARTILES)
    members: dict[int, list[str]] = {}
    for text in sorted(numbers, key=numbers.__getitem__):
        members.setdefault(int(np.searchsorted(edges, numbers[text])), []).append(text)
    return {text: " to ".join(dict.fromkeys([own[0], own[-1]])) for own in members.values() for text in own}
