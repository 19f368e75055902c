"""The likelihood of training rows under weighted templates, and the weights that raise it most."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize
from scipy.special import log_softmax

from promptsearch.records import Bools, Floats
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

Loss = Callable[[Floats], tuple[float, Floats]]
"""From weights to the negative log-likelihood of all rows, and its gradient."""

BALANCE = 0.5
_LEADING_ANSWERS = 768
_SAMPLED_ANSWERS = 256


def row_shares(table: ScoreTable, rows: int, balance: float) -> Floats:
    """What each of the first rows counts for: less, the commoner its answer is in the table."""
    truths = [right[0] for right in table.right]
    counts = Counter(truths)
    shares = np.array([counts[answer] for answer in truths[:rows]], float) ** -balance
    scaled: Floats = shares / shares.mean()
    return scaled


def stack(
    loss: Loss, start: Floats, pull: float, least: Floats | float = 0, *, sum_to_one: bool = False
) -> Floats:
    """Give the weights that minimise loss(w) + pull * |w - start|^2, and are at `least` so large.

    This one fit weighs an ensemble's members, a refit's parts and a prior's terms. If the weights must
    `sum_to_one`, a flat template earns weight just for softening the others.
    """

    def pulled(weights: Floats) -> tuple[float, Floats]:
        value, gradient = loss(weights)
        away = weights - start
        return value + pull * float(away @ away), gradient + 2 * pull * away

    total = [LinearConstraint(np.ones(len(start)), 1, 1)] if sum_to_one else []
    method = "SLSQP" if sum_to_one else "L-BFGS-B"
    weights: Floats = minimize(
        pulled,
        start,
        jac=True,
        method=method,
        bounds=Bounds(least),
        constraints=total,
        options={"maxiter": 200},
    ).x
    return weights if weights.any() else start  # All are zero if none beats chance.


def likelihood_loss(
    scores: Floats, right: Bools, offsets: Floats | float = 0, shares: Floats | None = None
) -> Loss:
    """Give the loss of a weighted sum of `scores`, which are by part, row and answer, plus `offsets`.

    `right` marks each row's right answers, and `shares` tells what each row counts for.
    """
    counts, only_right = np.ones(len(right)) if shares is None else shares, np.where(right, 0, -np.inf)

    def loss(weights: Floats) -> tuple[float, Floats]:
        merged = np.einsum("p,pra->ra", weights, scores) + offsets
        (log_all, excess), (log_right, of_right) = map(
            _normalised, (merged, merged[:, : right.shape[1]] + only_right)
        )
        excess[:, : right.shape[1]] -= of_right
        return float((log_all - log_right) @ counts), np.einsum("ra,pra->p", excess * counts[:, None], scores)

    return loss


def linear_loss(table: ScoreTable, templates: Sequence[Template], shares: Floats) -> Loss:
    """Over as many rows as have a share."""
    log_probabilities = table.outcomes(templates, len(shares)).log_probabilities
    # Scaling a row's probabilities shifts the loss by a constant, and keeps them from underflowing.
    probabilities = np.exp(log_probabilities - log_probabilities.max(axis=0)) + 1e-30

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = weights @ probabilities
        return -float(np.log(mixed) @ shares), -(probabilities / mixed) @ shares

    return loss


def log_linear_loss(table: ScoreTable, templates: Sequence[Template], shares: Floats) -> Loss:
    rows = len(shares)
    shortlists = [
        _shortlist(log_softmax(scores, axis=1), right)
        for scores, right in zip(table.scores(templates, rows), table.right, strict=False)
    ]
    width = max(len(log_counts) for _, log_counts, _ in shortlists)
    scores, log_counts = np.zeros((len(templates), rows, width), np.float32), np.full((rows, width), -np.inf)
    for row, (shortlist, counts, _) in enumerate(shortlists):
        scores[:, row, : len(counts)], log_counts[row, : len(counts)] = shortlist, counts
    rights = np.array([right for _, _, right in shortlists])
    return likelihood_loss(scores, np.arange(rights.max()) < rights[:, None], log_counts, shares)


def _normalised(scores: Floats) -> tuple[Floats, Floats]:
    """Give each line's log-sum-exp and softmax, from one exponential."""
    tops = scores.max(axis=1)
    weights = np.exp(scores - tops[:, None])
    totals = weights.sum(axis=1)
    return tops + np.log(totals), weights / totals[:, None]


def _shortlist(scores: Floats, right: tuple[int, ...]) -> tuple[Floats, Floats, int]:
    """One row's scores for its right answers, its leading ones, and an even sample of the rest.

    All answers of all rows would take gigabytes. Each sampled answer stands for several, so the
    log of that count is returned with it, and the sum over answers stays close to the full one.
    """
    wrong = np.delete(np.arange(scores.shape[1]), right)
    if len(wrong) > _LEADING_ANSWERS:
        best = scores.max(axis=0)[wrong]
        last = np.partition(best, -_LEADING_ANSWERS)[-_LEADING_ANSWERS]
        wrong = np.concatenate([wrong[best > last], wrong[best == last], wrong[best < last]])
    rest = wrong[_LEADING_ANSWERS:]
    step = max(1, len(rest) // _SAMPLED_ANSWERS)
    sampled = rest[step // 2 :: step]
    columns = np.concatenate([right, wrong[:_LEADING_ANSWERS], sampled])
    log_counts = np.zeros(len(columns), np.float32)
    if len(sampled):
        log_counts[-len(sampled) :] = np.log(len(rest) / len(sampled))
    return scores[:, columns], log_counts, len(right)
