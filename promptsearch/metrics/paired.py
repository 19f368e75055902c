"""Paired tests of two systems on the same rows, which may come in clusters such as relations."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from promptsearch.metrics.intervals import Z_95, Estimate, Spread, bounds, p_value
from promptsearch.metrics.ratios import Ratio, difference_spreads
from promptsearch.records import Ints

USUAL_DISAGREEMENT = 0.2
"""The share of rows that just one of two prompts gets right, where nothing is known yet."""
_POWER = 0.8


class PairedTest(Estimate):
    p: float


def paired_test(one: Ratio, other: Ratio, clusters: Ints | None = None) -> PairedTest:
    """Test the first less the second. The 95% interval excludes zero just if the two-sided p is under 0.05.

    With clusters, it is they that are the sample, and the error is the jackknife's over them. The test over
    the rows must hold too, since a few clusters may agree by luck.
    """
    spreads = difference_spreads(one, other)
    if clusters is not None:
        spreads.append(_over_clusters(one, other, clusters))
    low, high = bounds(spreads)
    return PairedTest(
        value=one.value - other.value, low=max(-1.0, low), high=min(1.0, high), p=p_value(spreads)
    )


def is_ahead(one: Ratio, other: Ratio, standard_errors: float, by: float = 0) -> bool:
    """Tell whether the first leads `by` so much, and by so many standard errors more, in the same test."""
    # Rounding must not decide between equals.
    return all(
        spread.centre - standard_errors * spread.error > by + 1e-9
        for spread in difference_spreads(one, other)
    )


def _over_clusters(one: Ratio, other: Ratio, clusters: Ints) -> Spread:
    """Both sides must have the same `possible`, which is each row's weight."""
    terms, sizes = np.bincount(clusters, one.gained - other.gained), np.bincount(clusters, one.possible)
    without_each = (terms.sum() - terms) / (sizes.sum() - sizes)
    # A few large clusters among small ones tell no more than those few would.
    freedom = max(1.0, sizes.sum() ** 2 / (sizes**2).sum() - 1)
    return Spread(one.value - other.value, float(without_each.std() * np.sqrt(len(terms) - 1)), freedom)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for being several (Holm 1979).

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values, float)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in stepped[np.argsort(order)]]


def detectable_gain(rows: float, disagreement: float = USUAL_DISAGREEMENT) -> float:
    """Give the smallest gain that a paired test on so many rows finds four times in five.

    Two systems differ on at least as many rows as one of them gains, which matters where the rows are few.
    """
    spread = (Z_95 + NormalDist().inv_cdf(_POWER)) ** 2 / max(1, rows)
    return min(1.0, max(spread, float(np.sqrt(spread * disagreement))))
