"""Weights fitted by maximum likelihood (LPAQA: Jiang, Xu, Araki and Neubig 2020), shrunk and pruned."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from promptsearch.choices import Combine
from promptsearch.declarations import Penalty, Settings
from promptsearch.records import Bools, Floats, Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.likelihood import (
    BALANCE,
    Loss,
    linear_loss,
    log_linear_loss,
    row_shares,
    stack,
)
from promptsearch.scoring.table import ScoreTable

# Every member costs a query per prediction, which so small a share of the top weight cannot repay.
_NEGLIGIBLE_SHARE = 0.01
_PULL_OF_CAUTION = 30


@dataclass(frozen=True)
class Learned(Settings):
    """The default. It weighs the `top_k` best templates, and keeps those that earn their query.

    `regularisation` pulls the weights towards equal ones, which matters with few rows. A member is
    dropped if the training log-likelihood then falls by less than `sparsity`. A row counts for its answer's
    frequency to the power of minus `balance`, so that the weights follow the commonest answers less.
    `caution` pulls them towards the baseline alone, which matters where other rows are unlike these.
    Zero turns each off. With `free_scale`, log-linear weights need sum to 1 only after the fit.
    """

    top_k: PositiveInt = 8
    _: KW_ONLY
    combine: Combine = "log-linear"
    regularisation: Penalty = 0.5
    sparsity: Penalty = 0.5
    balance: Annotated[float, Field(ge=0, le=1)] = BALANCE
    free_scale: bool = True
    caution: Penalty = 1.0

    fits_weights = True

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        templates = [ranked.template for ranked in finalists]
        shares = row_shares(table, min(ranked.rows for ranked in finalists), self.balance)
        loss = (log_linear_loss if self.combine == "log-linear" else linear_loss)(table, templates, shares)
        is_baseline = np.array([template == table.baseline for template in templates]) & (self.caution > 0)
        weights = self._minimise(loss, np.ones(len(templates), bool), is_baseline)
        while self.sparsity and (weights > 0).sum() > 1:
            lightest = np.where((weights > 0) & ~is_baseline, weights, np.inf).argmin()
            fewer = self._minimise(loss, (weights > 0) & (np.arange(len(weights)) != lightest), is_baseline)
            if loss(fewer)[0] > loss(weights)[0] + self.sparsity:
                break
            weights = fewer
        weighed = zip(templates, (weights / weights.sum()).tolist(), strict=True)
        return Ensemble({template: weight for template, weight in weighed if weight}, self.combine)

    def _minimise(self, loss: Loss, kept: Bools, is_baseline: Bools) -> Floats:
        """Give a weight for each template, of which only those `kept` are above zero."""
        weights = np.zeros(len(kept))

        def of_those_kept(own: Floats) -> tuple[float, Floats]:
            weights[kept] = own
            value, gradient = loss(weights)
            return value, gradient[kept]

        # The pulls towards equal weights and towards the baseline make one pull, to a point between.
        start, pull = np.full(kept.sum(), 1 / kept.sum()), self.regularisation * kept.sum()
        if is_baseline[kept].any():
            leaning = self.caution * _PULL_OF_CAUTION
            start, pull = (pull * start + leaning * is_baseline[kept]) / (pull + leaning), pull + leaning
        is_free = self.free_scale and self.combine == "log-linear"
        weights[kept] = stack(of_those_kept, start, pull, sum_to_one=not is_free)
        total = weights.sum()
        weights[weights < _NEGLIGIBLE_SHARE * weights.max()] = 0
        rescaled: Floats = weights * total / weights.sum()
        return rescaled
