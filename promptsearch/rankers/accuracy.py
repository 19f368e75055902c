"""Ranking on labelled rows: by accuracy, or by the task's own metric."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from promptsearch.declarations import Declarations, Settings
from promptsearch.metrics.paired import is_ahead
from promptsearch.metrics.ratios import Ratio
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.likelihood import BALANCE, log_linear_loss, row_shares, stack
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

# An early stage has about as many rows as templates.
_REGULARISATION = 1.0
# A rival is beaten unless it may be so far ahead of the leader, within so many standard errors.
_LEAD_THAT_MATTERS, _STANDARD_ERRORS = 0.02, 1.5


@dataclass(frozen=True)
class Accuracy(Settings):
    """Use it when training rows have answers. Ties go to the higher mean log-probability of those.

    With `teamwork`, templates stay in the race by their weight in an ensemble of all that are running, and
    accuracy orders only the finalists. By default that is on for a learned ensemble. `finalists` keeps at
    least so many to the end, so that smaller ensembles all come from one race.
    """

    _: KW_ONLY
    teamwork: bool | None = None
    finalists: int | None = None

    by_score = True

    def for_search(self, seed: int, ensembler: Declarations) -> Self:
        return replace(self, teamwork=ensembler.fits_weights) if self.teamwork is None else self

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            outcomes = table.outcomes(entrants, rows)
            # Rounding keeps the noise of batching from deciding between equal templates.
            tie_breaks = outcomes.log_probabilities.mean(axis=1).round(4)
            return list(zip(outcomes.scores.tolist(), tie_breaks.tolist(), strict=True))

        def is_decided(best_first: Sequence[Template], rows: int) -> bool:
            if finalists > 1:
                return False
            outcomes = table.outcomes(best_first, rows)
            leader, *rivals = map(Ratio, outcomes.gained, outcomes.possible)
            return all(is_ahead(leader, rival, _STANDARD_ERRORS, -_LEAD_THAT_MATTERS) for rival in rivals)

        finalists = max(finalists, self.finalists or 0)
        team = partial(team_weights, table) if self.teamwork else None
        return race(table, templates, judge, budget, finalists, team, is_decided=is_decided)


def team_weights(table: ScoreTable, entrants: Sequence[Template], rows: int) -> Floats:
    """Give each template's weight in an ensemble of them all."""
    loss = log_linear_loss(table, entrants, row_shares(table, rows, BALANCE))
    # Rounding lets accuracy decide between equal weights.
    return stack(loss, np.full(len(entrants), 1 / len(entrants)), _REGULARISATION * len(entrants)).round(3)
