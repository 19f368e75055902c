"""Ranking by the task's metric, less a penalty for poor calibration or for bias."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

from promptsearch.declarations import Declarations, Penalty, Settings
from promptsearch.rankers.accuracy import team_weights
from promptsearch.rankers.base import PROMPTS_ALONE
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Ranked
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.flaws import bias_gap, calibration_error, fitted_confidence
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


@dataclass(frozen=True)
class Calibrated(Settings):
    """Use it when confidences will be acted on. The result gets a temperature, fitted on training rows.

    A template scores its metric less `weight` times the ECE that such a temperature leaves. `teamwork` is as
    for `Accuracy`.
    """

    weight: Penalty = 1.0
    _: KW_ONLY
    teamwork: bool | None = None

    flaw, fits_temperature = "calibration_error", True
    # A refit would leave no unused rows for the temperature.
    defaults: ClassVar[dict[str, Any]] = PROMPTS_ALONE

    def for_search(self, seed: int, ensembler: Declarations) -> Self:
        return replace(self, teamwork=ensembler.fits_weights) if self.teamwork is None else self

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            table.outcomes(entrants, rows)  # In shared batches.
            return [(self._score(table.of(table.first(rows)), System.of(one)),) for one in entrants]

        team = partial(team_weights, table) if self.teamwork else None
        return race(table, templates, judge, budget, finalists, team)

    def _score(self, table: ScoreTable, system: System) -> float:
        table.confidence = fitted_confidence(table, system)
        [answers] = table.answers_of([system])
        return _less(answers, self.weight * calibration_error(table.examples, answers))


@dataclass(frozen=True)
class Fair(Settings):
    """Use it on rows that follow or oppose a stereotype.

    A template scores its metric less `weight` times the bias gap.
    """

    weight: Penalty = 1.0

    flaw, levers = "bias_gap", ("fairness",)
    # A second member or a head could bring back the gap.
    defaults: ClassVar[dict[str, Any]] = PROMPTS_ALONE | {"ensemble": {"name": "top-k", "top_k": 1}}

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            table.outcomes(entrants, rows)  # In shared batches.
            return [(self.merit(table, Ensemble({template: 1.0}), rows),) for template in entrants]

        return race(table, templates, judge, budget, finalists)

    def merit(self, table: ScoreTable, ensemble: Ensemble, rows: int | None = None) -> float:
        answers = table.answers(ensemble, rows)
        return _less(answers, self.weight * bias_gap(table.examples, answers))


def _less(answers: Answers, penalty: float) -> float:
    """The metric stays in the score, since a prompt that guesses can be both fair and well calibrated."""
    # Rounding keeps the noise of batching from deciding between equal templates.
    return round(answers.ratio.value - penalty, 4)
