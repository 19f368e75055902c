"""The rate of degradation, 1 - perturbed / clean, with a 95% interval."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from promptsearch.metrics.intervals import Estimate, Spread, bounds
from promptsearch.metrics.ratios import Ratio, error_of_a_difference, extremes
from promptsearch.metrics.units import resampled
from promptsearch.records import Ints


def rate_of(clean: Ratio, other: Ratio, *, paired: bool = True, best: float = 1) -> Estimate | None:
    """By the delta method, for the same rows or for those of two data sets. None if the clean score is zero.

    As in `difference_interval`, one row is added that loses all and one that gains all. So the interval stays
    wide when few rows differ. `best` is the most that a row can score.
    """
    if clean.value <= 0:
        return None
    spreads = []
    for before, after in extremes(clean, other, paired=paired):
        before, after = before.padded(best, 0), after.padded(0, best)
        ratio = after.value / before.value
        error = error_of_a_difference(after.influences(), ratio * before.influences(), paired=paired)
        spreads.append(Spread(1 - ratio, error / before.value))
    rod, (low, high) = 1 - other.value / clean.value, bounds(spreads)
    return Estimate(value=rod, low=min(rod, low), high=max(rod, min(1.0, high)))


def resampled_rate(
    clean: Callable[[Ints], float],
    other: Callable[[Ints], float],
    units: Sequence[Sequence[Hashable]],
    seed: int,
) -> Estimate | None:
    """By the bootstrap, for a metric of some rows together. With one list of units, the sides are paired."""

    def rate(*rows: Ints) -> float:
        return 1 - other(rows[-1]) / before if (before := clean(rows[0])) > 0 else math.nan

    return resampled(rate, *units, seed=seed) if clean(np.arange(len(units[0]))) > 0 else None
