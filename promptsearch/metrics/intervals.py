"""How far an estimate may be from the truth. An interval and its p come from the same spreads."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from pydantic import BaseModel

Z_95 = NormalDist().inv_cdf(0.975)


class Estimate(BaseModel):
    """A value with its 95% confidence interval. For a gain or a lead, that is paired."""

    value: float
    low: float
    high: float


class Spread(NamedTuple):
    """An estimate with its standard error. With degrees of `freedom` it follows Student's t."""

    centre: float
    error: float
    freedom: float | None = None

    def margin(self, alpha: float) -> float:
        if self.freedom is None:
            return self.error * NormalDist().inv_cdf(1 - alpha / 2)
        from scipy.stats import t

        return self.error * float(t.isf(alpha / 2, self.freedom))

    @property
    def p(self) -> float:
        """Two-sided, against zero."""
        score = abs(self.centre) / self.error if self.error else math.inf
        if self.freedom is None:
            return math.erfc(score / math.sqrt(2))
        from scipy.stats import t

        return 2 * float(t.sf(score, self.freedom))


def bounds(spreads: Sequence[Spread], among: int = 1) -> tuple[float, float]:
    """Give the 95% interval that covers those of all the spreads, for one of so many comparisons."""
    ends = [spread.centre + sign * spread.margin(0.05 / among) for spread in spreads for sign in (-1, 1)]
    return min(ends), max(ends)


def p_value(spreads: Sequence[Spread]) -> float:
    """Give the level at which `bounds` would just reach zero."""
    centres = [spread.centre for spread in spreads]
    return 1.0 if min(centres) <= 0 <= max(centres) else max(spread.p for spread in spreads)


def wilson_interval(accuracy: float, rows: float) -> tuple[float, float]:
    """A 95% interval on one accuracy."""
    spread = Z_95**2 / rows
    centre = accuracy + spread / 2
    margin = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    return max(0.0, (centre - margin) / (1 + spread)), min(1.0, (centre + margin) / (1 + spread))
