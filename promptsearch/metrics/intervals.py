"""Is one system better than another on the same rows?"""

import math
from statistics import NormalDist

import numpy as np

from promptsearch.records import Bools

_Z_95 = NormalDist().inv_cdf(0.975)


def paired_interval(correct: Bools, baseline: Bools) -> tuple[float, float]:
    """A 95% interval on the difference of two accuracies: Bonett and Price's adjusted Wald.

    It adds one row to each kind of disagreement. Unlike a bootstrap's, it therefore stays wide
    when the two systems differ on only a few rows.
    """
    rows = len(correct) + 2
    won = (int(np.count_nonzero(correct & ~baseline)) + 1) / rows
    lost = (int(np.count_nonzero(~correct & baseline)) + 1) / rows
    margin = _Z_95 * math.sqrt((won + lost - (won - lost) ** 2) / rows)
    return max(-1.0, won - lost - margin), min(1.0, won - lost + margin)
