"""The typed record of a stress test, which is also the layout of its `result.json`."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.records import Target
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.runs.recipe import Recipe
from promptsearch.studies.record import Rows, Study
from promptsearch.studies.robustness.stress_page import severity_charts, stress_lines, stress_tables


class Damage(BaseModel):
    """Both scores are on the same `rows`, and are absent if there are none."""

    rows: int
    clean: float | None = None
    score: float | None = None
    rod: float | None = None
    """1 - score / clean, if the clean score is above zero."""
    low: float | None = None
    high: float | None = None


class OverPrompts(Damage):
    """The means over the members alone, on the rows that all of them have."""

    spread: float | None = None
    """The standard deviation of the members' perturbed scores."""


class Flip(BaseModel):
    row: int
    before: str
    after: str
    answers: list[str]
    clean: str
    perturbed: str


class Condition(Damage):
    """One perturbation at one severity, or another data set."""

    name: str
    level: str
    severity: int | None = None
    unchangeable: int = 0
    """Rows left out of both sides."""
    changed: int = 0
    truncated: int = 0
    unanswered: int = 0
    """Rows with no prediction, or whose reply could not be read."""
    outside: int = 0
    constant: bool = False
    """Whether nearly all perturbed rows get one answer."""
    words: str | None = None
    """Of a trigger."""
    accuracy: float | None = None
    """The score again, where that is the metric."""
    parts: dict[str, Damage] = {}
    """Each member by its template, and the `seed`."""
    over_prompts: OverPrompts | None = None
    flips: list[Flip] = Field(default=[], repr=False)
    """The first few."""


class Stress(Study):
    """What `stress` found. Scores are fractions."""

    title = "Stress test"
    long_tables = ("by-severity", "flips")

    kind: Literal["stress"] = "stress"
    recipe: Recipe = Field(repr=False)
    prompts: dict[str, float]
    """Each template's weight; none for a function."""
    target: Target
    metric: str
    protect: list[str]
    attacked: str | None = None
    rows: Rows
    clean: float
    constant: bool
    """Whether nearly all clean rows get one answer, which no perturbation could harm."""
    perturbations: list[Condition] = Field(repr=False)
    transfers: list[Condition] = Field(default=[], repr=False)

    def _finding(self) -> str:
        if self.constant:
            return "Nearly every row gets the same answer, so a low RoD here shows no robustness."
        tried = [each for each in self.perturbations if each.rod is not None and each.name != "random-words"]
        if not tried:
            return "No RoD can be given: no perturbation changed a row, or the clean score is zero."
        harmful = [each for each in tried if (each.low or 0) > 0]
        if not harmful:
            return f"None of the {len(tried)} conditions does harm that these rows can show."
        worst = max(harmful, key=lambda each: each.low or 0)
        severity = f" at severity {worst.severity}" if worst.severity else ""
        return (
            f"Harm is clear in {len(harmful)} of {len(tried)} conditions. The clearest is {worst.name}"
            f"{severity}, which costs {worst.rod:.0%} of the clean score."
        )

    def _main_rows(self) -> list[dict[str, Any]]:
        nested: Any = {"parts", "over_prompts", "flips"}
        return [each.model_dump(exclude=nested) for each in [*self.perturbations, *self.transfers]]

    def tables(self) -> list[Table]:
        return stress_tables(self)

    def lines(self) -> Iterable[str]:
        return stress_lines(self)

    def charts(self) -> list[Chart]:
        return list(severity_charts(self))
