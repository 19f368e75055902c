"""How far two templates agree, and how far apart their wordings are."""

import re

import numpy as np
from rapidfuzz.distance import Levenshtein

from promptsearch.records import Bools, Ints

_WORD = re.compile(r"\[[XY]\]|\w+|\S")


def consistency(one: Ints, other: Ints) -> float:
    """The share of rows with the same prediction, right or wrong (ParaRel). Below zero stands for none."""
    return float(np.mean((one == other) & (one >= 0)))


def divergence(one: Bools, other: Bools) -> float:
    """The share of rows that exactly one of two templates gets right (LPAQA)."""
    return float(np.mean(one != other))


def edit_distance(one: str, other: str) -> float:
    """The words and marks to change, as a share of the longer template's.

    >>> edit_distance("[X] was born in [Y].", "[X] died in [Y] .")
    0.3333333333333333
    """
    return Levenshtein.normalized_distance(_WORD.findall(one), _WORD.findall(other))
