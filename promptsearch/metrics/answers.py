"""Written answers against true ones, as SQuAD compares them (Rajpurkar et al. 2016)."""

import re
import string
from collections import Counter
from collections.abc import Iterable

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def normalised(answer: str) -> str:
    """Without case, punctuation and articles.

    >>> normalised("The  U.S. Navy!")
    'us navy'
    """
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", answer.lower().translate(_PUNCTUATION)).split())


def exact_match(answer: str, true: Iterable[str]) -> bool:
    return normalised(answer) in map(normalised, true)


def token_f1(answer: str, true: Iterable[str]) -> float:
    """Against the true answer that suits it best."""
    given = Counter(normalised(answer).split())
    others = (Counter(normalised(each).split()) for each in true)
    return max(
        (
            2 * (given & own).total() / (given.total() + own.total()) if given or own else 1.0
            for own in others
        ),
        default=0.0,
    )
