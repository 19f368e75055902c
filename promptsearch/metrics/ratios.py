"""Every task's metric is what its rows gain over what they could: accuracy, and micro-F1 too."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from promptsearch.metrics.intervals import wilson_interval
from promptsearch.records import Floats


class Ratio(NamedTuple):
    """A value for each row. For F1, twice its hits, and its predicted and true items together."""

    gained: Floats
    possible: Floats

    @classmethod
    def of_rows(cls, scores: ArrayLike) -> "Ratio":
        gained = np.asarray(scores, float)
        return cls(gained, np.ones(len(gained)))

    @classmethod
    def mean(cls, ratios: Sequence["Ratio"]) -> "Ratio":
        """Of several systems on the same rows. Its value is the mean of theirs, and varies as that does."""
        varying = [
            ratio.value + (ratio.influences() if ratio.possible.any() else 0 * ratio.gained)
            for ratio in ratios
        ]
        return cls.of_rows(np.mean(varying, axis=0))

    @property
    def value(self) -> float:
        """Zero if nothing was possible, as in scikit-learn."""
        return float(self.gained.sum() / total) if (total := self.possible.sum()) else 0.0

    def padded(self, *shares: float) -> "Ratio":
        """With rows of the usual size that gain these shares."""
        size = self.possible.mean() or 1.0
        more = np.array(shares) * size
        return Ratio(np.append(self.gained, more), np.append(self.possible, [size] * len(shares)))

    def influences(self) -> Floats:
        """What each row adds to the error of the value, for the delta method."""
        influences: Floats = (self.gained - self.value * self.possible) / self.possible.mean()
        return influences


def interval(ratio: Ratio) -> tuple[float, float]:
    """95%: Wilson's if rows are right or wrong, else by the delta method with two rows added at each end."""
    if (ratio.possible == 1).all() and np.isin(ratio.gained, (0, 1)).all():
        return wilson_interval(ratio.value, len(ratio.gained))
    padded = ratio.padded(0, 0, 1, 1)
    margin = _margin(padded.influences())
    return max(0, min(ratio.value, padded.value - margin)), min(1, max(ratio.value, padded.value + margin))


def difference_interval(
    one: Ratio, other: Ratio, *, paired: bool = True, among: int = 1
) -> tuple[float, float]:
    """95%, on the first less the second. For paired accuracies, it is Bonett and Price's adjusted Wald.

    One row is added that each side wins. Unlike a bootstrap's, the interval therefore stays wide when the
    two differ on only a few rows. `among` so many comparisons, it is widened by Bonferroni's rule.
    """
    one, other = one.padded(1, 0), other.padded(0, 1)
    sides = one.influences(), other.influences()
    margin = _margin(sides[0] - sides[1]) if paired else math.hypot(*map(_margin, sides))
    margin *= NormalDist().inv_cdf(1 - 0.025 / among) / Z_95
    centre = one.value - other.value
    return max(-1.0, centre - margin), min(1.0, centre + margin)


def _margin(influences: Floats) -> float:
    return float(Z_95 * influences.std() / np.sqrt(len(influences)))


Z_95 = NormalDist().inv_cdf(0.975)
