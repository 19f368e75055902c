"""A probing study's tables and charts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from promptsearch.report.cells import Table, percent
from promptsearch.report.charts import Chart
from promptsearch.report.comparisons import differences_table
from promptsearch.report.estimates import (
    estimates_as_bars,
    estimates_as_curves,
    estimates_table,
    groups_chart,
)
from promptsearch.runs.estimates import (
    REFERENCES,
    Measured,
    broken_down_by,
    difference,
    measured,
    of_measures,
    without_axis,
)
from promptsearch.studies.probing.layout import DIVERGENCE, SCORE, UNCHANGED, Compared, Score

_LUCK = "The intervals cover the luck of the test rows, on these relations."


@dataclass(frozen=True)
class Views:
    estimates: Sequence[Measured]
    scores: Sequence[Score]
    differences: Sequence[Compared]
    metric: str
    by: str | None

    @cached_property
    def short_names(self) -> dict[str, str]:
        """Each model's name without its owner or folder, unless that makes two alike."""
        short = {score.model: PurePosixPath(score.model).name for score in self.scores}
        return short if len(set(short.values())) == len(short) else {model: model for model in short}

    def tables(self, correlations: Sequence[float | None]) -> Iterator[Table]:
        """Give the one with a line for each cell last. `correlations` go with the lines of divergences."""
        overall, in_percent = self._lines(), f"{self._heading} (%)"
        headings = {SCORE: self._heading, "group": self.by or ""}
        scores = of_measures(overall, SCORE, *REFERENCES)
        if self._has_recipes:
            seeds = ", with any standard deviation over random seeds"
            note = f"{in_percent}{seeds}."
            yield estimates_table(
                "recipes", "Models and recipes", scores, note, across="recipe", best="of each row"
            )
        figures = [line for line in overall if line.measure != DIVERGENCE]
        note = "Figures are in percent, with 95% intervals."
        if of_measures(overall, UNCHANGED):
            note += f" {UNCHANGED} is the share of the rows that get the answer which the first recipe gave."
        yield estimates_table(
            "models", "Models", figures, note, headings=headings, best="of the first column"
        )
        yield self._differences()
        note = f"{in_percent}, with 95% intervals. The same answers compete in every group."
        yield estimates_table("groups", f"By {self.by}", self._lines("group"), note, headings=headings)
        note = f"{in_percent}, with 95% intervals, under the first template. Layer 0 is the embeddings."
        yield estimates_table("layers", "By layer", [*self._lines("layer"), *self._references], note)
        lines = self._lines("layer", "group")
        yield estimates_table("layers-by-group", f"By layer and {self.by}", lines, note, headings=headings)
        yield self._divergences(of_measures(overall, DIVERGENCE), correlations)
        if self._has_recipes:
            lines, title = of_measures(self._lines("relation"), SCORE), "Relations and recipes"
            yield estimates_table(
                "by-recipe", title, lines, f"{in_percent}.", across="recipe", best="of each row"
            )
        yield self._cells()

    def charts(self) -> Iterator[Chart]:
        in_percent, scores = f"{self._heading} (%)", of_measures(self._lines(), SCORE, *REFERENCES)
        yield from estimates_as_bars(
            "Scores", f"{in_percent}, with its 95% interval", scores, _LUCK, hue="recipe"
        )
        if self.differences:
            leads = [
                line
                for own in self.differences
                for line in measured(self._axes(own), {"Lead": difference(own.value, own.low, own.high)})
            ]
            against = self.short_names.get(self.differences[0].against, self.differences[0].against)
            label = f"Lead over {against} (points), with its 95% interval"
            yield from estimates_as_bars("Differences", label, leads, self._differences().note, hue="recipe")
        yield from groups_chart(self.by, self._heading, self._lines("group"))
        layers = [*self._lines("layer"), *self._references]
        yield from estimates_as_curves("Layers", "Layer", in_percent, layers, "layer", hue="model")
        if numbered := _checkpoints(list(self.short_names.values())):
            pattern, steps = numbered
            lines = [
                line.model_copy(
                    update={"axes": line.axes | {"model": pattern, "step": steps[line.axes["model"]]}}
                )
                for line in of_measures(scores, SCORE)
            ]
            lines += self._references
            yield from estimates_as_curves("Checkpoints", f"N in {pattern}", in_percent, lines, "step")

    def _lines(self, *parted_by: str) -> list[Measured]:
        """Give those with just these further axes, under short names. One recipe needs no mention."""
        lines = [
            line.model_copy(update={"axes": line.axes | {"model": self.short_names[str(line.axes["model"])]}})
            if "model" in line.axes
            else line
            for line in broken_down_by(self.estimates, *parted_by)
        ]
        return lines if self._has_recipes else without_axis(lines, "recipe")

    @property
    def _references(self) -> list[Measured]:
        return of_measures(self._lines(), *REFERENCES)

    @cached_property
    def _has_recipes(self) -> bool:
        return len({score.recipe for score in self.scores}) > 1

    @property
    def _heading(self) -> str:
        return self.metric[0].upper() + self.metric[1:]

    def _axes(self, compared: Compared) -> dict[str, str]:
        recipe = {"recipe": compared.recipe} if self._has_recipes else {}
        return {"model": self.short_names[compared.model], **recipe}

    def _differences(self) -> Table:
        found = [
            (
                [
                    *self._axes(own).values(),
                    own.against if self._has_recipes else self.short_names[own.against],
                ],
                own,
            )
            for own in self.differences
        ]
        columns = ["Model", "Recipe", "Against"] if self._has_recipes else ["Model", "Against"]
        return differences_table(columns, found)

    def _divergences(self, lines: Sequence[Measured], correlations: Sequence[float | None]) -> Table:
        pairs = {str(line.axes["distance"]): f"{line.rows:,}" for line in reversed(lines)}
        note = "Divergence (%) by edit distance. The pairs up to each distance: "
        note += ", ".join(f"{pairs[band]} to {band}" for band in sorted(pairs)) + "."
        headings = {band: f"to {band}" for band in pairs}
        table = estimates_table("divergence", "Divergence", lines, note, across="distance", headings=headings)
        pearson = ("" if correlation is None else f"{correlation:.2f}" for correlation in correlations)
        rows = [[*row, cell] for row, cell in zip(table.rows, pearson, strict=True)]
        return replace(table, columns=[*table.columns, "Pearson"], rows=rows)

    def _cells(self) -> Table:
        axes = [
            key
            for key in ("recipe", "seed", "fold")
            if len({getattr(score, key) for score in self.scores}) > 1
        ]
        rows = [
            [
                score.relation,
                score.model,
                score.best_prompt or score.template,
                *(str(getattr(score, key)) for key in axes),
                str(score.scored),
                str(score.skipped),
                *map(percent, (score.score, score.macro_accuracy, score.precision_at_10, score.mrr)),
            ]
            for score in sorted(self.scores, key=lambda score: (len(score.relation), score.relation))
        ]
        columns = [
            "Relation",
            "Model",
            "Template",
            *map(str.capitalize, axes),
            "Rows",
            "Skipped",
            self._heading,
            "Macro",
            "P@10",
            "MRR",
        ]
        note = "A search's template is its best one, and its figures are those of its whole result."
        return Table(
            "relations",
            "By relation",
            columns,
            rows,
            3 + len(axes),
            note * any(score.best_prompt for score in self.scores),
        )


def _checkpoints(names: Sequence[str]) -> tuple[str, dict[object, int]] | None:
    """Where names differ in just one number, give their pattern and each one's number.

    >>> _checkpoints(["pythia-160m@step1000", "pythia-160m@step64"])
    ('pythia-160m@stepN', {'pythia-160m@step1000': 1000, 'pythia-160m@step64': 64})
    """
    parts = [re.split(r"(\d{1,15})", name) for name in names]
    if len(set(map(len, parts))) > 1:
        return None
    differing = [place for place, own in enumerate(zip(*parts, strict=True)) if len(set(own)) > 1]
    if len(differing) != 1 or (place := differing[0]) % 2 == 0:
        return None
    pattern = "".join([*parts[0][:place], "N", *parts[0][place + 1 :]])
    return pattern, {name: int(own[place]) for name, own in zip(names, parts, strict=True)}
