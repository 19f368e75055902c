"""Edits of a text, and where its spans are afterwards."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from promptsearch.records import Span

Part = str | Span
"""New text, or a span of the old one."""


class Edit(NamedTuple):
    start: int
    end: int
    parts: tuple[Part, ...] = ()
    """What stands there instead."""


class Edited(NamedTuple):
    text: str
    spans: tuple[Span, ...]


def edited(text: str, edits: Iterable[Edit], spans: Sequence[Span] = ()) -> Edited | None:
    """None if one of the spans would not stay whole. Of edits that overlap, the first in the text is made.

    >>> edited("a big cat", [Edit(0, 9, ((6, 9), " so ", (2, 5)))], [(6, 9)])
    Edited(text='cat so big', spans=((0, 3),))
    """
    parts: list[Part] = []
    done = 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        if edit.start >= done:
            parts += [(done, edit.start), *edit.parts]
            done = edit.end
    parts.append((done, len(text)))

    pieces, length = [], 0
    copies: list[tuple[int, int, int]] = []
    for part in parts:
        pieces.append(part if isinstance(part, str) else text[part[0] : part[1]])
        if spans and pieces[-1] and not isinstance(part, str):
            copies.append((*part, length - part[0]))
        length += len(pieces[-1])
    copies.sort()
    moved = []
    for start, end in spans:
        place = bisect_right(copies, start, key=lambda copy: copy[0]) - 1
        if place < 0 or end > copies[place][1]:
            return None
        moved.append((start + copies[place][2], end + copies[place][2]))
    return Edited("".join(pieces), tuple(moved))
