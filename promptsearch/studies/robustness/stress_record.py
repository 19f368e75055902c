"""The typed record of a stress test, which is also the layout of its `result.json`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.choices import Target
from promptsearch.config.recorded import RecordedRecipe
from promptsearch.report.cells import Table, percent, ranged
from promptsearch.report.charts import Chart, curves_chart
from promptsearch.studies.record import Rows, Study, subject_lines

_SHADES_FROM = (0.02, 0.05, 0.1, 0.2, 0.4)
_ROD = "RoD is the share of the clean score that is lost (%)."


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

    def tables(self) -> list[Table]:
        """The flipped examples come last."""
        conditions = self.perturbations
        flips = [
            [_named(condition), flip.before, flip.after, ", ".join(flip.answers), flip.clean, flip.perturbed]
            for condition in conditions
            for flip in condition.flips
        ]
        tables = [
            _conditions(conditions),
            _by_severity(conditions),
            _by_prompt(self),
            Table(
                "transfer",
                "Other data sets",
                ["Data", "Rows", "Score here", "Score there", "RoD, with its 95% interval"],
                [
                    [condition.name, f"{condition.rows:,}", *_figures(condition)]
                    for condition in self.transfers
                ],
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
        return [table for table in tables if table.rows]

    def charts(self) -> Iterator[Chart]:
        for level, group in groupby(
            sorted(self.perturbations, key=lambda condition: condition.level),
            lambda condition: condition.level,
        ):
            points: dict[str, list[tuple[float, float]]] = {}
            for condition in group:
                if condition.rod is not None:
                    points.setdefault(condition.name, []).append((condition.severity or 0, condition.rod))
            curves = [(f"hue-{number}", name, sorted(points[name])) for number, name in enumerate(points)]
            if any(len(pairs) > 1 for pairs in points.values()) and (
                chart := curves_chart(f"{level.capitalize()} level", "Severity", "RoD (%)", curves)
            ):
                yield replace(chart, has_legend=True)


def _conditions(conditions: Sequence[Condition]) -> Table:
    def row(condition: Condition) -> list[str]:
        name = (
            condition.name
            + (f": {condition.words}" if condition.words else "")
            + " (one answer)" * condition.constant
        )
        return [
            name,
            str(condition.severity or ""),
            f"{condition.rows:,}",
            f"{condition.unchangeable:,}",
            *_figures(condition),
        ]

    columns = [
        "Perturbation",
        "Severity",
        "Rows",
        "Left out",
        "Clean",
        "Perturbed",
        "RoD, with its 95% interval",
    ]
    note = f"{_ROD} A row that a perturbation cannot change is left out of both sides."
    return Table("perturbations", "Perturbations", columns, list(map(row, conditions)), note=note)


def _by_severity(conditions: Sequence[Condition]) -> Table:
    conditions = [condition for condition in conditions if condition.severity]
    severities = sorted({condition.severity or 0 for condition in conditions})
    rods = {(condition.name, condition.severity): condition.rod for condition in conditions}
    names = dict.fromkeys(condition.name for condition in conditions)
    lines = {name: [rods.get((name, severity)) for severity in severities] for name in names}
    columns = ["Perturbation", *(f"Severity {severity}" for severity in severities)]
    return _heat_map("by-severity", "RoD by severity", columns, list(lines.items()), _ROD)


def _by_prompt(stress: Stress) -> Table:
    conditions = [*stress.perturbations, *stress.transfers]
    parts = list(conditions[0].parts) if conditions else []
    members = [part for part in parts if part != "seed"]
    columns = [
        "Perturbation",
        "Result",
        *(f"P{members.index(part) + 1}" if part in members else "Baseline" for part in parts),
    ]
    lines = [
        (_named(condition), [condition.rod, *(condition.parts[part].rod for part in parts)])
        for condition in conditions
        if parts
    ]
    key = " ".join(f"P{number}: {member}" for number, member in enumerate(members, 1))
    table = _heat_map("by-prompt", "RoD by prompt", columns, lines, f"{_ROD} {key}")
    if not members:
        return table
    means = [condition.over_prompts for condition in conditions]
    cells = [
        [percent(mean.rod), f"{percent(mean.score)} ± {percent(mean.spread)}"] if mean else ["", ""]
        for mean in means
    ]
    rows = [row + more for row, more in zip(table.rows, cells, strict=True)]
    return replace(table, columns=[*columns, "RoD of their mean", "Score, mean ± SD"], rows=rows)


def _heat_map(
    name: str, title: str, columns: list[str], lines: Sequence[tuple[str, Sequence[float | None]]], note: str
) -> Table:
    rows = [[label, *map(percent, rods)] for label, rods in lines]
    shades = [[0, *(sum((rod or 0) >= bound for bound in _SHADES_FROM) for rod in rods)] for _, rods in lines]
    return Table(name, title, columns, rows, note=note, shades=shades)


def _named(condition: Condition) -> str:
    return f"{condition.name}, {condition.severity}" if condition.severity else condition.name


def _figures(damage: Damage) -> list[str]:
    return [percent(damage.clean), percent(damage.score), ranged(damage.rod, damage.low, damage.high)]
