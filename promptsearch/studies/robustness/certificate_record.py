"""The typed record of certificates, which is also the layout of their `result.json`, and its page."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.config.recorded import RecordedRecipe
from promptsearch.report.cells import Table, percent
from promptsearch.report.charts import Chart
from promptsearch.report.estimates import estimates_as_curves, estimates_table
from promptsearch.runs.estimates import Measured, measured
from promptsearch.studies.record import Rows, Study, subject_lines

_SHARE = "Words replaced (%)"
_NOTE = "The share of rows whose vote is right, and stays so whichever words of that many are replaced."


class Masking(BaseModel):
    keep: float = Field(gt=0, le=1)
    samples: int = Field(ge=1, le=100_000)
    alpha: float = Field(gt=0, lt=0.5)
    mask: str
    denoise: bool


class Certificates(Study):
    """What `certify` found. `predictions` has each row's vote and `radius`, in words."""

    title = "Certificates"
    method = (
        "Accuracy was certified by a majority vote over randomly masked copies of each text [@zhang2023]."
    )

    kind: Literal["certify"] = "certify"
    recipe: RecordedRecipe = Field(repr=False)
    prompts: dict[str, float]
    masking: Masking
    rows: Rows
    """`unanswered` rows have no clear majority."""
    clean: float
    """The accuracy with no masking, to which no certificate applies."""
    constant: bool
    certified: dict[int, float] = Field(repr=False, min_length=1)
    """The certified accuracy, by the percentage of a row's words that are replaced."""

    def lines(self) -> Iterator[str]:
        masking = self.masking
        rest = "filled in" if masking.denoise else f"masked as {masking.mask}" if masking.mask else "left out"
        yield from subject_lines(self.recipe, self.prompts, self.rows)
        yield f"Each vote keeps {masking.keep:.0%} of the words, and the rest are {rest}."

    def _estimates(self) -> Iterator[Measured]:
        for share, accuracy in self.certified.items():
            yield from measured({"replaced": share}, {"Certified accuracy": accuracy})

    def tables(self) -> list[Table]:
        shown = [line for line in self.estimates if int(line.axes.get("replaced", 0)) % 5 == 0]
        return [
            estimates_table("certified", "Certified accuracy", shown, _NOTE, headings={"replaced": _SHARE})
        ]

    def charts(self) -> list[Chart]:
        return estimates_as_curves(
            "Certified accuracy", _SHARE, "Accuracy (%)", self.estimates, "replaced", _NOTE
        )

    def _main_rows(self) -> list[dict[str, Any]]:
        return self.predictions

    def _finding(self) -> str:
        voted = percent(self.certified.get(0))
        hollow = " Nearly every vote gives the same answer, so the certificates show no robustness."
        return f"Accuracy: {percent(self.clean)} on whole texts, {voted} by the vote.{hollow * self.constant}"
