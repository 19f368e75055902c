"""How far an accuracy, or a difference of two on the same rows, may be from the truth."""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The command line's start-up does without NumPy.
    from promptsearch.records import Bools

Z_95 = NormalDist().inv_cdf(0.975)


def paired_interval(correct: "Bools", baseline: "Bools") -> tuple[float, float]:
    """A 95% interval on the difference of two accuracies: Bonett and Price's adjusted Wald.

    It adds one row to each kind of disagreement. Unlike a bootstrap's, it therefore stays wide
    when the two systems differ on only a few rows.
    """
    rows = len(correct) + 2
    won = (int((correct & ~baseline).sum()) + 1) / rows
    lost = (int((~correct & baseline).sum()) + 1) / rows
    margin = Z_95 * math.sqrt((won + lost - (won - lost) ** 2) / rows)
    return max(-1.0, won - lost - margin), min(1.0, won - lost + margin)


def wilson_interval(accuracy: float, rows: int) -> tuple[float, float]:
    """A 95% interval on one accuracy."""
    spread = Z_95**2 / rows
    centre = accuracy + spread / 2
    margin = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    return max(0.0, (centre - margin) / (1 + spread)), min(1.0, (centre + margin) / (1 + spread))
