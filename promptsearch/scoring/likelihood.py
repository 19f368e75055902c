"""The likelihood of training rows under weighted templates, and the weights that raise it most."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from promptsearch.records import Floats, Ints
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


def best_weights(loss: Loss, members: Ints, size: int, regularisation: float, *, free_scale: bool) -> Floats:
    """Weights for all templates, of which only the members' are above zero.

    Unless their scale is free they sum to 1, and a flat template then earns weight just for softening others.
    """
    weights, equal = np.zeros(size), np.full(len(members), 1 / len(members))
    pull = regularisation * len(members)

    def by_weights(weighed: Floats) -> tuple[float, Floats]:
        weights[members], offsets = weighed, weighed - equal
        value, gradient = loss(weights)
        return value + pull * float(offsets @ offsets), gradient[members] + 2 * pull * offsets

    def by_logits(logits: Floats) -> tuple[float, Floats]:
        value, gradient = by_weights(shares := softmax(logits))
        return value, shares * (gradient - shares @ gradient)

    solve = partial(minimize, jac=True, method="L-BFGS-B", options={"maxiter": 200})
    if free_scale:
        fitted = solve(by_weights, equal, bounds=[(0, None)] * len(members)).x
        weights[members] = fitted if fitted.any() else equal  # All are zero if none beats chance.
    else:
        weights[members] = softmax(solve(by_logits, np.zeros(len(members))).x)
    return weights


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
    only_right = np.where(np.arange(rights.max()) < rights[:, None], 0, -np.inf)

    def loss(weights: Floats) -> tuple[float, Floats]:
        merged = np.einsum("t,tra->ra", weights, scores) + log_counts
        among_right = merged[:, : rights.max()] + only_right
        (log_all, excess), (log_right, of_right) = map(_normalised, (merged, among_right))
        excess[:, : rights.max()] -= of_right
        value = float((log_all - log_right) @ shares)
        return value, np.einsum("ra,tra->t", excess * shares[:, None], scores)

    return loss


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
