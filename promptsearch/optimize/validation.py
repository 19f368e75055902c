"""Training rows that chose nothing decide whether a result beats the baseline, and whether a prior helps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from promptsearch.declarations import declared
from promptsearch.ensemblers.prior import fit_prior
from promptsearch.errors import warn
from promptsearch.metrics.ranks import mean_reciprocal_rank
from promptsearch.optimize.method import Method
from promptsearch.optimize.rounds import ensembled
from promptsearch.records import Floats, Ranked
from promptsearch.runs.record import Prior, Validation
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import UNLISTED, GradedRows
from promptsearch.template import Template

FEWEST_TRAINING_ROWS = 20
FEWEST_VALIDATION_ROWS = 10
_FEWEST_ROWS_LEFT = 30
_MOST_ROWS_OF_A_LONE_TEMPLATE = 400
_MOST_ROWS_FOR_A_START, _BUDGET_SHARE_FOR_A_START = 100, 0.25


@dataclass(frozen=True)
class TrainingRows:
    ranking: GradedRows
    validation: GradedRows
    spare: GradedRows
    """For demonstrations."""


@dataclass(frozen=True)
class Choice:
    ranking: list[Ranked]
    """Empty where there was no choice to make."""
    ensemble: Ensemble
    biases: dict[Template, Floats]
    budget: int | None
    """The one in force, if none was given."""
    asked: int = 0
    prior: Floats | None = None
    validation: Validation | None = None
    prior_trial: Prior | None = None
    validated_on: ScoreTable | None = None


@dataclass(frozen=True)
class Validator:
    """It may spend all that the scorer has left. `table` holds the rows that ranked the templates."""

    scorer: Scorer
    table: ScoreTable
    rows: TrainingRows
    method: Method

    def validated(self, choice: Choice, baseline: Template) -> Choice:
        """Once they have decided, the validation rows help to fit what they kept."""
        contested = choice.ensemble.templates != [baseline] and not self.method.recipe.without_seed
        if not (contested or self.method.recipe.prior):
            return choice
        price = sum(map(self.table.price, dict.fromkeys([*choice.ensemble.templates, baseline])))
        texts, held = self.scorer.meter.left / (1 if choice.ranking else 2), self.rows.validation
        held = held.part(range(self.table.of(held).affordable(price, texts)))
        if len(held.examples) < FEWEST_VALIDATION_ROWS:
            return self._unvalidated(choice, baseline, contested=contested)
        choice = replace(choice, validated_on=(table := self._calibrated(held, choice)))
        with table.stage("Validating", table.load(len(table)) * price):
            validation = against_baseline(table, choice.ensemble, baseline, self.method.ranker, held_out=True)
        choice = self._contested(choice, validation, baseline) if contested else choice
        fitting = self._fitting_rows(choice)
        if self.method.recipe.prior:
            choice = replace(choice, prior_trial=self._prior_trial(choice, fitting.listed(), held.listed()))
        whole = fitting + held
        if len(members := choice.ensemble.templates) > 1:
            finalists = [
                replace(entry, rows=len(whole.examples))
                for entry in choice.ranking
                if entry.template in members
            ]
            choice = replace(
                choice, ensemble=ensembled(self.method.ensembler, self._calibrated(whole, choice), finalists)
            )
        if choice.prior_trial and choice.prior_trial.kept:
            counted_on = self.rows.ranking + self.rows.validation
            choice = replace(
                choice, prior=prior_for(self._calibrated(whole.listed(), choice), choice.ensemble, counted_on)
            )
        return choice

    def _unvalidated(self, choice: Choice, baseline: Template, *, contested: bool) -> Choice:
        """The result must still beat the baseline on the rows that ranked both."""
        warn("There are too few training rows, or too little budget, to validate the result on other rows.")
        ranked = {entry.template: entry.rows for entry in choice.ranking}
        rows = min(ranked.get(template, 0) for template in [baseline, *choice.ensemble.templates])
        if contested and rows:
            table = self._calibrated(self.rows.ranking.part(range(rows)), choice)
            choice = self._contested(
                choice,
                against_baseline(table, choice.ensemble, baseline, self.method.ranker, held_out=False),
                baseline,
            )
        return replace(choice, prior_trial=Prior(kept=False, rows=0) if self.method.recipe.prior else None)

    def _contested(self, choice: Choice, validation: Validation, baseline: Template) -> Choice:
        ensemble = (
            choice.ensemble if validation.beats_seed else Ensemble({baseline: 1.0}, choice.ensemble.combine)
        )
        return replace(choice, ensemble=ensemble, validation=validation)

    def _fitting_rows(self, choice: Choice) -> GradedRows:
        """The rows that all members were ranked on; with no race, as many as are affordable."""
        members = choice.ensemble.templates
        if ranked := [entry.rows for entry in choice.ranking if entry.template in members]:
            return self.rows.ranking.part(range(min(ranked)))
        price = sum(map(self.table.price, members))
        rows = self.table.affordable(price, self.scorer.meter.left) if self.method.recipe.prior else 0
        return self.rows.ranking.part(range(min(rows, _MOST_ROWS_OF_A_LONE_TEMPLATE)))

    def _prior_trial(self, choice: Choice, fitting: GradedRows, held: GradedRows) -> Prior:
        if min(len(fitting.examples), len(held.examples)) < FEWEST_VALIDATION_ROWS:
            return Prior(kept=False, rows=0)
        prior = prior_for(self._calibrated(fitting, choice), choice.ensemble, self.rows.ranking)
        return try_prior(self._calibrated(held, choice), choice.ensemble, prior)

    def _calibrated(self, rows: GradedRows, choice: Choice) -> ScoreTable:
        return open_table(self.scorer, self.table.space, rows, choice.biases or "none")


def divide(train: GradedRows, share: float, spare: int) -> TrainingRows:
    """The validation rows are spread evenly, so that they get their share of those with listed answers."""
    listed = sum(right != UNLISTED for right in train.right)
    spare = min(spare, listed // 2, max(0, len(train.examples) - FEWEST_TRAINING_ROWS))
    places = range(spare, len(train.examples))
    held = {place for place in places if int((place + 1) * share) > int(place * share)}
    if len(held) < FEWEST_VALIDATION_ROWS or len(places) - len(held) < _FEWEST_ROWS_LEFT:
        held = set()
    kept = (place for place in places if place not in held)
    return TrainingRows(train.part(kept), train.part(sorted(held)), train.part(range(spare)))


def against_baseline(
    table: ScoreTable, ensemble: Ensemble, baseline: Template, ranker: Any = None, *, held_out: bool
) -> Validation:
    """By mean reciprocal rank, which on a few dozen rows is less a matter of luck than accuracy is.

    A task with a metric of its own goes by that, and a ranker with a penalty by its own score.
    """
    rivals, merit = (ensemble, Ensemble({baseline: 1.0})), declared(ranker).flaw and ranker.merit
    if merit or not table.space.task.judged_by_rank:
        score, start = (
            merit(table, ensemble) if merit else table.answers(ensemble).ratio.value for ensemble in rivals
        )
        return Validation(
            rows=len(table), held_out=held_out, accuracy=score, seed_accuracy=start, beats_seed=score > start
        )
    found, plain = table.answers_of(list(map(System, rivals)))
    mrr, seed_mrr = (mean_reciprocal_rank(side.ranks) for side in (found, plain))
    return Validation(
        rows=len(table),
        held_out=held_out,
        accuracy=found.correct.mean(),
        mrr=mrr,
        seed_accuracy=plain.correct.mean(),
        seed_mrr=seed_mrr,
        beats_seed=mrr > seed_mrr,
    )


def prior_for(table: ScoreTable, ensemble: Ensemble, counted: GradedRows) -> Floats:
    """Fitted on the table's rows. The answers of rows that were not scored count too, at no cost."""
    true_answers: Sequence[int] = [right[0] for right in counted.listed().right]
    counts = np.bincount(true_answers, minlength=len(table.space.answers)).astype(float)
    return fit_prior(
        map(ensemble.merge, table.scores(ensemble.templates, len(table))),
        [right[0] for right in table.right],
        counts,
    )


