"""Metrics of a classifier."""

import numpy as np

from promptsearch.records import Ints


def confusion_matrix(true: Ints, predicted: Ints, classes: int) -> Ints:
    """A line for each true class, and a column for each predicted one."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def macro_f1(confusion: Ints, unanswered: Ints | int = 0) -> float:
    """The mean F1 of the classes that occur or are predicted. Each may have rows that got no prediction."""
    occurrences = confusion.sum(axis=0) + confusion.sum(axis=1) + unanswered
    present = occurrences > 0
    return float(np.mean(2 * confusion.diagonal()[present] / occurrences[present]))
