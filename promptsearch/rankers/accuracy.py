"""Ranking on labelled rows: by accuracy, or by the task's own metric."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from promptsearch.declarations import Declarations, Settings
from promptsearch.rankers.overtime import contenders, row_values
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.likelihood import BALANCE, best_weights, log_linear_loss, row_shares
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

# An early stage has about as many rows as templates.
_REGULARISATION = 1.0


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
            return finalists == 1 and not contenders(row_values(table, best_first, rows), best_first[0])

        finalists = max(finalists, self.finalists or 0)
        team = partial(team_weights, table) if self.teamwork else None
        return race(table, templates, judge, budget, finalists, team, is_decided=is_decided)


def team_weights(table: ScoreTable, entrants: Sequence[Template], rows: int) -> Floats:
    """Give each template's weight in an ensemble of them all."""
    loss = log_linear_loss(table, entrants, row_shares(table, rows, BALANCE))
    # Rounding lets accuracy decide between equal weights.
    return best_weights(
        loss, np.arange(len(entrants)), len(entrants), _REGULARISATION, free_scale=True
    ).round(3)
