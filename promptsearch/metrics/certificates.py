"""How many words may change before a vote over random maskings can (Zeng et al. 2023)."""

from fractions import Fraction
from itertools import takewhile
from math import comb

from scipy.stats import beta


def lower_bound(votes: int, samples: int, alpha: float) -> float:
    """Clopper and Pearson's, which is too high with a probability of at most `alpha`."""
    return float(beta.ppf(alpha, votes, samples - votes + 1)) if votes else 0.0


def radius(share: float | Fraction, words: int, kept: int) -> int | None:
    """For an answer that at least `share` of the maskings give. None if that is no majority.

    A masking that keeps none of the changed words votes as before, and any other may turn.

    >>> radius(0.95, 20, 2), radius(0.55, 20, 2), radius(0.5, 20, 2)
    (5, 0, None)
    """

    def holds(changed: int) -> bool:
        turned = 1 - Fraction(comb(words - changed, kept), comb(words, kept))
        return Fraction(share) - turned > Fraction(1, 2)

    return max(takewhile(holds, range(words + 1)), default=None)
