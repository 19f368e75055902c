"""The likelihood of training rows under weighted templates, and the weights that raise it most."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from promptsearch.records import Floats, Ints
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

Loss = Callable[[Floats], tuple[float, Floats]]
"""From weights to the negative log-likelihood of all rows, and its gradient."""

_LEADING_ANSWERS = 768
_SAMPLED_ANSWERS = 256


def best_weights(loss: Loss, members: Ints, size: int, regularisation: float) -> Floats:
    """Weights for all templates, of which only the members' are above zero."""
    weights, pull = np.zeros(size), regularisation * len(members)

    def by_logits(logits: Floats) -> tuple[float, Floats]:
        own = weights[members] = softmax(logits)
        value, gradient = loss(weights)
        offsets = own - 1 / len(members)
        gradient = gradient[members] + 2 * pull * offsets
        return value + pull * float(offsets @ offsets), own * (gradient - own @ gradient)

    start = np.zeros(len(members))
    weights[members] = softmax(
        minimize(by_logits, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
    )
    return weights


def linear_loss(table: ScoreTable, templates: Sequence[Template], rows: int) -> Loss:
    log_probabilities = table.outcomes(templates, rows).log_probabilities
    # Scaling a row's probabilities shifts the loss by a constant, and keeps them from underflowing.
    probabilities = np.exp(log_probabilities - log_probabilities.max(axis=0)) + 1e-30

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = weights @ probabilities
        return -float(np.log(mixed).sum()), -(probabilities / mixed).sum(axis=1)

    return loss


def log_linear_loss(table: ScoreTable, templates: Sequence[Template], rows: int) -> Loss:
    shortlists = [
        _shortlist(log_softmax(scores, axis=1), right)
        for scores, right in zip(table.scores(templates, rows), table.right, strict=False)
    ]
    width = max(len(log_counts) for _, log_counts, _ in shortlists)
    scores, log_counts = np.zeros((len(templates), rows, width), np.float32), np.full((rows, width), -np.inf)
    for row, (own, counts, _) in enumerate(shortlists):
        scores[:, row, : len(counts)], log_counts[row, : len(counts)] = own, counts
    rights = np.array([right for _, _, right in shortlists])
    only_right = np.where(np.arange(rights.max()) < rights[:, None], 0, -np.inf)

    def loss(weights: Floats) -> tuple[float, Floats]:
        merged = np.einsum("t,tra->ra", weights, scores) + log_counts
        among_right = merged[:, : rights.max()] + only_right
        log_all, log_right = (logsumexp(each, axis=1, keepdims=True) for each in (merged, among_right))
        excess = np.exp(merged - log_all)
        excess[:, : rights.max()] -= np.exp(among_right - log_right)
        return float((log_all - log_right).sum()), np.einsum("ra,tra->t", excess, scores)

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
