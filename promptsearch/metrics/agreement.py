"""How far two templates agree, and how far apart their wordings are."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from promptsearch.records import Bools

_WORD = re.compile(r"\[[XY]\]|\w+|\S")


def consistency(one: NDArray[Any], other: NDArray[Any]) -> float:
    """The share of rows with the same prediction, right or wrong (ParaRel). None is no prediction."""
    return float(np.mean((one == other) & np.not_equal(one, np.array(None))))


def divergence(one: Bools, other: Bools) -> float:
    """The share of rows that exactly one of two templates gets right (LPAQA)."""
    return float(np.mean(one != other))


def edit_distance(one: str, other: str) -> float:
    """The words and marks to change, as a share of the longer template's.

    >>> edit_distance("[X] was born in [Y].", "[X] died in [Y] .")
    0.3333333333333333
    """
    return Levenshtein.normalized_distance(_WORD.findall(one), _WORD.findall(other))
