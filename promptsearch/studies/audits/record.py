"""The typed record of an audit, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, InstanceOf

from promptsearch.metrics.ratios import Ratio, difference_interval, interval
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import PREDICTOR_FILE
from promptsearch.report.cells import Table, ranged
from promptsearch.report.charts import Chart, Curve
from promptsearch.report.estimates import estimates_as_bars, estimates_as_curves, estimates_table, long_table
from promptsearch.runs.estimates import REFERENCES, Measured, measured, of_measures
from promptsearch.studies.record import Rows, Study

Facet = Literal["shift", "bias", "calibration", "knowledge"]
Points = list[tuple[float, float]]
_SELECTIVE = "Selective accuracy"
_DIFFERENCES = ("Gap", "Gain", "Bias score", "Weighted errors")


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
    reliability: dict[str, Points] = Field(default={}, repr=False)
    """Each bin's mean confidence and its accuracy."""
    coverage: dict[str, Points] = Field(default={}, repr=False)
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

    def _estimates(self) -> Iterator[Measured]:
        for figure in self.figures:
            fields = figure.model_dump(exclude={"section", "name"})
            is_difference = figure.name.startswith(_DIFFERENCES) or None
            yield from measured(
                {"condition": figure.section}, {figure.name: fields}, is_difference=is_difference
            )
        for name, curve in self.coverage.items():
            for share, accuracy in curve:
                yield from measured(
                    {"condition": name, "coverage": round(100 * share)}, {_SELECTIVE: accuracy}
                )

    def tables(self) -> list[Table]:
        figures = [line for line in self.estimates if line.measure != _SELECTIVE]
        selective, note = (
            of_measures(self.estimates, _SELECTIVE),
            "By the share of the rows that is answered (%).",
        )
        return [
            long_table(self.facet, self.facet.capitalize(), figures),
            estimates_table("coverage", _SELECTIVE, selective, note, across="coverage"),
        ]

    def charts(self) -> list[Chart]:
        if not self.reliability:
            return estimates_as_bars(self.facet.capitalize(), "%, with its 95% interval", self.estimates)
        curves = [Curve("faint", "Ideal", [(step, step / 100) for step in range(0, 101, 20)])]
        for number, (name, points) in enumerate(self.reliability.items()):
            curves.append(Curve(f"hue-{number}", name, [(round(100 * x, 1), y) for x, y in points]))
        selective, label = (
            of_measures(self.estimates, _SELECTIVE, *REFERENCES),
            "Accuracy (%) of the surest rows",
        )
        return [
            Chart("Reliability", "Confidence (%)", "Accuracy (%) in the bin", curves=curves, has_legend=True),
            *estimates_as_curves(_SELECTIVE, "Coverage (%)", label, selective, "coverage"),
        ]
