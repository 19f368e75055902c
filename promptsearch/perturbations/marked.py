"""A text to be perturbed, and its words."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from promptsearch.records import Span
from promptsearch.text.edits import Edit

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
            Edit(article.start(1), article.end(1), (article[1][0] + "n" * bool(_VOWEL_SOUND.match(new)),))
        )
    return edits
