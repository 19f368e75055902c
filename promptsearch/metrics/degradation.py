"""The rate of degradation, 1 - perturbed / clean, with a 95% interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from promptsearch.metrics.ratios import Z_95, Ratio
from promptsearch.records import Ints

_RESAMPLES = 400


class Rate(NamedTuple):
    rod: float
    low: float
    high: float


def rate_of(clean: Ratio, other: Ratio, *, paired: bool = True, best: float = 1) -> Rate | None:
    """By the delta method, for the same rows or for those of two data sets. None if the clean score is zero.

    As in `difference_interval`, one row is added that loses all and one that gains all. So the interval stays
    wide when few rows differ. `best` is the most that a row can score.
    """
    if clean.value <= 0:
        return None
    before, after = clean.padded(best, 0), other.padded(0, best)
    ratio = after.value / before.value
    sides = after.influences(), ratio * before.influences()
    errors = [sides[0] - sides[1]] if paired else sides
    error = np.sqrt(sum(error.var() / len(error) for error in errors)) / before.value
    return _around(1 - other.value / clean.value, 1 - ratio, error)


def resampled_rate(
    clean: Callable[[Ints], float], other: Callable[[Ints], float], sizes: tuple[int, ...], seed: int
) -> Rate | None:
    """By the bootstrap, for a metric of some rows together. With one size, both sides share their rows."""
    if not (whole := clean(np.arange(sizes[0]))) > 0:
        return None
    random, rates = np.random.default_rng(abs(seed)), []
    for _ in range(_RESAMPLES):
        draws = [random.integers(size, size=size) for size in sizes]
        if (before := clean(draws[0])) > 0:
            rates.append(1 - other(draws[-1]) / before)
    low, high = np.nanquantile(rates, [0.025, 0.975]).tolist()
    return Rate(rod := 1 - other(np.arange(sizes[-1])) / whole, min(low, rod), max(high, rod))


def _around(rod: float, centre: float, error: float) -> Rate:
    return Rate(*map(float, (rod, min(rod, centre - Z_95 * error), max(rod, min(1, centre + Z_95 * error)))))
