"""The typed record of an audit, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, InstanceOf

from promptsearch.metrics.ratios import Ratio, difference_interval, interval
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import PREDICTOR_FILE
from promptsearch.report.cells import Table, percent, ranged
from promptsearch.report.charts import Chart, curves_chart, intervals_chart
from promptsearch.studies.record import Rows, Study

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
        return ranged(self.value, self.low, self.high)


class Audit(Study):
    """What `audit` found. After a calibration audit with training rows, `predictor` keeps what was fitted."""

    title = "Audit"
    method = "Reliability was audited with 95% confidence intervals [@si2023]."

    kind: Literal["audit"] = "audit"
    facet: Facet
    settings: dict[str, Any]
    rows: Rows
    """Over every condition."""
    metrics: dict[str, float]
    figures: list[Figure] = Field(repr=False)
    reliability: dict[str, Curve] = Field(default={}, repr=False)
    """Each bin's mean confidence and its accuracy."""
    coverage: dict[str, Curve] = Field(default={}, repr=False)
    """Each share of the rows, the most confident first, and its accuracy."""
    predictor: InstanceOf[Predictor] | None = Field(default=None, exclude=True, repr=False)

    def _main_rows(self) -> list[Figure]:
        return self.figures

    def write(self, claimed: Path) -> None:
        if self.predictor:
            self.predictor.save(claimed / PREDICTOR_FILE)
        super().write(claimed)

    def lines(self) -> Iterator[str]:
        yield f"Audit of {self.facet}: {self.settings['system']}"
        yield f"Rows: {self.rows}"
        if temperature := self.metrics.get("temperature"):
            threshold = (
                f", and abstains below {self.metrics['threshold']:.3g}" if "threshold" in self.metrics else ""
            )
            yield f"The saved predictor has a temperature of {temperature:.3g}{threshold}."

    def tables(self) -> list[Table]:
        rows = [
            [
                figure.section,
                figure.name,
                f"{figure.rows:,}",
                percent(figure.value),
                f"{percent(figure.low)} to {percent(figure.high)}",
            ]
            for figure in self.figures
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
                    "coverage",
                    "Selective accuracy",
                    columns,
                    [[name, *(percent(value) for _, value in curve)]],
                )
            )
        return tables

    def charts(self) -> list[Chart]:
        if not self.reliability:
            bars = [
                (
                    f"{figure.section}: {figure.name}",
                    "result",
                    figure.value,
                    figure.low,
                    figure.high,
                    str(figure),
                )
                for figure in self.figures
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
                "Accuracy (%) in the bin",
                [ideal, *_curves(self.reliability)],
            ),
            curves_chart(
                "Selective accuracy",
                "Coverage (%)",
                "Accuracy (%) of the surest rows",
                _curves(self.coverage),
            ),
        )
        return [replace(chart, has_legend=True) for chart in charts if chart]


def _curves(curves: dict[str, Curve]) -> list[tuple[str, str, Curve]]:
    return [
        (f"hue-{number}", name, [(round(100 * x, 1), y) for x, y in points])
        for number, (name, points) in enumerate(curves.items())
    ]
