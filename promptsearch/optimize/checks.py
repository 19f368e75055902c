"""Without labels: signs that a classifier has failed, and the rows whose labels would tell most."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import softmax

from promptsearch.data.sampling import in_turns
from promptsearch.errors import some, warn
from promptsearch.records import Answer, Floats, Ints

ROWS_TO_LABEL = 48
_FEWEST_ROWS, _ROWS_PER_LABEL = 30, 10
_COLLAPSED, _LEAST_KAPPA, _LEAST_CERTAINTY = 0.9, 0.2, 0.15
_REMEDY = "Label the rows of to_label.csv to test it, and try clearer names or another --model."


def warn_of_failure(parts: Sequence[Floats], scores: Floats, labels: Sequence[Answer]) -> None:
    """`parts` are the scores of each model's prompts and of the head, and `scores` those of all together."""
    if len(scores) < _FEWEST_ROWS:
        warn(f"{len(scores)} texts are too few to calibrate and check a classifier. Give a few hundred.")
        return
    shares = np.bincount(scores.argmax(axis=1), minlength=len(labels)) / len(scores)
    unused = [label for label, share in zip(labels, shares, strict=True) if not share]
    kappa = min((_kappa(*pair) for pair in combinations(parts, 2)), default=1)
    chance = 1 / len(labels)
    if shares.max() > _COLLAPSED:
        sign = f"it gives {shares.max():.0%} of the texts the label {some([labels[int(shares.argmax())]])}"
    elif len(unused) * 4 >= len(labels) and len(scores) >= _ROWS_PER_LABEL * len(labels):
        sign = f"it gives no text the label {some(unused)}"
    elif kappa < _LEAST_KAPPA:
        sign = f"its parts agree hardly more than by chance (Cohen's kappa {kappa:.2f})"
    elif (softmax(scores, axis=1).max(axis=1).mean() - chance) / (1 - chance) < _LEAST_CERTAINTY:
        sign = "it finds all labels about equally likely"
    else:
        return
    warn(f"The classifier may have failed: {sign}. {_REMEDY}")


def rows_worth_labelling(scores: Floats) -> Ints:
    """The predicted labels take turns, each with rows from its surest to its least sure.

    The least sure alone would teach more, but could not test the classifier.
    """
    guesses, sureness = scores.argmax(axis=1), softmax(scores, axis=1).max(axis=1)
    count, groups = max(ROWS_TO_LABEL, scores.shape[1]), []
    for label in np.unique(guesses):
        rows = np.flatnonzero(guesses == label)
        steps = min(len(rows), -(-count // len(np.unique(guesses))))
        groups.append(
            rows[np.argsort(sureness[rows])][((np.arange(steps) + 0.5) * len(rows) / steps).astype(int)]
        )
    return np.sort(in_turns(groups)[:count])


def _kappa(one: Floats, other: Floats) -> float:
    from sklearn.metrics import cohen_kappa_score

    first, second = one.argmax(axis=1), other.argmax(axis=1)
    return float(cohen_kappa_score(first, second)) if len({*first, *second}) > 1 else 0
