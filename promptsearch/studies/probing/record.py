"""The typed record of a probing study, which is also the layout of its `result.json`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from promptsearch.choices import Scoring
from promptsearch.data.files import write_atomically
from promptsearch.errors import InputError, counted, unknown
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.report.methods import LAMA_SENTENCE, in_words, scoring_sentence, software_sentence
from promptsearch.report.summary import METRIC_NAMES, estimate_lines
from promptsearch.runs.estimates import Measured, measured
from promptsearch.runs.folder import RESULT_FILE, claim_folder
from promptsearch.runs.pairing import Tested
from promptsearch.runs.record import Forecast
from promptsearch.runs.stored import read_folder
from promptsearch.studies.probing.benchmarks import find_benchmark
from promptsearch.studies.probing.figures import grouped, mean_of
from promptsearch.studies.probing.layout import DIVERGENCE, MANUAL, SCORE, Compared, Pair, Score, Summary
from promptsearch.studies.probing.views import Views
from promptsearch.studies.record import Study

# A summary's further measures, with the fields that hold them.
_FIGURES = {
    "Macro": "macro_accuracy",
    "Baseline": "baseline",
    "Worst": "worst_template",
    "Best": "best_template",
    "Consistent": "consistency",
    "All right": "consistent_accuracy",
}
_ON_LAYERS = (
    "Each layer's state at the slot was read by the logit lens [@nostalgebraist2020], and by a ridge "
    "classifier that was fitted on training rows [@alain2016], beside a control with shuffled answers "
    "[@hewitt2019]."
)


class Probing(Study):
    """What `probe` found. Accuracies are fractions."""

    title = "Probing study"
    long_tables = ("by-recipe", "relations", "layers-by-group")
    newest_format = 3

    format: int = 3
    kind: Literal["probe"] = "probe"
    benchmark: str
    scoring: Scoring
    metric: str = "accuracy"
    limit: int | None = None
    seed: int
    """That of the test sample and the folds."""
    seeds: list[int] = Field(default=[])
    folds: int | None = None
    relations: list[str] = Field(default=[])
    follows_lama: bool = False
    first_template_only: bool = False
    """Whether a data set has further templates, which are not tested beside a search."""
    held_out: bool = False
    """Whether some data set's test rows were held out of it."""
    recipes: dict[str, str] = Field(default={MANUAL: ""})
    """Each one's method, in words."""
    weighted_by: str
    """What counts equally in a summary: `facts` or `relations`."""
    filters: dict[str, int] | None = None
    estimate: Forecast | None = None
    """Only of a dry run, which has no figures."""
    summaries: list[Summary]
    differences: list[Compared] = Field(default=[])
    scores: list[Score] = Field(repr=False)
    pairs: list[Pair] = Field(repr=False)

    def select(self, **wanted: Any) -> Tested:
        """Give the cells with this `model`, `recipe`, `relation`, `template` or `seed`, for `difference`.

        Each may also be a list. A model may go by the last part of its name.
        """
        rows = self.predictions
        for key, given in wanted.items():
            if key not in (keys := ("model", "recipe", "relation", "template", "seed")):
                raise unknown("key", key, keys)
            known = {getattr(score, key): getattr(score, key) for score in self.scores}
            known |= {short: model for model, short in self._views.short_names.items() if key == "model"}
            values = list(given) if isinstance(given, list | tuple | set | range) else [given]
            for value in (value for value in values if value not in known):
                raise unknown(key, value, map(str, known))
            chosen, usual = {known[value] for value in values}, {"recipe": MANUAL, "seed": 0}.get(key)
            rows = [row for row in rows if row.get(key, usual) in chosen]
        if not rows:
            raise InputError("The study has no predictions of such cells.")
        weights = {score.relation: score.facts if self.weighted_by == "facts" else 1 for score in self.scores}
        answers = {score.relation: (score.answers, None) for score in self.scores if score.answers}
        return Tested(rows, self.metric, weights, answers)

    # The rest is not public.

    @property
    def has_layers(self) -> bool:
        return any("layer" in line.axes for line in self.estimates)

    @property
    def _views(self) -> Views:
        metric = METRIC_NAMES.get(self.metric, self.metric)
        return Views(self.estimates, self.scores, self.differences, metric, self.by)

    def _main_rows(self) -> list[Score]:
        return self.scores

    def _estimates(self) -> Iterator[Measured]:
        for own in self.summaries:
            axes = {"model": own.model, "recipe": own.recipe}
            score = {"value": own.score, "low": own.low, "high": own.high, "spread": own.spread}
            yield from measured(
                axes, {SCORE: score} | {name: getattr(own, key) for name, key in _FIGURES.items()}
            )
            for band in own.divergence_by_distance or ():
                yield from measured(
                    axes | {"distance": band.up_to}, {DIVERGENCE: band.divergence}, rows=band.pairs
                )
        by_relation = grouped(self.scores, lambda own: (own.relation, own.model, own.recipe))
        for (relation, model, recipe), cells in by_relation.items():
            axes = {"relation": relation, "model": model, "recipe": recipe}
            yield from measured(axes, {SCORE: mean_of("score", cells)})

    def tables(self) -> list[Table]:
        correlations = [own.divergence_correlation for own in self.summaries if own.divergence_by_distance]
        return list(self._views.tables(correlations)) if self.summaries else []

    def charts(self) -> Iterable[Chart]:
        return self._views.charts()

    def lines(self) -> Iterator[str]:
        what = "Benchmark" if find_benchmark(self.benchmark) else "Data"
        if self.estimate:
            yield f"Dry run: {self.benchmark}, {in_words(self.recipes)}"
            yield from estimate_lines(self.estimate)
            if len(self.relations) > 1:
                yield "A test that is clustered by relation needs more."
            return
        yield f"{what}: {self.benchmark}, {self._relations}, {self.scoring} scoring"
        if self.filters:
            yield "Facts: {:,}; {:,} after the string filter; {:,} after the name filter".format(
                *self.filters.values()
            )
        first, sampled = self.summaries[0], f", of up to {self.limit:,} a relation" if self.limit else ""
        yield f"Rows: {first.scored:,} scored, {first.skipped:,} skipped{sampled}"
        yield from self._design()
        searched = [score for score in self.scores if score.choosing is not None]
        if kept := sum(score.low == score.high == 0 for score in searched):
            yield f"In {kept:,} of {len(searched):,} searches nothing beat the baseline, so it was kept."
        yield f"In the means, all {self.weighted_by} count equally."

    def methods(self) -> str:
        if not self.summaries:
            return ""
        benchmark, first = find_benchmark(self.benchmark), self.summaries[0]
        models, source = (
            in_words(summary.model for summary in self.summaries),
            benchmark.source if benchmark else "our data",
        )
        sentences = [
            f"We probed {models} on {self._relations} of {source}, "
            f"all with the same {first.scored:,} test rows and the same answers.",
            *[LAMA_SENTENCE] * self.follows_lama,
            *[scoring_sentence(self.scoring)] * bool(self.scores[0].answers),
            *self._design(),
            *(
                f"Under “{name}”: {method or 'The given templates were tested as they are.'}"
                for name, method in self.recipes.items()
            ),
            f"We report the {self._views.metric}, with all {self.weighted_by} counting equally.",
        ]
        if self.has_layers:
            sentences.append(_ON_LAYERS)
        if self.differences:
            kind = "t-tests" if self.differences[0].exact is None else "sign-flip tests"
            test = f"{kind} over relations" if self.differences[0].clusters else "tests over rows"
            sentences.append(f"Differences have paired {test}, with Holm's correction [@holm1979].")
        return " ".join([*sentences, software_sentence(self.provenance)])

    def write(self, claimed: Path) -> None:
        if self.estimate:
            raise InputError("A dry run has found nothing to save. Run it without dry_run.")
        if (claimed / RESULT_FILE).is_file() and not self._has_all_of(read_folder(claimed)):
            with claim_folder(claimed / "earlier", numbered=True) as kept:
                for file in filter(Path.is_file, claimed.glob("[!.]*")):
                    write_atomically(kept / file.name, file.read_bytes())
        super().write(claimed)

    def _has_all_of(self, earlier: "Probing") -> bool:
        """A cell is run again, and may come out otherwise, if its recipe or its model has changed."""
        cells = {cell.model_dump_json() for cell in self.scores}
        return all(cell.model_dump_json() in cells for cell in earlier.scores)

    @property
    def _relations(self) -> str:
        return counted(
            len({score.relation for score in self.scores}), "relation" if self.scores[0].mrr else "data set"
        )

    def _design(self) -> Iterator[str]:
        if self.folds:
            yield f"The test rows come from {self.folds}-fold cross-validation."
        elif self.held_out:
            yield "Where there were no training rows, 30% of the inputs were held out for the test."
        if self.first_template_only:
            yield "Of each relation's templates, every recipe started from the first."
        elif self.pairs:
            yield "A relation's score is the mean over its templates."
        if len(self.seeds) > 1:
            yield f"Each recipe ran with the random seeds {in_words(map(str, self.seeds))}."
