"""Metrics of a classifier."""

import numpy as np

from promptsearch.records import Ints


def confusion_matrix(true: Ints, predicted: Ints, classes: int) -> Ints:
    """A line for each true class, and a column for each predicted one."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)
