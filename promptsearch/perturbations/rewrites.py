"""What whole-sentence rewrites share: a check of their meaning, and finding protected spans in them."""

import re

from promptsearch.perturbations.marked import Marked
from promptsearch.records import Span
from promptsearch.text.edits import Edit, Part
from promptsearch.text.spans import overlap

_NEGATION = re.compile(r"\b(?:not|no|never|nothing|none|nobody|neither|nor|cannot|without)\b|n['’]t\b", re.I)
_NUMBER = re.compile(r"\d+")
_MOST_GROWTH = 2
_SLACK = 2


def keeps_meaning(before: str, after: str) -> bool:
    """As many negations, the same numbers, and about the same length. It catches only gross changes.

    >>> keeps_meaning("it isn't good", "it is not good"), keeps_meaning("it isn't good", "it is good")
    (True, False)
    """
    shorter, longer = sorted(len(version.split()) for version in (before, after))
    return (
        len(_NEGATION.findall(before)) == len(_NEGATION.findall(after))
        and sorted(_NUMBER.findall(before)) == sorted(_NUMBER.findall(after))
        and 0 < longer <= _MOST_GROWTH * shorter + _SLACK * bool(shorter)
    )


def as_edits(marked: Marked, span: Span, new: str, *, in_order: bool = True) -> list[Edit]:
    """Put a new wording in a span's place, if it has that span's protected words."""
    read = marked.readable or marked.text
    moved: dict[Span, Span] = {}
    for start, end in _merged(marked.protected):
        if start < span[1] and end > span[0]:
            # A word must not be found inside another, unless it was there before.
            opens = r"(?<!\w)" * (not read[start - 1 : start].isalnum())
            closes = r"(?!\w)" * (not read[end : end + 1].isalnum())
            earliest = max(moved, default=(0, 0))[1] if in_order else 0
            places = re.compile(opens + re.escape(read[start:end]) + closes).finditer(new, earliest)
            free = (found.span() for found in places if not any(overlap(found.span(), at) for at in moved))
            if (place := next(free, None)) is None or start < span[0] or end > span[1]:
                return []
            moved[place] = (start, end)
    parts: list[Part] = []
    done = 0
    for (start, end), old in sorted(moved.items()):
        parts += [new[done:start], old]
        done = end
    return [Edit(*span, (*parts, new[done:]))]


def _merged(spans: tuple[Span, ...]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
