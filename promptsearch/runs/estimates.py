"""The table of estimates, from which the frames, tables and figures of every study are drawn."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from promptsearch.metrics.intervals import Estimate

if TYPE_CHECKING:
    from promptsearch.metrics.ratios import Ratio

CHANCE, COMMONEST = "Chance", "Commonest answer"
REFERENCES = (CHANCE, COMMONEST)
"""The measures that tell what is scored with no model at all."""
_BREAKDOWNS = frozenset({"group", "layer", "prompt", "relation"})
Axes = Mapping[str, str | int | float | None]


class Measured(BaseModel):
    """One line of the table: a measure of a system under a condition, as a fraction."""

    axes: dict[str, str | int | float] = {}
    """What was measured: such as the model, the perturbation, the layer, or the group of the rows."""
    measure: str
    value: float
    low: float | None = None
    high: float | None = None
    """Like the last, an end of its 95% interval."""
    spread: float | None = None
    """Its standard deviation over random seeds or prompts."""
    rows: int | None = None
    left_out: int | None = None
    """The rows that the condition does not apply to."""
    is_difference: bool | None = None

    @property
    def key(self) -> Hashable:
        return self.measure, frozenset(self.axes.items())

    @property
    def is_clear(self) -> bool:
        """Whether it is a difference whose interval excludes zero."""
        if not self.is_difference or self.low is None or self.high is None:
            return False
        return self.low > 0 or self.high < 0

    def flat(self) -> dict[str, Any]:
        """Give it as a line of a frame, with a column for each axis."""
        return self.axes | self.model_dump(exclude={"axes", "is_difference"}, exclude_none=True)


def measured(
    axes: Axes, values: "Mapping[str, Ratio | Estimate | Mapping[str, Any] | float | None]", **about: Any
) -> list[Measured]:
    """Give a line for each measure with a value. A `Ratio` gets its interval, and a mapping has fields."""
    from promptsearch.metrics.ratios import Ratio, interval  # It imports NumPy, which --help does without.

    lines, known = [], {axis: value for axis, value in axes.items() if value is not None}
    for measure, value in values.items():
        fields: dict[str, Any]
        if isinstance(value, Ratio):
            fields = dict(zip(("low", "high"), interval(value), strict=True), value=value.value)
        else:
            fields = dict(value) if isinstance(value, Estimate | Mapping) else {"value": value}
        if fields["value"] is not None:
            lines.append(Measured(axes=known, measure=measure, **about | fields))
    return lines


def difference(value: float | None, low: float | None, high: float | None) -> dict[str, Any]:
    """Give the fields of a gain or a loss, for `measured`."""
    return {"value": value, "low": low, "high": high, "is_difference": True}


def broken_down_by(lines: Iterable[Measured], *axes: str) -> list[Measured]:
    """Give the lines that part the overall figures by just these axes. With none, give the overall ones."""
    return [line for line in lines if _BREAKDOWNS.intersection(line.axes) == set(axes)]


def of_measures(lines: Iterable[Measured], *measures: str) -> list[Measured]:
    return [line for line in lines if line.measure in measures]


def without_axis(lines: Iterable[Measured], axis: str) -> list[Measured]:
    """Drop an axis that tells nothing, as the model does where there is one."""
    return [
        line.model_copy(update={"axes": {name: own for name, own in line.axes.items() if name != axis}})
        for line in lines
    ]
