"""What a search has found before its test: the candidates, the choice among them, and the predictor."""

from dataclasses import dataclass
from typing import Any

from promptsearch.data.sampling import row_digest
from promptsearch.evaluation.assessment import Assessment
from promptsearch.evaluation.row_counts import count_rows
from promptsearch.optimize.members import Role, roles
from promptsearch.optimize.pool import Pool
from promptsearch.optimize.selection import Selection
from promptsearch.optimize.setup import Setup
from promptsearch.optimize.validation import Choice, TrainingRows
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.record import Prompt, RowCounts
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


@dataclass(frozen=True)
class Found:
    pool: Pool
    choice: Choice
    predictor: Predictor
    table: ScoreTable
    train_rows: RowCounts
    roles: dict[Template, Role]

    @classmethod
    def of(cls, selection: Selection, pool: Pool, choice: Choice) -> "Found":
        setup, scorer = selection.setup, selection.scorer
        predictor = Predictor(
            scorer.backend,
            choice.ensemble,
            setup.space,
            setup.baseline,
            _chosen_on(setup, selection.rows, choice),
            setup.recipe.calibrate or "none",
            choice.biases,
            scorer.shown,
            choice.prior,
            named_columns=setup.named_columns,
        )
        tables = [selection.table, *([] if choice.validated_on is None else [choice.validated_on])]
        counts = count_rows(setup.train, tables, "training")
        return cls(pool, choice, predictor, selection.table, counts, roles(choice, setup.baseline))

    def parts(self, assessment: Assessment) -> dict[str, Any]:
        """Give the fields of the result that tell how it was chosen."""
        ranked = {entry.template: entry for entry in self.choice.ranking}
        prompts = [
            Prompt(
                template=str(template),
                source=self.pool.source(template),
                role=self.roles.get(template),
                score=raced.score if (raced := ranked.get(template)) else None,
                rows=raced.rows if raced else 0,
                weight=self.choice.ensemble.weights.get(template, 0.0),
                test_accuracy=assessment.score_of(template),
                round=self.pool.rounds.get(template, 1),
                race=[*raced.earlier, (raced.rows, raced.score)] if raced else [],
            )
            for template in dict.fromkeys([*ranked, *self.pool.sources, *self.choice.ensemble.templates])
        ]
        return {
            "predictor": self.predictor,
            "prompts": prompts,
            "train_rows": self.train_rows,
            "validation": self.choice.validation,
            "prior": self.choice.prior_trial,
            "soft_prompt": self.choice.soft_prompt,
            "generation": self.pool.counts,
            "ranking": self.table.counts or None,
        }


def _chosen_on(setup: Setup, rows: TrainingRows, choice: Choice) -> frozenset[str]:
    """Give the digests of the labelled rows that had a say."""
    ranked_on = rows.ranking.examples[: max((entry.rows for entry in choice.ranking), default=0)]
    validated_on = [] if choice.validated_on is None else choice.validated_on.examples
    seen = (
        [*ranked_on, *rows.spare.examples, *validated_on]
        if choice.prior is None and not choice.soft_prompt
        else setup.train.examples
    )
    return frozenset(map(row_digest, seen if setup.splits.labelled else ()))
