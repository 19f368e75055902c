"""One decision for each label, from the prompts' scores and from any labelled rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from promptsearch.ensemblers.refit import whitening
from promptsearch.records import Bools, Floats
from promptsearch.scoring.likelihood import stack

# A label is given where its score is so many standard deviations above those of the texts that lack it.
_DEVIATIONS = 2
_FEWEST_ROWS = 5
# The log-odds of one standard deviation, of one unit of the head, and of the threshold itself.
_USUAL_WEIGHTS, _LEAST_WEIGHTS, _PULL = np.array([2.0, 4.0, 0.0]), np.array([0.05, 0, -np.inf]), 0.1
_RIDGE, _INTERCEPT = 0.5, 0.5
_LEAST_F1 = 0.1


@dataclass(frozen=True)
class Thresholds:
    """A label's log-odds are `weight` times the prompts' score, plus any head's, plus its offset."""

    weight: float
    head: Floats | None
    offsets: Floats
    log_odds: Floats
    """Of the training rows. A labelled one is scored by a head that was fitted without it."""
    without_labels: Floats
    """The same from the prompts alone."""


def fit_thresholds(prompts: Floats, vectors: Floats | None, truths: Bools) -> Thresholds:
    """Fit them to scores and `truths` by row and label. The labelled rows come first."""
    thresholds, spread = _above_the_rest(prompts)
    margins, known = (prompts - thresholds) / spread, len(truths)
    weight, alone = _USUAL_WEIGHTS[0], _USUAL_WEIGHTS[0] * margins
    if truths.any():
        head, corrections = _corrections(vectors, len(prompts), truths - expit(alone[:known]))
        parts = np.stack([margins, corrections, np.ones_like(margins)])
        weight, of_the_head, offset = _stacked(parts[:, :known], truths)
        unshifted = weight * margins + of_the_head * corrections + offset
        # F1 is highest where a label is given from a probability of half that F1 (Lipton et al. 2014).
        offset -= logit(max(_best_f1(unshifted[:known], truths), _LEAST_F1) / 2)
    elif vectors is not None:
        # The prompts' decisions stand in for labels, so that like texts are decided alike.
        decided = np.concatenate([truths, alone[known:] > 0])
        head, corrections = _corrections(vectors, len(prompts), decided - expit(alone))
        _, of_the_head, offset = _USUAL_WEIGHTS
    else:
        return Thresholds(weight / spread, None, -weight * thresholds / spread, alone, alone)
    log_odds = weight * margins + of_the_head * corrections + offset
    offsets = offset - weight * thresholds / spread + of_the_head * head[:, -1]
    scaled = None if vectors is None else of_the_head * head[:, :-1]
    return Thresholds(weight / spread, scaled, offsets, log_odds, alone)


def _above_the_rest(scores: Floats) -> tuple[Floats, float]:
    """Give each label's threshold, and the scores' usual spread.

    The texts that have another label on top stand for those that lack this one, so a label may be common.
    """
    rest = scores < scores.max(axis=1, keepdims=True)
    pooled = scores[rest] if rest.any() else scores.ravel()
    of_each = [
        own[lacks] if lacks.sum() >= _FEWEST_ROWS else pooled
        for own, lacks in zip(scores.T, rest.T, strict=True)
    ]
    means, deviations = np.array([(own.mean(), own.std()) for own in of_each], float).T
    return means + _DEVIATIONS * deviations, max(float(deviations.mean()), 1e-3)


def _corrections(vectors: Floats | None, rows: int, errors: Floats) -> tuple[Floats, Floats]:
    """Give the weights and biases of a ridge regression on the prompts' errors, and the rows' scores."""
    mean: Floats = np.zeros(0)
    axes: Floats = np.zeros((0, 0))
    features: Floats = np.zeros((rows, 0))
    if vectors is not None:
        mean, axes = whitening(vectors)
        features = (vectors - mean) @ axes.T
        length = np.sqrt((features**2).sum(axis=1).mean()) + 1e-12
        axes, features = axes / length, features / length
    features = np.column_stack([features, np.full(rows, _INTERCEPT)])
    labelled = features[: len(errors)]
    solved = np.linalg.solve(labelled.T @ labelled + _RIDGE * np.eye(features.shape[1]), labelled.T)
    coefficients, leverage = solved @ errors, np.einsum("rf,fr->r", labelled, solved)[:, None]
    scores = features @ coefficients
    scores[: len(errors)] = (scores[: len(errors)] - leverage * errors) / (1 - leverage)
    weights = coefficients[:-1].T @ axes
    return np.column_stack([weights, _INTERCEPT * coefficients[-1] - weights @ mean]), scores


def _stacked(parts: Floats, truths: Bools) -> Floats:
    """Give the weights, shared by all labels, under which the labelled rows are likeliest."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds = np.einsum("p,prl->rl", weights, parts)
        value = float((np.logaddexp(0, log_odds) - truths * log_odds).sum())
        return value, np.einsum("rl,prl->p", expit(log_odds) - truths, parts)

    return stack(loss, _USUAL_WEIGHTS, _PULL, _LEAST_WEIGHTS)


def _best_f1(scores: Floats, truths: Bools) -> float:
    found = truths.ravel()[np.argsort(-scores.ravel())].cumsum()
    return float((2 * found / (np.arange(1, len(found) + 1) + truths.sum())).max())
