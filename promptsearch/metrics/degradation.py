"""The rate of degradation, 1 - perturbed / clean, with a 95% interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from promptsearch.metrics.intervals import Z_95
from promptsearch.records import Floats, Ints

_RESAMPLES = 400


class Rate(NamedTuple):
    rod: float
    low: float
    high: float


def paired_rate(clean: Floats, perturbed: Floats) -> Rate | None:
    """From each row's two scores, by the delta method. None if the clean score is zero.

    As in `paired_interval`, one row is added that loses all and one that gains all. So the interval stays
    wide when few rows differ.
    """
    if clean.sum() <= 0:
        return None
    best = max(clean.max(), perturbed.max())
    before, after = np.append(clean, [best, 0]), np.append(perturbed, [0, best])
    ratio = after.mean() / before.mean()
    error = np.std(after - ratio * before) / np.sqrt(len(before)) / before.mean()
    return _around(1 - perturbed.sum() / clean.sum(), 1 - ratio, error)


def unpaired_rate(clean: Floats, other: Floats) -> Rate | None:
    """The same for the rows of two data sets. Each gets one best and one worst row."""
    if clean.sum() <= 0:
        return None
    before, after = (np.append(each, [0, max(clean.max(), other.max())]) for each in (clean, other))
    ratio = after.mean() / before.mean()
    error = np.sqrt(after.var() / len(after) + ratio**2 * before.var() / len(before)) / before.mean()
    return _around(1 - other.mean() / clean.mean(), 1 - ratio, error)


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
