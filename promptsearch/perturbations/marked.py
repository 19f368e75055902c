"""A text to be perturbed, its words, and edits that put other words in their place."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from promptsearch.records import Span
from promptsearch.text.edits import Edit, Part
from promptsearch.text.spans import overlap

_RUN = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*"
# Tokenised corpora write "it 's".
WORD = regex.compile(rf"(?<!\S)'(?:s|ve|re|ll|d|m)\b|{_RUN}(?:['’-]{_RUN})*")
# The standard library finds the same words in ASCII, three times as fast.
_ASCII_WORD: Any = re.compile(WORD.pattern.replace(_RUN, "[a-zA-Z0-9]+"))
_ARTICLE = regex.compile(r"(?r)(?<![\w'’-])(an?) \Z", regex.IGNORECASE)
_VOWEL_SOUND = regex.compile(r"(?!uni[^mn]|us[eu]|uti|eu|one\b|once)[aeiou]|hon[eo]|hour|heir", regex.I)


@dataclass(frozen=True)
class Marked:
    """A text with the spans that must survive."""

    text: str
    protected: tuple[Span, ...] = ()
    readable: str = ""
    """For a template, the text with a name of the same length in each slot."""

    def is_free(self, start: int, end: int) -> bool:
        return not self.protected or 1 not in self._taken[start:end]

    def words(self, pattern: regex.Pattern = WORD) -> list[regex.Match]:
        found = list(
            (_ASCII_WORD if pattern is WORD and self.text.isascii() else pattern).finditer(self.text)
        )
        return [word for word in found if self.is_free(*word.span())] if self.protected else found

    @cached_property
    def _taken(self) -> bytearray:
        taken = bytearray(len(self.text))
        for start, end in self.protected:
            taken[start:end] = b"\1" * (end - start)
        return taken


def reworded(marked: Marked, span: Span, new: str) -> list[Edit]:
    """Other words in a span, with its capitals, and with "a" or "an" before it mended."""
    start, end = span
    old = marked.text[start:end]
    if old[:1].isupper():
        new = new.upper() if old.isupper() and len(old) > 2 else new[0].upper() + new[1:]
    edits = [Edit(start, end, (new,))]
    article = _ARTICLE.search(marked.text, max(0, start - 4), start)
    if article and marked.is_free(*article.span(1)):
        edits.append(
            Edit(
                article.start(1), article.end(1), (article[1][0] + ("n" if _VOWEL_SOUND.match(new) else ""),)
            )
        )
    return edits


def as_edits(marked: Marked, span: Span, new: str, *, in_order: bool = True) -> list[Edit]:
    """Put a new wording in a span's place, if it has that span's protected words."""
    read = marked.readable or marked.text
    moved: dict[Span, Span] = {}
    for start, end in _merged(marked.protected):
        if overlap((start, end), span):
            # A word must not be found inside another, unless it was there before.
            opens = "" if read[start - 1 : start].isalnum() else r"(?<!\w)"
            closes = "" if read[end : end + 1].isalnum() else r"(?!\w)"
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
