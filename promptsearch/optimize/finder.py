"""From generators to a predictor, under any one model. The test rows play no part."""

from dataclasses import dataclass
from typing import Any

from promptsearch.backends.remote import copies_of
from promptsearch.data.sampling import row_digest
from promptsearch.evaluation.assessment import Assessment
from promptsearch.evaluation.row_counts import count_rows
from promptsearch.generators.base import SEED, SearchState
from promptsearch.optimize.pool import Pool
from promptsearch.optimize.selection import Chooser
from promptsearch.optimize.setup import Setup
from promptsearch.optimize.validation import Choice, TrainingRows, divide
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.record import Prompt, RowCounts
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template


@dataclass(frozen=True)
class Found:
    pool: Pool
    entrants: list[Template]
    choice: Choice
    predictor: Predictor
    table: ScoreTable
    train_rows: RowCounts

    def parts(self, assessment: Assessment) -> dict[str, Any]:
        """Give the fields of the result that tell how it was chosen."""
        ranked = {each.template: each for each in self.choice.ranking}
        prompts = [
            Prompt(
                template=template.text,
                source=self.pool.source(template),
                score=own.score if (own := ranked.get(template)) else None,
                rows=own.rows if own else 0,
                weight=self.choice.ensemble.weights.get(template, 0.0),
                test_accuracy=assessment.score_of(template),
                round=self.pool.rounds.get(template, 1),
                race=[*own.earlier, (own.rows, own.score)] if own else [],
            )
            for template in dict.fromkeys([*ranked, *self.pool.sources])
        ]
        return {
            "predictor": self.predictor,
            "prompts": prompts,
            "choosing": self.choice.asked,
            "train_rows": self.train_rows,
            "validation": self.choice.validation,
            "prior": self.choice.prior_trial,
            "generation": self.pool.counts,
            "ranking": self.table.counts or None,
        }


def find(setup: Setup, scorer: Scorer) -> Found:
    """Generate templates, rank them, ensemble the best, validate that, and make it a predictor."""
    method, recipe = setup.method, setup.recipe
    rows = divide(setup.train, recipe.validation or 0, method.spare_rows)
    chooser = Chooser(scorer, setup.space, rows, method, recipe)
    pool = Pool(
        _state(setup, rows, chooser), setup.given, method.generators, thrifty=method.default_generators
    )

    def entrants() -> list[Template]:
        return [
            each for each, sources in pool.sources.items() if not recipe.without_seed or sources != [SEED]
        ]

    choice = chooser.choose(
        setup.baseline,
        entrants(),
        lambda survivors, number: pool.grow(
            method.refiners, survivors, number, thrifty=method.default_refiners
        ),
    )
    predictor = Predictor(
        scorer.backend,
        choice.ensemble,
        setup.space,
        setup.baseline,
        _chosen_on(setup, rows, choice),
        recipe.calibrate or "none",
        choice.biases,
        scorer.shown,
        choice.prior,
        named_columns=setup.named_columns,
    )
    tables = [chooser.table] if choice.validated_on is None else [chooser.table, choice.validated_on]
    return Found(
        pool, entrants(), choice, predictor, chooser.table, count_rows(setup.train, tables, "training")
    )


def _state(setup: Setup, rows: TrainingRows, chooser: Chooser) -> SearchState:
    scorer = chooser.scorer
    return SearchState(
        setup.baseline,
        setup.splits.train,
        setup.splits.test_facts,
        setup.recipe.relation,
        setup.recipe.seed,
        scorer.meter.progress,
        labels=setup.space if isinstance(setup.space, LabelSpace) else None,
        scorer=scorer,
        best=chooser.best,
        table=chooser.table,
        spare=rows.spare.examples,
        workers=copies.workers if (copies := copies_of(scorer.backend)) else None,
    )


def _chosen_on(setup: Setup, rows: TrainingRows, choice: Choice) -> frozenset[str]:
    """Give the digests of the labelled rows that had a say."""
    ranked_on = rows.ranking.examples[: max((each.rows for each in choice.ranking), default=0)]
    validated_on = [] if choice.validated_on is None else choice.validated_on.examples
    seen = [*ranked_on, *rows.spare.examples, *validated_on] if choice.prior is None else setup.train.examples
    return frozenset(map(row_digest, seen if setup.splits.labelled else ()))
