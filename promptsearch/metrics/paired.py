"""Paired tests of two systems on the same rows, which may come in clusters such as relations."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from promptsearch.metrics.ratios import Z_95, Ratio, difference_interval
from promptsearch.records import Floats, Ints

USUAL_DISAGREEMENT = 0.2
"""The share of rows that just one of two prompts gets right, where nothing is known yet."""
_RESAMPLES, _POWER = 9999, 0.8
_NUMBERS_PER_BATCH = 2_000_000


class PairedTest(NamedTuple):
    value: float
    low: float
    high: float
    p: float
    exact: bool


def paired_test(one: Floats, other: Floats, weights: Floats, clusters: Ints | None = None) -> PairedTest:
    """Test the weighted mean of the first less the second, with a 95% interval and a two-sided p.

    With clusters, it is they that are the sample. The interval is then the jackknife's over them, unless
    that over the rows is wider, as it is where a few clusters agree by luck.
    """
    terms = weights * (one - other)
    value = float(terms.sum() / weights.sum())
    low, high = difference_interval(Ratio(weights * one, weights), Ratio(weights * other, weights))
    if clusters is not None:
        from scipy.stats import t

        terms, sizes = np.bincount(clusters, terms).astype(float), np.bincount(clusters, weights)
        without_each = (terms.sum() - terms) / (sizes.sum() - sizes)
        # A few large clusters among small ones tell no more than those few would.
        freedom = max(1.0, sizes.sum() ** 2 / (sizes**2).sum() - 1)
        margin = t.ppf(0.975, freedom) * without_each.std() * np.sqrt(len(terms) - 1)
        low, high = max(-1.0, min(low, value - margin)), min(1.0, max(high, value + margin))
    return PairedTest(value, float(low), float(high), *_sign_flip_test(terms))


def _sign_flip_test(terms: Floats) -> tuple[float, bool]:
    """How often random signs give as large a sum. For terms of one size, that is McNemar's exact test."""
    from scipy.stats import binomtest, permutation_test

    if not len(terms := terms[~np.isclose(terms, 0, atol=1e-12)]):
        return 1.0, True
    if np.allclose(abs(terms), abs(terms[0]), atol=0):
        return float(binomtest(int((terms > 0).sum()), len(terms)).pvalue), True
    found = permutation_test(
        [terms],
        np.sum,
        permutation_type="samples",
        n_resamples=_RESAMPLES,
        batch=max(1, _NUMBERS_PER_BATCH // len(terms)),
        random_state=0,
    )
    return float(found.pvalue), 2 ** len(terms) <= _RESAMPLES


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for being several (Holm 1979).

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.array(p_values, float)[order] * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in stepped[np.argsort(order)]]


def detectable_gain(rows: int, disagreement: float = USUAL_DISAGREEMENT) -> float:
    """Give the smallest gain that a paired test on so many rows finds four times in five.

    Two systems differ on at least as many rows as one of them gains, which matters where the rows are few.
    """
    spread = (Z_95 + NormalDist().inv_cdf(_POWER)) ** 2 / max(1, rows)
    return min(1.0, max(spread, float(np.sqrt(spread * disagreement))))
