"""A table of text, and figures as its cells."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from promptsearch.errors import counted
from promptsearch.messages import joined, split

if TYPE_CHECKING:
    from promptsearch.metrics.intervals import Estimate
    from promptsearch.runs.record import Price


@dataclass(frozen=True)
class Table:
    """The first `texts` columns are text, and the others figures."""

    name: str
    title: str
    columns: list[str]
    rows: list[list[str]]
    texts: int = 1
    note: str = ""
    shades: Sequence[Sequence[int]] = ()
    """For a heat map, the first cells of each row, from 0 to 5."""
    caveats: Sequence[str] = ()
    """What a page says elsewhere, and an exported table must carry with it."""
    best: Collection[tuple[int, int]] = ()
    """The row and column of each cell that is set in bold."""
    significant: Collection[tuple[int, int]] = ()
    """Likewise, of each difference that is significant at 5%."""

    def noting(self, caveats: Sequence[str]) -> "Table":
        return replace(self, caveats=caveats)

    @property
    def remarks(self) -> list[str]:
        return [*self.caveats, *filter(None, [self.note.strip()])]


def highest(values: Mapping[tuple[int, int], float | None]) -> list[tuple[int, int]]:
    """Give the cells that show the highest of several figures."""
    shown = {cell: float(percent(value)) for cell, value in values.items() if value is not None}
    return [cell for cell in shown if shown[cell] == max(shown.values()) and len(shown) > 1]


def clear_gains(gains: Sequence["Estimate | None"], column: int) -> list[tuple[int, int]]:
    """Give the cells of a column whose intervals exclude zero."""
    return [(row, column) for row, gain in enumerate(gains) if gain and gain.low * gain.high > 0]


def as_cell(value: object) -> str:
    """Give a prediction, or a list of answers, as text."""
    if isinstance(value, list) and all(isinstance(item, str | int) for item in value):
        return " | ".join(map(str, value))
    return "" if value is None else str(value)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:z.1f}"


def with_spread(value: float, spread: float | None) -> str:
    """Give a figure with its standard deviation, unless that would read as zero."""
    return f"{percent(value)} ± {percent(spread)}" if float(percent(spread or 0)) else percent(value)


def ranged(value: float | None, low: float | None, high: float | None) -> str:
    return "" if value is None else f"{percent(value)} ({percent(low)} to {percent(high)})"


def points(gain: "Estimate | None") -> str:
    if gain is None:
        return ""
    return (
        "0"
        if gain.low == gain.high
        else f"{100 * gain.value:+z.1f} ({100 * gain.low:+z.1f} to {100 * gain.high:+z.1f})"
    )


def amount(money: float) -> str:
    return f"{money:.2f}" if money >= 0.1 else f"{money:.2g}"


def price_columns(prices: Sequence["Price | None"]) -> tuple[list[str], list[list[str]]]:
    """Give the headings for any tokens and money of a thousand predictions, and each row's cells."""
    if not any(prices):
        return [], [[] for _ in prices]
    headings, cells = ["Tokens per 1,000"], [[f"{price.tokens:,}" if price else ""] for price in prices]
    if any(price and price.money for price in prices):
        headings.append("Cost per 1,000")
        for row, price in zip(cells, prices, strict=True):
            row.append(amount(price.money) if price and price.money else "")
    return headings, cells


def printable(text: str) -> str:
    """Users' text must not drive a terminal or reorder a line, so control characters are spelled out."""
    controls = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(controls, lambda control: ascii(control[0])[1:-1], text)


def without_demonstrations(template: str) -> str:
    """Put their number in place of the earlier turns of a chat."""
    turns = split(template)
    if not (shown := sum(turn["role"] == "assistant" for turn in turns[:-1])):
        return template
    opening = joined(turn for turn in turns[:1] if turn["role"] != "user")
    return f"{opening} ({counted(shown, 'demonstration')}) {joined(turns[-2:])}".lstrip()
