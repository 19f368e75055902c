"""Answers that start other answers, as Kansas starts Kansas City.

Read from left to right, the longer one is never likelier than its own start, unless the end is scored too.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE


@lru_cache(maxsize=8)
def overlapping(answers: tuple[str, ...]) -> tuple[str, ...]:
    """The answers whose letters start another's or are started by another's. Their tokens may be too.

    A long list of single words is a vocabulary, which LAMA's protocol scores with no end.

    >>> overlapping(("Kansas City", "Ohio", "Kansas"))
    ('Kansas', 'Kansas City')
    """
    if len(answers) > MOST_ANSWERS_ONE_BY_ONE and not any(" " in answer for answer in answers):
        return ()
    found: dict[str, None] = {}
    start = None
    for answer in sorted(answers, key=str.casefold):
        if start is not None and answer.casefold().startswith(start.casefold()):
            found |= {start: None, answer: None}
        else:
            start = answer
    return tuple(found)


def any_starts_another(sequences: Sequence[Any]) -> bool:
    return any(other[: len(one)] == one for one, other in pairwise(sorted(set(sequences))))
