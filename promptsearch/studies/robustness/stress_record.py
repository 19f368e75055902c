"""The typed record of a stress test, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.choices import Target
from promptsearch.config.recorded import RecordedRecipe
from promptsearch.perturbations.base import SEVERITIES
from promptsearch.report.cells import Table, percent
from promptsearch.report.charts import Chart
from promptsearch.report.estimates import (
    estimates_as_bars,
    estimates_as_curves,
    estimates_table,
    groups_chart,
    groups_table,
)
from promptsearch.runs.estimates import REFERENCES, Axes, Measured, broken_down_by, measured, of_measures
from promptsearch.studies.record import Rows, Study, subject_lines
from promptsearch.studies.sides import CLEAN, PERTURBED, ROD, Damage
from promptsearch.studies.systems import SEED

_ROD = "RoD is the share of the clean score that is lost (%)."
_MEAN = "Mean of the members"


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
    parts: dict[str, Damage] = Field(default={})
    """Each member by its template, and the `seed`."""
    over_prompts: OverPrompts | None = None
    flips: list[Flip] = Field(default=[], repr=False)
    """The first few."""

    @property
    def axes(self) -> Axes:
        if self.level == "transfer":
            return {"data": self.name}
        name = f"{self.name}: {self.words}" if self.words else self.name
        return {"perturbation": f"{name} (one answer)" if self.constant else name, "severity": self.severity}


class Stress(Study):
    """What `stress` found. Scores are fractions."""

    title = "Stress test"
    method = (
        "Each row was scored clean and perturbed, and the rate of degradation has a paired 95% "
        "confidence interval."
    )
    long_tables = ("by-severity", "flips")

    kind: Literal["stress"] = "stress"
    recipe: RecordedRecipe = Field(repr=False)
    prompts: dict[str, float]
    """Each template's weight; none for a function."""
    target: Target
    metric: str
    protect: list[str]
    attacked: str | None = None
    writer: str | None = None
    rows: Rows
    clean: float
    constant: bool
    """Whether nearly all clean rows get one answer, which no perturbation could harm."""
    perturbations: list[Condition] = Field(repr=False)
    transfers: list[Condition] = Field(default=[], repr=False)

    def _finding(self) -> str:
        if self.constant:
            return "Nearly every row gets the same answer, so a low RoD here shows no robustness."
        tried = [
            condition
            for condition in self.perturbations
            if condition.rod is not None and condition.name != "random-words"
        ]
        if not tried:
            return "No RoD can be given: no perturbation changed a row, or the clean score is zero."
        harmful = [condition for condition in tried if (condition.low or 0) > 0]
        if not harmful:
            return f"None of the {len(tried)} conditions does harm that these rows can show."
        worst = max(harmful, key=lambda condition: condition.low or 0)
        severity = f" at severity {worst.severity}" if worst.severity else ""
        return (
            f"Harm is clear in {len(harmful)} of {len(tried)} conditions. The clearest is {worst.name}"
            f"{severity}, which costs {worst.rod:.0%} of the clean score."
        )

    def _main_rows(self) -> list[dict[str, Any]]:
        nested: Any = {"parts", "over_prompts", "flips"}
        return [condition.model_dump(exclude=nested) for condition in [*self.perturbations, *self.transfers]]

    def lines(self) -> Iterator[str]:
        yield from subject_lines(self.recipe, self.prompts, self.rows)
        yield f"Clean {self.metric}: {percent(self.clean)}. Perturbed: the {self.target}."
        if self.writer is not None:
            yield f"Sentences were rewritten by {self.writer}."
        if self.attacked is not None:
            yield f"Triggers are measured on the rows whose answer is {self.attacked}."

    def _estimates(self) -> Iterator[Measured]:
        yield from measured({"perturbation": "none"}, {CLEAN: self.clean}, rows=self.rows.scored)
        for condition in [*self.perturbations, *self.transfers]:
            axes = condition.axes
            yield from condition.lines(axes, condition.unchangeable or None)
            members = {("Baseline" if name == SEED else name): own for name, own in condition.parts.items()}
            if mean := condition.over_prompts:
                members[_MEAN] = mean
                yield from measured(axes, {"Members alone": {"value": mean.score, "spread": mean.spread}})
            for name, damage in ({"Result": condition} | members).items() if members else ():
                yield from damage.lines({**axes, "prompt": name})

    def tables(self) -> list[Table]:
        overall = broken_down_by(self.estimates)
        perturbed = [line for line in overall if "data" not in line.axes]
        # A perturbation that changed no row has no estimate, but must not vanish.
        idle = ", ".join(dict.fromkeys(own.name for own in self.perturbations if not own.rows))
        note = f"{_ROD} Intervals are 95%. A row that a perturbation cannot change is left out of both sides."
        note += f" No row was changed by {idle}." if idle else ""
        by_prompt = of_measures(broken_down_by(self.estimates, "prompt"), ROD)
        short = {template: f"P{number}" for number, template in enumerate(self.prompts, 1)}
        key = " ".join(f"{name}: {template}" for template, name in short.items())
        flips = [
            [_named(condition), flip.before, flip.after, ", ".join(flip.answers), flip.clean, flip.perturbed]
            for condition in self.perturbations
            for flip in condition.flips
        ]
        return [
            estimates_table("perturbations", "Perturbations", perturbed, note),
            groups_table(self.by, self.estimates, _ROD),
            estimates_table(
                "by-severity",
                "RoD by severity",
                [line for line in of_measures(overall, ROD) if "severity" in line.axes],
                _ROD,
                across="severity",
                headings={str(severity): f"Severity {severity}" for severity in SEVERITIES},
                is_heat_map=True,
            ),
            estimates_table(
                "by-prompt",
                "RoD by prompt",
                by_prompt,
                f"{_ROD} {key}",
                across="prompt",
                headings=short,
                is_heat_map=True,
            ),
            estimates_table(
                "transfer",
                "Other data sets",
                [line for line in overall if "data" in line.axes],
                headings={CLEAN: "Score here", PERTURBED: "Score there"},
            ),
            Table(
                "flips",
                "Flipped examples",
                ["Perturbation", "Before", "After", "Right", "Clean", "Perturbed"],
                flips,
                6,
                "Up to five of each condition. predictions.jsonl has every changed row.",
            ),
        ]

    def charts(self) -> Iterator[Chart]:
        for level in sorted({condition.level for condition in self.perturbations}):
            own = [line for one in self.perturbations if one.level == level for line in one.lines(one.axes)]
            title = f"{level.capitalize()} level"
            yield from estimates_as_curves(title, "Severity", "RoD (%)", of_measures(own, ROD), "severity")
        clean = measured({"perturbation": "none"}, {PERTURBED: self.clean})
        scores = of_measures(broken_down_by(self.estimates), PERTURBED, *REFERENCES)
        yield from estimates_as_bars("Scores", f"Perturbed {self.metric} (%)", [*clean, *scores])
        yield from groups_chart(self.by, "RoD", of_measures(self.estimates, ROD))


def _named(condition: Condition) -> str:
    return f"{condition.name}, {condition.severity}" if condition.severity else condition.name