def try_prior(table: ScoreTable, ensemble: Ensemble, prior: Floats) -> Prior:
    """It is supported if it loses no accuracy, and its lead in reciprocal rank exceeds a standard error."""
    helped, plain = table.answers_of([System(ensemble, prior), System(ensemble)])
    leads = 1 / helped.ranks - 1 / plain.ranks
    accuracy, without = helped.correct.mean(), plain.correct.mean()
    # A lead in a single row equals its standard error, so rounding must not decide.
    is_clear = leads.mean() > leads.std(ddof=1) / np.sqrt(len(leads)) + 1e-9
    mrr, mrr_without = (mean_reciprocal_rank(answers.ranks) for answers in (helped, plain))
    return Prior(
        kept=bool(accuracy >= without and is_clear),
        rows=len(table),
        accuracy=accuracy,
        accuracy_without=without,
        mrr=mrr,
        mrr_without=mrr_without,
    )


def best_start(
    scorer: Scorer, space: Space, train: GradedRows, templates: Sequence[Template], share: float, spare: int
) -> Template:
    """Pick a task's baseline on the validation rows, or else the others. Without labels, take the first."""
    rows = divide(train, share, spare)
    table = open_table(scorer, space, rows.validation if rows.validation.examples else rows.ranking)
    price = sum(map(table.price, templates))
    count = min(
        _MOST_ROWS_FOR_A_START, table.affordable(price, _BUDGET_SHARE_FOR_A_START * scorer.meter.left)
    )
    if len(templates) < 2 or not (count and train.right):
        return templates[0]
    with table.stage("Choosing the baseline", count * price):
        return templates[int(table.outcomes(templates, count).scores.argmax())]
