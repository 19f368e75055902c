"""An answer prior: a bonus for each answer, whatever the input."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import log_softmax, logsumexp

from promptsearch.records import Floats
from promptsearch.scoring.likelihood import likelihood_loss, stack

# Unseen answers matter to the fit only where they are likely.
_UNSEEN_ANSWERS = 256
# Where the model knows nothing, its scale would fall to zero, and the bonuses are divided by it.
_LEAST_SCALE = 0.05
_PULL = 0.5


def fit_prior(merged: Iterable[Floats], true_answers: Sequence[int], counts: Floats) -> Floats:
    """`merged` has an ensemble's scores for some rows, whose `true_answers` are known. `counts` covers all.

    By Bayes' rule, the bonus trades the model's own taste in answers for the training rows' frequencies.
    Only the strengths of those parts are fitted, so a few dozen rows will do.
    """
    seen = np.flatnonzero(counts)
    known, unseen = [], []
    for scores in merged:
        normalised = log_softmax(scores.astype(float))
        known.append(normalised[seen])
        unseen.append(np.sort(normalised[counts == 0])[-_UNSEEN_ANSWERS:])
    scores = np.hstack([known, unseen])
    right = np.searchsorted(seen, true_answers)
    taste = logsumexp(known, axis=0)
    # A row must not count towards its own answer, or every answer would seem to have been seen.
    others = counts[seen] - (np.arange(len(seen)) == right[:, None])
    features = np.zeros((4, *scores.shape))
    features[0], features[1:, :, : len(seen)] = scores, _features(others, taste)
    loss = likelihood_loss(features, np.arange(len(seen)) == right[:, None])
    scale, *strengths = stack(loss, np.array([1.0, 0, 0, 0]), _PULL, np.array([_LEAST_SCALE, 0, 0, 0]))
    prior = np.zeros(len(counts), np.float32)
    prior[seen] = strengths @ _features(counts[seen], taste) / scale
    return prior


def _features(counts: Floats, taste: Floats) -> Floats:
    """Whether an answer was seen, how often, and how much less the model likes it than the others."""
    seen = counts > 0
    return np.stack([seen, np.log(np.maximum(counts, 1)), seen * (taste.mean() - taste)])
