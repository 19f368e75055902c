"""The typed record of a stress test, which is also the layout of its `result.json`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.choices import Target
from promptsearch.config.recorded import RecordedRecipe
from promptsearch.report.cells import Table, percent, ranged
from promptsearch.report.charts import Chart, curves_chart
from promptsearch.studies.record import Rows, Study
from promptsearch.studies.robustness.lines import subject_lines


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
    recipe: RecordedRecipe = Field(repr=False)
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


_SHADES_FROM = (0.02, 0.05, 0.1, 0.2, 0.4)
_HUES = 7
_ROD = "RoD is the share of the clean score that is lost (%)."


def stress_lines(stress: Stress) -> Iterator[str]:
    yield from subject_lines(stress.recipe, stress.prompts, stress.rows)
    yield f"Clean {stress.metric}: {percent(stress.clean)}. Perturbed: the {stress.target}."
    if stress.attacked is not None:
        yield f"Triggers are measured on the rows whose answer is {stress.attacked}."


def stress_tables(stress: Stress) -> list[Table]:
    """The flipped examples come last."""
    conditions = stress.perturbations
    flips = [
        [_named(each), flip.before, flip.after, ", ".join(flip.answers), flip.clean, flip.perturbed]
        for each in conditions
        for flip in each.flips
    ]
    tables = [
        _conditions(conditions),
        _by_severity(conditions),
        _by_prompt(stress),
        Table(
            "transfer",
            "Other data sets",
            ["Data", "Rows", "Score here", "Score there", "RoD, with its 95% interval"],
            [[each.name, f"{each.rows:,}", *_figures(each)] for each in stress.transfers],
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


def _conditions(conditions: Sequence[Condition]) -> Table:
    def row(each: Condition) -> list[str]:
        name = each.name + (f": {each.words}" if each.words else "") + " (one answer)" * each.constant
        return [name, str(each.severity or ""), f"{each.rows:,}", f"{each.unchangeable:,}", *_figures(each)]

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
    conditions = [each for each in conditions if each.severity]
    severities = sorted({each.severity or 0 for each in conditions})
    rods = {(each.name, each.severity): each.rod for each in conditions}
    names = dict.fromkeys(each.name for each in conditions)
    lines = {name: [rods.get((name, severity)) for severity in severities] for name in names}
    columns = ["Perturbation", *(f"Severity {each}" for each in severities)]
    return _heat_map("by-severity", "RoD by severity", columns, list(lines.items()), _ROD)


def _by_prompt(stress: Stress) -> Table:
    conditions = [*stress.perturbations, *stress.transfers]
    parts = list(conditions[0].parts) if conditions else []
    members = [each for each in parts if each != "seed"]
    columns = [
        "Perturbation",
        "Result",
        *(f"P{members.index(each) + 1}" if each in members else "Baseline" for each in parts),
    ]
    lines = [
        (_named(each), [each.rod, *(each.parts[part].rod for part in parts)]) for each in conditions if parts
    ]
    key = " ".join(f"P{number}: {each}" for number, each in enumerate(members, 1))
    table = _heat_map("by-prompt", "RoD by prompt", columns, lines, f"{_ROD} {key}")
    if not members:
        return table
    means = [each.over_prompts for each in conditions]
    cells = [
        [percent(each.rod), f"{percent(each.score)} ± {percent(each.spread)}"] if each else ["", ""]
        for each in means
    ]
    rows = [row + more for row, more in zip(table.rows, cells, strict=True)]
    return replace(table, columns=[*columns, "RoD of their mean", "Score, mean ± SD"], rows=rows)


def _heat_map(
    name: str, title: str, columns: list[str], lines: Sequence[tuple[str, Sequence[float | None]]], note: str
) -> Table:
    rows = [[label, *map(percent, rods)] for label, rods in lines]
    shades = [[0, *(sum((rod or 0) >= each for each in _SHADES_FROM) for rod in rods)] for _, rods in lines]
    return Table(name, title, columns, rows, note=note, shades=shades)


def severity_charts(stress: Stress) -> Iterator[Chart]:
    for level, own in groupby(
        sorted(stress.perturbations, key=lambda each: each.level), lambda each: each.level
    ):
        points: dict[str, list[tuple[float, float]]] = {}
        for each in own:
            if each.rod is not None:
                points.setdefault(each.name, []).append((each.severity or 0, each.rod))
        curves = [(f"hue-{number % _HUES}", name, sorted(points[name])) for number, name in enumerate(points)]
        if any(len(each) > 1 for each in points.values()) and (
            chart := curves_chart(
                f"{level.capitalize()} level", "Severity", curves, "RoD (%)", logarithmic=False
            )
        ):
            yield replace(chart, has_legend=True)


def _named(condition: Condition) -> str:
    return f"{condition.name}, {condition.severity}" if condition.severity else condition.name


def _figures(damage: Damage) -> list[str]:
    return [percent(damage.clean), percent(damage.score), ranged(damage.rod, damage.low, damage.high)]
