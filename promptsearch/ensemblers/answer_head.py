"""A head for facts: a bonus for each common answer, which depends on the vector at the slot."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp

from promptsearch.records import Floats

# With fewer, an answer's weights only memorise its rows, and it then draws those of every unseen answer.
FEWEST_ROWS_OF_AN_ANSWER = 3
_PENALTY = 0.25


def fit_answer_head(vectors: Floats, scores: Iterable[Floats], true_answers: Sequence[int]) -> Floats | None:
    """Fit a multinomial regression on top of a template's own `scores`, or give None if no answer is common.

    The result has a line for each common answer: its weights, its bias, and its place in the list of answers.
    """
    common = np.flatnonzero(np.bincount(true_answers) >= FEWEST_ROWS_OF_AN_ANSWER)
    if not len(common):
        return None
    # The other answers keep their scores, so to the fit they are one last class.
    offsets = np.array([[*row[common], logsumexp([*np.delete(row, common), -1e9])] for row in scores])
    targets = np.column_stack([np.equal.outer(true_answers, common), ~np.isin(true_answers, common)])
    mean = vectors.mean(axis=0, dtype=float)
    scale = np.sqrt(((vectors - mean) ** 2).sum(axis=1).mean()) + 1e-12
    features = np.column_stack([(vectors - mean) / scale, np.ones(len(vectors))])

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(len(common), -1)
        logprobs = log_softmax(offsets + np.pad(features @ weights.T, [(0, 0), (0, 1)]), axis=1)
        gradient = (np.exp(logprobs) - targets)[:, :-1].T @ features + 2 * _PENALTY * weights
        return float(_PENALTY * flat @ flat - logprobs[targets].sum()), gradient.ravel()

    start = np.zeros(len(common) * features.shape[1])
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x
    weights, biases = np.hsplit(fitted.reshape(len(common), -1), [-1])
    return np.column_stack([weights / scale, biases[:, 0] - weights @ mean / scale, common]).astype(
        np.float32
    )
