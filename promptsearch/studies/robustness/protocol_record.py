"""The typed record of a protocol, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from promptsearch.errors import counted
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.report.estimates import estimates_as_bars, estimates_table
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.runs.estimates import (
    REFERENCES,
    Axes,
    Measured,
    difference,
    measured,
    of_measures,
    without_axis,
)
from promptsearch.studies.record import Study
from promptsearch.studies.sides import ROD

CLEAN = "none"
_SIDES = ("Original", "Transformed")
_LOSSES = [f"{loss}, {side.lower()}" for loss in ("Unparsed", "Outside") for side in _SIDES]


class Scores(BaseModel):
    """Over the prompts. The last four are shares of all their replies."""

    mean: float
    spread: float
    scores: list[float]
    unparsed: float
    outside: float
    truncated: float
    unfinished: float


class Cell(BaseModel):
    """Both sides are on the same `rows`: those of the `tried` ones that the transformation applies to."""

    model: str
    data: str
    task: str
    metric: str
    shots: int
    transformation: str
    tried: int
    rows: int
    original: Scores | None = None
    transformed: Scores | None = None
    rod: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def axes(self) -> Axes:
        data = f"{self.data} ({METRIC_NAMES[self.metric]})"
        return {"model": self.model, "data": data, "transformation": self.transformation, "shots": self.shots}


class Protocol(Study):
    """What `protocol` found. Scores are fractions."""

    title = "Robustness protocol"
    method = (
        "Each task was scored on original and transformed rows, and the rate of degradation was taken as "
        "the mean over its prompts [@chen2023]."
    )

    kind: Literal["protocol"] = "protocol"
    settings: dict[str, Any]
    prompts: dict[str, dict[str, list[str]]]
    """By model and data set."""
    cells: list[Cell]

    def _main_rows(self) -> list[Cell]:
        return self.cells

    def _finding(self) -> str:
        compared = [cell for cell in self.cells if cell.rod is not None]
        harmed = sum((cell.low or 0) > 0 for cell in compared)
        blank = sum(bool(cell.transformed) and cell.rod is None for cell in self.cells)
        zeros = f" In {blank} more the original score is zero, so that nothing could be lost." * bool(blank)
        return f"Harm is clear in {harmed} of {counted(len(compared), 'comparison')}.{zeros}"

    def lines(self) -> Iterator[str]:
        yield f"Models: {', '.join(self.prompts)}"

    def _estimates(self) -> Iterator[Measured]:
        for cell in self.cells:
            scores: dict[str, Any] = {}
            for name, side in zip(_SIDES, (cell.original, cell.transformed), strict=True):
                if side and side.unparsed < 1:  # A side of which no reply was read has no score.
                    scores[name] = {"value": side.mean, "spread": side.spread}
                if side:
                    scores |= {
                        f"Unparsed, {name.lower()}": side.unparsed,
                        f"Outside, {name.lower()}": side.outside,
                    }
            scores[ROD] = difference(cell.rod, cell.low, cell.high)
            yield from measured(cell.axes, scores, rows=cell.rows, left_out=cell.tried - cell.rows)

    @property
    def _lines(self) -> list[Measured]:
        """One model is named above the tables."""
        return self.estimates if len(self.prompts) > 1 else without_axis(self.estimates, "model")

    def tables(self) -> list[Table]:
        note = (
            "Scores are the mean ± standard deviation over the prompts (%), on the rows that the change "
            "applies to. RoD has its 95% interval. A score is missing where no reply could be read."
        )
        lines = self._lines
        scores = [line for measure in (*_SIDES, ROD, *REFERENCES) for line in of_measures(lines, measure)]
        losses = [line for line in of_measures(lines, *_LOSSES) if line.value]
        return [
            estimates_table("protocol", "Original against transformed", scores, note),
            estimates_table("replies", "Replies", losses, "These are shares of the replies (%)."),
        ]

    def charts(self) -> list[Chart]:
        references = [line for line in of_measures(self._lines, *REFERENCES) if CLEAN in line.axes.values()]
        scores = [*of_measures(self._lines, *_SIDES), *references]
        return estimates_as_bars("Scores", "Score (%)", scores, hue="model")
