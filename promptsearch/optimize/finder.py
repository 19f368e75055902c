"""From candidates to a predictor, under any one model. The test rows play no part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptsearch.backends.remote import copies_of
from promptsearch.data.sampling import row_digest
from promptsearch.evaluation.row_counts import count_rows
from promptsearch.generators.base import SEED, SearchState
from promptsearch.optimize.method import Method
from promptsearch.optimize.pool import Pool
from promptsearch.optimize.selection import Chooser
from promptsearch.optimize.splits import Splits
from promptsearch.optimize.validation import Choice, divide
from promptsearch.prediction.inputs import example_reader
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Progress
from promptsearch.runs.recipe import Recipe
from promptsearch.runs.record import Prompt, RowCounts
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template


@dataclass(frozen=True)
class Found:
    pool: Pool
    choice: Choice
    predictor: Predictor
    table: ScoreTable
    train_rows: RowCounts

    def prompts(self, test_accuracies: Mapping[Template, float]) -> list[Prompt]:
        ranked = {each.template: each for each in self.choice.ranking}
        return [
            Prompt(
                template=template.text,
                source=self.pool.source(template),
                score=own.score if (own := ranked.get(template)) else None,
                rows=own.rows if own else 0,
                weight=self.choice.ensemble.weights.get(template, 0.0),
                test_accuracy=test_accuracies.get(template),
                round=self.pool.rounds.get(template, 1),
                race=[*own.earlier, (own.rows, own.score)] if own else [],
            )
            for template in dict.fromkeys([*ranked, *self.pool.sources])
        ]


@dataclass(frozen=True)
class Finder:
    recipe: Recipe
    method: Method
    seed: Template
    given: Sequence[Template]
    splits: Splits
    train: GradedRows
    space: Space
    progress: Progress

    def find(self, scorer: Scorer) -> Found:
        recipe, method, space = self.recipe, self.method, self.space
        rows = divide(self.train, recipe.validation or 0, method.spare_rows)
        chooser = Chooser(scorer, space, rows, method, recipe)
        state = SearchState(
            self.seed,
            self.splits.train,
            self.splits.test_facts,
            recipe.relation,
            recipe.seed,
            self.progress,
            labels=space if isinstance(space, LabelSpace) else None,
            scorer=scorer,
            best=chooser.best,
            table=chooser.table,
            spare=rows.spare.examples,
            workers=copies.workers if (copies := copies_of(scorer.backend)) else None,
        )
        pool = Pool(state, self.given, method.generators, thrifty=method.default_generators)
        choice = chooser.choose(
            self.seed,
            self.entrants(pool),
            lambda survivors, number: pool.grow(
                method.refiners, survivors, number, thrifty=method.default_refiners
            ),
        )
        validated = [] if choice.validated_on is None else [choice.validated_on]
        ranked_on = rows.ranking.examples[: max((each.rows for each in choice.ranking), default=0)]
        seen = [*ranked_on, *rows.spare.examples, *(row for table in validated for row in table.examples)]
        if choice.prior is not None:
            seen = self.train.examples
        predictor = Predictor(
            scorer.backend,
            choice.ensemble,
            space,
            self.seed,
            frozenset(map(row_digest, seen if self.splits.labelled else ())),
            recipe.calibrate or "none",
            choice.biases,
            scorer.shown,
            choice.prior,
            named_columns=example_reader(recipe, ()).named,
        )
        counts = count_rows(self.train, [chooser.table, *validated], "training")
        return Found(pool, choice, predictor, chooser.table, counts)

    def entrants(self, pool: Pool) -> list[Template]:
        return [each for each, own in pool.sources.items() if not self.recipe.without_seed or own != [SEED]]
