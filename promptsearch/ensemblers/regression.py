"""A logistic regression on the embeddings of labelled rows, in which each label's name is one more row."""

import warnings
from typing import NamedTuple

import numpy as np

from promptsearch.records import Floats, Ints

_FOLDS = 5
# scikit-learn's C, for centred vectors whose mean square length is 1.
_INVERSE_PENALTY = 10


class Regression(NamedTuple):
    head: Floats
    """Each label's weights and bias."""
    scores: Floats
    """Of all rows. A labelled one is scored by a fit without it."""


def fit_regression(vectors: Floats, truths: Ints, names: Floats) -> Regression:
    """Fit it to the first `vectors`, which have `truths`. The `names` give each label a row in each fold."""
    labelled = vectors[: len(truths)]
    head = _fitted(labelled, truths, names)
    scores = vectors @ head[:, :-1].T + head[:, -1]
    # Each label's rows are dealt out in turn, so that no fold has them all.
    folds = np.argsort(np.argsort(truths, kind="stable")) % _FOLDS
    for fold in np.unique(folds):
        without = _fitted(labelled[folds != fold], truths[folds != fold], names)
        scores[np.flatnonzero(folds == fold)] = labelled[folds == fold] @ without[:, :-1].T + without[:, -1]
    return Regression(head, scores)


def _fitted(vectors: Floats, truths: Ints, names: Floats) -> Floats:
    from sklearn.exceptions import ConvergenceWarning  # The import takes most of a second.
    from sklearn.linear_model import LogisticRegression

    rows = np.concatenate([vectors, names])
    mean = rows.mean(axis=0)
    length = np.sqrt(((rows - mean) ** 2).sum(axis=1).mean()) + 1e-12
    # It has no intercept, since the refit estimates the labels' shares.
    model = LogisticRegression(C=_INVERSE_PENALTY, fit_intercept=False)
    with warnings.catch_warnings():  # A fit that stops early is merely shrunk a little more.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit((rows - mean) / length, np.append(truths, np.arange(len(names))))
    # For two labels it gives only the difference.
    weights = (model.coef_ if len(names) > 2 else np.outer([-0.5, 0.5], model.coef_)) / length
    return np.column_stack([weights, -weights @ mean])
