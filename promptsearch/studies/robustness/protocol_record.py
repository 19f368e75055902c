"""The typed record of a protocol, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from promptsearch.errors import counted
from promptsearch.report.cells import Table, percent, ranged
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.studies.record import Study

CLEAN = "none"


class Side(BaseModel):
    """Over the prompts. The last four are shares of all their replies."""

    mean: float
    spread: float
    scores: list[float]
    unparsed: float
    outside: float
    truncated: float
    unfinished: float

    def as_cell(self) -> str:
        return "no reply read" if self.unparsed == 1 else f"{percent(self.mean)} ± {percent(self.spread)}"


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
    original: Side | None = None
    transformed: Side | None = None
    rod: float | None = None
    low: float | None = None
    high: float | None = None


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

    def tables(self) -> list[Table]:
        several = len(self.prompts) > 1
        rows = [
            [
                *[cell.model] * several,
                f"{cell.data} ({METRIC_NAMES[cell.metric]})",
                cell.transformation,
                str(cell.shots),
                f"{cell.rows} of {cell.tried}",
                *(side.as_cell() if side else "" for side in (cell.original, cell.transformed)),
                ranged(cell.rod, cell.low, cell.high),
                *(
                    " / ".join(
                        f"{100 * getattr(side, loss):.0f}"
                        for side in (cell.original, cell.transformed)
                        if side
                    )
                    for loss in ("unparsed", "outside")
                ),
            ]
            for cell in self.cells
        ]
        columns = [*["Model"] * several, "Data", "Transformation", "Shots", "Rows", "Original", "Transformed"]
        columns += ["RoD (95% interval)", "Unparsed", "Outside"]
        note = (
            "Scores are the mean ± standard deviation over the prompts (%), on the rows that the change "
            "applies to. Unparsed and outside are shares of the replies, original / transformed."
        )
        return [Table("protocol", "Original against transformed", columns, rows, 2 + several, note)]
