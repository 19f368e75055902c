"""Weights fitted by maximum likelihood (LPAQA: Jiang, Xu, Araki and Neubig 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from promptsearch.ensemblers.base import check_settings
from promptsearch.records import Combine, Floats, Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

Loss = Callable[[Floats], tuple[float, Floats]]
"""From weights to the mean negative log-likelihood and its gradient."""

_LEADING_ANSWERS = 768
_SAMPLED_ANSWERS = 256
# Every member costs a query per prediction, which so small a share of the top weight cannot repay.
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True)
class Learned:
    """The default. It weighs the `top_k` best templates, and drops those whose weight is negligible."""

    top_k: int = 8
    _: KW_ONLY
    combine: Combine = "log-linear"

    def __post_init__(self) -> None:
        check_settings(self.top_k, self.combine)

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        templates = [ranked.template for ranked in finalists]
        rows = min(ranked.rows for ranked in finalists)
        build_loss = _log_linear_loss if self.combine == "log-linear" else _linear_loss
        weights = _minimise(build_loss(table, templates, rows), len(templates))
        weights[weights < _NEGLIGIBLE_SHARE * weights.max()] = 0
        shares = (weights / weights.sum()).tolist()
        return Ensemble(
            {each: share for each, share in zip(templates, shares, strict=True) if share}, self.combine
        )


def _minimise(loss: Loss, size: int) -> Floats:
    def by_logits(logits: Floats) -> tuple[float, Floats]:
        weights = softmax(logits)
        value, gradient = loss(weights)
        return value, weights * (gradient - weights @ gradient)

    fitted = minimize(by_logits, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": 200})
    weights: Floats = softmax(fitted.x)
    return weights


def _linear_loss(table: ScoreTable, templates: Sequence[Template], rows: int) -> Loss:
    log_probabilities = table.outcomes(templates, rows).log_probabilities
    # Scaling a row's probabilities shifts the loss by a constant, and keeps them from underflowing.
    probabilities = np.exp(log_probabilities - log_probabilities.max(axis=0)) + 1e-30

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = weights @ probabilities
        return -float(np.log(mixed).mean()), -(probabilities / mixed).mean(axis=1)

    return loss


def _log_linear_loss(table: ScoreTable, templates: Sequence[Template], rows: int) -> Loss:
    shortlists = [
        _shortlist(log_softmax(scores, axis=1), right)
        for scores, right in zip(table.scores(templates, rows), table.right, strict=False)
    ]

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(templates))
        for scores, log_counts, right in shortlists:
            merged = weights @ scores + log_counts
            log_all, log_right = np.logaddexp.reduce(merged), np.logaddexp.reduce(merged[:right])
            value += log_all - log_right
            gradient += scores @ np.exp(merged - log_all) - scores[:, :right] @ np.exp(
                merged[:right] - log_right
            )
        return value / rows, gradient / rows

    return loss


def _shortlist(scores: Floats, right: tuple[int, ...]) -> tuple[Floats, Floats, int]:
    """One row's scores for its right answers, its leading ones, and an even sample of the rest.

    All answers of all rows would take gigabytes. Each sampled answer stands for several, so the
    log of that count is returned with it, and the sum over answers stays close to the full one.
    """
    likeliest = np.argsort(-logsumexp(scores, axis=0), kind="stable")
    wrong = likeliest[~np.isin(likeliest, right)]
    rest = wrong[_LEADING_ANSWERS:]
    step = max(1, len(rest) // _SAMPLED_ANSWERS)
    sampled = rest[step // 2 :: step]
    columns = np.concatenate([right, wrong[:_LEADING_ANSWERS], sampled])
    log_counts = np.zeros(len(columns), np.float32)
    if len(sampled):
        log_counts[-len(sampled) :] = np.log(len(rest) / len(sampled))
    return scores[:, columns], log_counts, len(right)
