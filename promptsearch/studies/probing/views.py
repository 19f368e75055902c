"""A probing study's tables and charts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from promptsearch.report.cells import Table, highest, percent, points, ranged
from promptsearch.report.charts import Chart, intervals_chart
from promptsearch.report.comparisons import differences_table
from promptsearch.studies.probing.figures import grouped, mean_of
from promptsearch.studies.probing.layout import Compared, Score, Summary


@dataclass(frozen=True)
class Views:
    scores: Sequence[Score]
    summaries: Sequence[Summary]
    differences: Sequence[Compared]
    metric: str

    @cached_property
    def short_names(self) -> dict[str, str]:
        """Each model's name without its owner or folder, unless that makes two alike."""
        short = {summary.model: PurePosixPath(summary.model).name for summary in self.summaries}
        return short if len(set(short.values())) == len(short) else {model: model for model in short}

    @cached_property
    def _recipes(self) -> list[str]:
        return list(dict.fromkeys(summary.recipe for summary in self.summaries))

    @property
    def _heading(self) -> str:
        return self.metric[0].upper() + self.metric[1:]

    def tables(self) -> list[Table]:
        """The one with a line for each cell comes last."""
        has_recipes = len(self._recipes) > 1
        varied = [summary for summary in self.summaries if summary.consistency is not None]
        return [
            *([self._by_model()] if has_recipes else []),
            *([self._models()] if varied or not has_recipes else []),
            *([self._differences()] if self.differences else []),
            *([self._divergences(varied)] if varied else []),
            *([self._by_relation()] if has_recipes else []),
            self._cells(),
        ]

    def charts(self) -> Iterator[Chart]:
        scores = [
            (
                self._name(own, short=True),
                self._hue(own),
                own.score,
                own.low,
                own.high,
                ranged(own.score, own.low, own.high),
            )
            for own in self.summaries
            if own.score is not None and own.low is not None and own.high is not None
        ]
        gaps = [
            (self._name(own, short=True), self._hue(own), own.value, own.low, own.high, points(own))
            for own in self.differences
        ]
        against = self.differences[0].against if self.differences else ""
        label = f"Lead over {self.short_names.get(against, against)} (points), with its 95% interval"
        charts = (
            intervals_chart(
                "Scores",
                f"{self._heading} (%), with its 95% interval",
                scores,
                "The intervals cover the luck of the test rows, on these relations.",
            ),
            intervals_chart("Differences", label, gaps, self._differences().note),
        )
        return filter(None, charts)

    def _name(self, line: Summary | Compared, *, short: bool = False) -> str:
        model = self.short_names[line.model] if short else line.model
        return f"{model}, {line.recipe}" if len(self._recipes) > 1 else model

    def _hue(self, line: Summary | Compared) -> str:
        return f"hue-{self._recipes.index(line.recipe)}"

    def _with_recipes_across(
        self, table: Table, lines: dict[tuple[str, ...], list[float]], shown: Callable[[int, int], str]
    ) -> Table:
        """The best of each line is set in bold."""
        rows, best = [], []
        for row, (names, values) in enumerate(lines.items()):
            rows.append([*names, *(percent(value) + shown(row, place) for place, value in enumerate(values))])
            best += highest({(row, len(names) + place): value for place, value in enumerate(values)})
        return replace(
            table, columns=[*table.columns, *self._recipes], rows=rows, texts=len(table.columns), best=best
        )

    def _by_model(self) -> Table:
        by_model = list(grouped(self.summaries, lambda summary: summary.model).values())
        lines = {
            (self.short_names[own[0].model],): [summary.score or 0 for summary in own] for own in by_model
        }
        seeds = ", with its standard deviation over random seeds" * (self.summaries[0].spread is not None)
        table = Table("recipes", "Models and recipes", ["Model"], [], note=f"{self._heading} (%){seeds}.")
        return self._with_recipes_across(table, lines, lambda row, place: _spread(by_model[row][place]))  # type: ignore[arg-type]

    def _by_relation(self) -> Table:
        lines = {
            names: [mean_of("score", cells) for cells in grouped(own, lambda score: score.recipe).values()]
            for names, own in grouped(
                self._in_order, lambda score: (score.relation, self.short_names[score.model])
            ).items()
        }
        table = Table(
            "by-recipe", "Relations and recipes", ["Relation", "Model"], [], note=f"{self._heading} (%)."
        )
        return self._with_recipes_across(table, lines, lambda row, place: "")

    def _models(self) -> Table:
        columns = {self._heading: "score", "Macro": "macro_accuracy"}
        optional = {
            "SD over seeds": "spread",
            "Baseline": "baseline",
            "Worst": "worst_template",
            "Best": "best_template",
        }
        optional |= {"Consistent": "consistency", "All right": "consistent_accuracy"}
        columns |= {
            name: key
            for name, key in optional.items()
            if any(getattr(own, key) is not None for own in self.summaries)
        }
        rows = [
            [self._name(own), *(percent(getattr(own, key)) for key in columns.values())]
            for own in self.summaries
        ]
        best = highest({(row, 1): summary.score for row, summary in enumerate(self.summaries)})
        return Table("models", "Models", ["Model (%)", *columns], rows, best=best)

    def _differences(self) -> Table:
        short, has_recipes = self.short_names, len(self._recipes) > 1
        found = [
            (
                [
                    short[own.model],
                    *[own.recipe] * has_recipes,
                    own.against if has_recipes else short[own.against],
                ],
                own,
            )
            for own in self.differences
        ]
        return differences_table(["Model", *["Recipe"] * has_recipes, "Against"], found)

    def _divergences(self, summaries: Sequence[Summary]) -> Table:
        bands = sorted({band.up_to for summary in summaries for band in summary.divergence_by_distance or ()})

        def cells(summary: Summary, shown: Callable[..., str]) -> list[str]:
            own = {band.up_to: shown(band) for band in summary.divergence_by_distance or ()}
            return [own.get(band, "") for band in bands]

        rows = [
            [
                self._name(summary),
                *cells(summary, lambda band: percent(band.divergence)),
                "" if summary.divergence_correlation is None else f"{summary.divergence_correlation:.2f}",
            ]
            for summary in summaries
        ]
        rows.append(["Pairs", *cells(summaries[0], lambda band: f"{band.pairs:,}"), ""])
        columns = ["Divergence (%) by edit distance", *(f"to {band}" for band in bands), "Pearson"]
        return Table("divergence", "Divergence", columns, rows)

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
            for score in self._in_order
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

    @cached_property
    def _in_order(self) -> list[Score]:
        return sorted(self.scores, key=lambda score: (len(score.relation), score.relation))


def _spread(summary: Summary) -> str:
    return "" if summary.spread is None else f" ± {percent(summary.spread)}"
