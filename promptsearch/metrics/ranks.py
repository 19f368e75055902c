"""Metrics of where the right answer stands among all answers."""

from collections.abc import Sequence

import numpy as np

from promptsearch.records import Bools, Floats, Ints

NO_RANK = 10**9
"""Of a row without an answer, which is wrong at every k."""


def best_rank(scores: Floats, right: Sequence[int]) -> int:
    """The place, from 1, of the best right answer. Of equal scores, the one listed first wins."""
    best = min(right, key=lambda answer: (-scores[answer], answer))
    return 1 + int(
        np.count_nonzero(scores[:best] >= scores[best]) + np.count_nonzero(scores[best:] > scores[best])
    )


def top_places(scores: Floats, count: int) -> Ints:
    """The places of the best scores, in the order of `best_rank`."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = np.flatnonzero(scores >= least)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def precision_at(ranks: Ints, k: int) -> float:
    """LAMA's P@k: the share of rows with a right answer among the top k."""
    return float(np.mean(ranks <= k))


def mean_reciprocal_rank(ranks: Ints) -> float:
    return float(np.mean(1 / ranks))


def macro_accuracy(correct: Bools, answers: Sequence[int]) -> float:
    """The mean, over distinct answers, of the accuracy on the rows that have that answer."""
    _, groups = np.unique(answers, return_inverse=True)
    return float(np.mean(np.bincount(groups, weights=correct) / np.bincount(groups)))
