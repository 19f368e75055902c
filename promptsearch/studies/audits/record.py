"""The typed record of an audit, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, Field, InstanceOf

from promptsearch.metrics.ratios import Ratio, difference_interval, interval
from promptsearch.pages.cells import Table, percent
from promptsearch.pages.charts import Chart, curves_chart, intervals_chart
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.stored_predictor import PREDICTOR_FILE
from promptsearch.studies.saving import Tabled

if TYPE_CHECKING:
    import pandas as pd

Facet = Literal["shift", "bias", "calibration", "knowledge"]
Curve = list[tuple[float, float]]


class Figure(BaseModel):
    """A fraction with its 95% interval."""

    section: str
    name: str
    rows: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, section: str, name: str, ratio: Ratio) -> Self:
        low, high = interval(ratio)
        return cls(section=section, name=name, rows=len(ratio.gained), value=ratio.value, low=low, high=high)

    @classmethod
    def gap(cls, section: str, name: str, one: Ratio, other: Ratio, *, paired: bool) -> Self:
        low, high = difference_interval(one, other, paired=paired)
        rows = len(one.gained) + len(other.gained) * (not paired)
        return cls(section=section, name=name, rows=rows, value=one.value - other.value, low=low, high=high)

    def signed(self) -> Self:
        """From a share to twice that less one."""
        return self.model_copy(update={key: 2 * getattr(self, key) - 1 for key in ("value", "low", "high")})

    def __str__(self) -> str:
        return f"{percent(self.value)} ({percent(self.low)} to {percent(self.high)})"


class Counts(BaseModel):
    """Over every condition. A row with no answer counts as wrong."""

    scored: int = 0
    skipped: int = 0
    truncated: int = 0
    unanswered: int = 0


class Audit(Tabled):
    """What `audit` found. After a calibration audit with training rows, `predictor` keeps what was fitted."""

    title = "Audit"
    facet: Facet
    verdict: str
    settings: dict[str, Any]
    rows: Counts
    metrics: dict[str, float]
    figures: list[Figure] = Field(repr=False)
    reliability: dict[str, Curve] = Field(default={}, repr=False)
    """Each bin's mean confidence and its accuracy."""
    coverage: dict[str, Curve] = Field(default={}, repr=False)
    """Each share of the rows, the most confident first, and its accuracy."""
    predictor: InstanceOf[Predictor] | None = Field(default=None, exclude=True, repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A line for each figure."""
        import pandas as pd

        return pd.DataFrame([each.model_dump() for each in self.figures])

    def write(self, claimed: Path) -> None:
        if self.predictor:
            self.predictor.save(claimed / PREDICTOR_FILE)
        super().write(claimed)

    def lines(self) -> Iterator[str]:
        yield self.verdict
        yield f"Audit of {self.facet}: {self.settings['system']}"
        rows = self.rows
        lost = f"{rows.skipped:,} skipped, {rows.truncated:,} truncated, {rows.unanswered:,} with no answer"
        yield f"Rows: {rows.scored:,} scored, {lost}"
        if temperature := self.metrics.get("temperature"):
            threshold = (
                f", and abstains below {self.metrics['threshold']:.3g}" if "threshold" in self.metrics else ""
            )
            yield f"The saved predictor has a temperature of {temperature:.3g}{threshold}."

    def tables(self) -> list[Table]:
        rows = [
            [
                each.section,
                each.name,
                f"{each.rows:,}",
                percent(each.value),
                f"{percent(each.low)} to {percent(each.high)}",
            ]
            for each in self.figures
        ]
        tables = [
            Table(
                self.facet,
                self.facet.capitalize(),
                ["Condition", "Measure", "Rows", "%", "95% interval"],
                rows,
                2,
            )
        ]
        for name, curve in self.coverage.items():
            columns = ["Coverage (%)", *(f"{share:.0%}"[:-1] for share, _ in curve)]
            tables.append(
                Table(
                    "coverage", "Selective accuracy", columns, [[name, *(percent(own) for _, own in curve)]]
                )
            )
        return tables

    def charts(self) -> list[Chart]:
        if not self.reliability:
            bars = [
                (f"{each.section}: {each.name}", "result", each.value, each.low, each.high, str(each))
                for each in self.figures
            ]
            return (
                [chart]
                if (chart := intervals_chart(self.facet.capitalize(), "%, with its 95% interval", bars))
                else []
            )
        ideal = ("faint", "Ideal", [(step, step / 100) for step in range(0, 101, 20)])
        charts = (
            curves_chart(
                "Reliability",
                "Confidence (%)",
                [ideal, *_curves(self.reliability)],
                "Accuracy (%) in each bin.",
                logarithmic=False,
                ticks=range(0, 101, 20),
            ),
            curves_chart(
                "Selective accuracy",
                "Coverage (%)",
                _curves(self.coverage),
                "Accuracy (%) of the most confident rows.",
                logarithmic=False,
            ),
        )
        return [replace(each, has_legend=True) for each in charts if each]


def _curves(curves: dict[str, Curve]) -> list[tuple[str, str, Curve]]:
    return [
        (f"hue-{number}", name, [(round(100 * x, 1), y) for x, y in points])
        for number, (name, points) in enumerate(curves.items())
    ]
