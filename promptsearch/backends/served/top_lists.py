"""Answers' scores from lists of the likeliest next tokens. What no list shows is bounded, not known."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Top = Mapping[str, float]
_BELOW = 1e-3
# Rounding in a list can leave no probability at all for the tokens outside it.
_LEAST_UNLISTED_SHARE = 1e-6


class Known(NamedTuple):
    score: float
    exact: bool


def score_from_lists(answer: str, list_after: Callable[[str], Top | None], written: str = "") -> Known:
    """Follow the answer through the lists. `list_after` has the one after a start of it, if it can be had.

    >>> lists = {"": {" New": -1.0, " Rome": -2.0}, " New": {" York": -0.5, " Delhi": -3.0}}
    >>> score_from_lists(" New York", lists.get), score_from_lists(" Oslo", lists.get)
    (Known(score=-1.5, exact=True), Known(score=-2.001, exact=False))
    """
    rest = answer[len(written) :]
    if not (top := list_after(written)):
        return Known(0.0, False)
    if rest in top:
        return Known(top[rest], True)
    unlisted = max(1 - sum(map(math.exp, top.values())), _LEAST_UNLISTED_SHARE)
    bound = min(*top.values(), math.log(unlisted)) - _BELOW
    if not (starts := [token for token in top if token and rest.startswith(token)]):
        return Known(bound, False)
    start = max(starts, key=len)
    later = score_from_lists(answer, list_after, written + start)
    total = top[start] + later.score
    # A word that this token cuts may as well be one token of its own, which the list leaves out.
    if (start[-1].isalnum() or start.isspace()) and rest[len(start)].isalnum() and total < bound:
        return Known(bound, False)
    return Known(total, later.exact)


def with_end(
    known: Known, answer: str, answers: Sequence[str], list_after: Callable[[str], Top | None]
) -> Known:
    """Take off the chance that the answer goes on as a longer one. A list may not show any other end.

    >>> lists = {" New": {" York": math.log(0.75), ".": math.log(0.25)}}
    >>> round(math.exp(with_end(Known(0, True), " New", [" New", " New York"], lists.get).score), 2)
    0.25
    """
    rests = [other[len(answer) :] for other in answers if other != answer and other.startswith(answer)]
    top = (list_after(answer) if rests and known.exact else None) or {}
    goes_on = sum(
        math.exp(top[token]) for token in top if token and any(rest.startswith(token) for rest in rests)
    )
    return known._replace(score=known.score + math.log(max(1 - goes_on, _LEAST_UNLISTED_SHARE)))


def in_any_case(top: Top) -> Top:
    """Merge the tokens that differ only in letter case.

    >>> round(math.exp(in_any_case({"Yes": math.log(0.5), "yes": math.log(0.25)})["yes"]), 2)
    0.75
    """
    shares: dict[str, float] = {}
    for token, value in top.items():
        shares[token.lower()] = shares.get(token.lower(), 0) + math.exp(value)
    return {token: math.log(share) for token, share in shares.items() if share}
