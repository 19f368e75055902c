"""Weights fitted by maximum likelihood (LPAQA: Jiang, Xu, Araki and Neubig 2020), shrunk and pruned."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from promptsearch.choices import Combine
from promptsearch.declarations import Penalty, Settings
from promptsearch.records import Floats, Ints, Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.likelihood import (
    BALANCE,
    Loss,
    best_weights,
    linear_loss,
    log_linear_loss,
    row_shares,
)
from promptsearch.scoring.table import ScoreTable
from promptsearch.usage import used

# Every member costs a query per prediction, which so small a share of the top weight cannot repay.
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True)
class Learned(Settings):
    """The default. It weighs the `top_k` best templates, and keeps those that earn their query.

    `regularisation` pulls the weights towards equal ones, which matters with few rows. A member is
    dropped if the training log-likelihood then falls by less than `sparsity`. A row counts for its answer's
    frequency to the power of minus `balance`, so that the weights follow the commonest answers less.
    With `caution`, the baseline keeps some weight, and more unless that costs so many standard errors.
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
        used("combine")
        loss = (log_linear_loss if self.combine == "log-linear" else linear_loss)(table, templates, shares)
        weights = self._minimise(loss, np.arange(len(templates)), len(templates))
        while self.sparsity and len(members := np.flatnonzero(weights)) > 1:
            fewer = self._minimise(loss, np.delete(members, weights[members].argmin()), len(templates))
            if loss(fewer)[0] > loss(weights)[0] + self.sparsity:
                break
            weights = fewer
        weighed = zip(templates, (weights / weights.sum()).tolist(), strict=True)
        return Ensemble({template: weight for template, weight in weighed if weight}, self.combine)

    def _minimise(self, loss: Loss, members: Ints, size: int) -> Floats:
        free_scale = self.free_scale and self.combine == "log-linear"
        weights = best_weights(loss, members, size, self.regularisation, free_scale=free_scale)
        total = weights.sum()
        weights[weights < _NEGLIGIBLE_SHARE * weights.max()] = 0
        rescaled: Floats = weights * total / weights.sum()
        return rescaled
