"""Ranking by the task's metric, less a penalty for poor calibration or for bias."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from promptsearch.declarations import Penalty, Settings
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.flaws import FLAWS, Flaw
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


@dataclass(frozen=True)
class Penalising(Settings):
    """The metric stays in the score, since a prompt that guesses can be both fair and well calibrated."""

    weight: Penalty = 1.0
    flaw: ClassVar[Flaw]
    # A second member would bring back the flaw.
    defaults: ClassVar[dict[str, Any]] = {"ensemble": {"name": "top-k", "top_k": 1}}

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            table.outcomes(entrants, rows)  # In shared batches.
            return [(self.merit(table, Ensemble({template: 1.0}), rows),) for template in entrants]

        return race(table, templates, judge, budget, finalists)

    def merit(self, table: ScoreTable, ensemble: Ensemble, rows: int | None = None) -> float:
        answers = table.answers(ensemble, rows)
        # Rounding keeps the noise of batching from deciding between equal templates.
        return round(answers.ratio.value - self.weight * FLAWS[self.flaw](table.examples, answers), 4)


@dataclass(frozen=True)
class Calibrated(Penalising):
    """Use it when confidences will be acted on. A template scores its metric less `weight` times its ECE."""

    flaw = "calibration_error"


@dataclass(frozen=True)
class Fair(Penalising):
    """Use it on rows that follow or oppose a stereotype. The penalty is `weight` times the bias gap."""

    flaw = "bias_gap"
