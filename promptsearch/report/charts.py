"""What each chart shows. The page and an exported figure are both drawn from this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Curve(NamedTuple):
    """`kind` gives the colour: result, seed, condition, faint, hue-N, or any other for grey."""

    kind: str
    title: str
    points: Sequence[tuple[float, float]]
    dashes: int = 0
    """The number of its line's style, of which the first is solid."""


class Bar(NamedTuple):
    """A value within its interval."""

    name: str
    kind: str
    value: float
    low: float
    high: float
    figure: str

    @property
    def title(self) -> str:
        return f"{self.name}: {self.figure}"


@dataclass(frozen=True)
class Chart:
    """It has bars or curves. Their values are fractions, and are shown in percent."""

    title: str
    x_label: str
    y_label: str = ""
    bars: Sequence[Bar] = ()
    curves: Sequence[Curve] = ()
    caption: str = ""
    logarithmic: bool = False
    has_legend: bool = False
    levels: Mapping[str, float] = field(default_factory=dict)
    """Values to read the others against, such as chance. Each is a dashed line."""

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower().removeprefix("the "))


def intervals_chart(
    title: str, label: str, bars: Sequence[tuple[str, str, float, float, float, str]], caption: str = ""
) -> Chart | None:
    return Chart(title, label, bars=list(map(Bar._make, bars)), caption=caption) if bars else None


def curves_chart(
    title: str,
    x_label: str,
    y_label: str,
    curves: Sequence[tuple[str, str, Sequence[tuple[float, float]]]],
    caption: str = "",
    *,
    logarithmic: bool = False,
) -> Chart | None:
    listed = [Curve(*curve) for curve in curves]
    return Chart(title, x_label, y_label, (), listed, caption, logarithmic) if listed else None
