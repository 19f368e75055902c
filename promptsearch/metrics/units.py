"""Rows that ask the same, as in an export with a row for each annotator, are one unit of a sample."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from promptsearch.metrics.intervals import Estimate
from promptsearch.records import Ints

_RESAMPLES = 500


def numbered(units: Sequence[Hashable], rows: int) -> Ints:
    """Give each row the number of its unit. A row with no known unit is its own.

    >>> numbered(["a", None, "a", None], 4).tolist(), numbered((), 2).tolist()
    ([0, 1, 0, 2], [0, 1])
    """
    if not len(units):
        return np.arange(rows)
    numbers: dict[Hashable, int] = {}
    return np.array(
        [numbers.setdefault(object() if unit is None else unit, len(numbers)) for unit in units], int
    )


def effective_rows(units: Iterable[Hashable]) -> float:
    """Give the number of independent rows that would tell as much, by Kish's formula.

    >>> effective_rows("aabb"), effective_rows("aaab")
    (2.0, 1.6)
    """
    sizes = np.bincount(numbered(list(units), 0))
    return float(sizes.sum() ** 2 / max(1, (sizes**2).sum()))


class Bootstrap:
    """Draws as many units as there are, with replacement."""

    def __init__(self, units: Sequence[Hashable]) -> None:
        numbers = numbered(units, 0)
        self.whole: Ints = np.arange(len(numbers))
        self._by_unit, self._sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)

    def draw(self, random: np.random.Generator) -> Ints:
        """Give the places of the drawn units' rows."""
        drawn = random.integers(len(self._sizes), size=len(self._sizes))
        sizes, ends = self._sizes[drawn], np.cumsum(self._sizes)[drawn]
        places: Ints = self._by_unit[np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
        return places


def resampled(measure: Callable[..., float], *units: Sequence[Hashable], seed: int = 0) -> Estimate:
    """Give a measure of the places of each sample's rows, with a bootstrap interval that holds it.

    A resample on which the measure is NaN is left out.
    """
    samples, random = list(map(Bootstrap, units)), np.random.default_rng(abs(seed))
    values = [measure(*(sample.draw(random) for sample in samples)) for _ in range(_RESAMPLES)]
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    value = measure(*(sample.whole for sample in samples))
    return Estimate(value=value, low=min(low, value), high=max(high, value))
