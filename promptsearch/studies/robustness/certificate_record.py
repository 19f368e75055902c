"""The typed record of certificates, which is also the layout of their `result.json`, and its page."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from promptsearch.pages.cells import Table, percent
from promptsearch.pages.charts import curves_chart
from promptsearch.pages.html import tables_page
from promptsearch.pages.summary import cost_line
from promptsearch.runs.recipe import Recipe
from promptsearch.runs.record import Cost
from promptsearch.studies.robustness.lines import subject_lines
from promptsearch.studies.robustness.stress_record import Rows
from promptsearch.studies.saving import Saved

if TYPE_CHECKING:
    import pandas as pd

CERTIFICATES_FORMAT = 1
_SHARE = "Words replaced (%)"
_NOTE = "The share of rows whose vote is right, and stays so whichever words of that many are replaced."


class Masking(BaseModel):
    keep: float = Field(gt=0, le=1)
    samples: int = Field(ge=1, le=100_000)
    alpha: float = Field(gt=0, lt=0.5)
    mask: str
    denoise: bool


class Certificates(Saved):
    """What `certify` found. `predictions` has each row's vote and `radius`, in words."""

    format: int = CERTIFICATES_FORMAT
    recipe: Recipe = Field(repr=False)
    prompts: dict[str, float]
    masking: Masking
    rows: Rows
    """`undecided` rows have no clear majority. They count as wrong."""
    clean: float
    """The accuracy with no masking, to which no certificate applies."""
    constant: bool
    certified: dict[int, float] = Field(repr=False, min_length=1)
    """The certified accuracy, by the percentage of a row's words that are replaced."""
    cost: Cost
    warnings: list[str]

    def to_frame(self) -> "pd.DataFrame":
        """A line for each row."""
        import pandas as pd

        return pd.DataFrame(self.predictions)

    def tables(self) -> list[Table]:
        return [certified_table(self)]

    def page(self) -> str:
        curves = [("result", "Certified accuracy", list(self.certified.items()))]
        chart = curves_chart("Certified accuracy (%)", _SHARE, curves, _NOTE, logarithmic=False)
        lines = [*certificate_lines(self), cost_line(self.cost)]
        return tables_page(
            "Certificates", lines, [certified_table(self)], self.warnings, [chart] if chart else []
        )


def certificate_lines(found: Certificates) -> list[str]:
    masking = found.masking
    rest = "filled in" if masking.denoise else f"masked as {masking.mask}" if masking.mask else "left out"
    return [
        *subject_lines(found.recipe, found.prompts, found.rows),
        f"Each vote keeps {masking.keep:.0%} of the words, and the rest are {rest}.",
        f"Accuracy: {percent(found.clean)} on whole texts, {percent(found.certified.get(0))} by the vote.",
        *["Nearly every vote gives the same answer, so the certificates show no robustness."]
        * found.constant,
    ]


def certified_table(found: Certificates) -> Table:
    rows = [[str(share), percent(each)] for share, each in found.certified.items() if share % 5 == 0]
    return Table("certified", "Certified accuracy", [_SHARE, "Accuracy"], rows, note=_NOTE)
