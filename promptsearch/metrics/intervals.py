"""How far an accuracy may be from the truth."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(accuracy: float, rows: int) -> tuple[float, float]:
    """A 95% interval on one accuracy."""
    spread = Z_95**2 / rows
    centre = accuracy + spread / 2
    margin = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4)
    return max(0.0, (centre - margin) / (1 + spread)), min(1.0, (centre + margin) / (1 + spread))
