"""What a perturbation is, and what it is given."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import regex

from promptsearch.records import Example, Span
from promptsearch.text.edits import Edit

if TYPE_CHECKING:
    from promptsearch.perturbations.sources import Sources

SEVERITIES = (1, 2, 3, 4, 5)
_SHARES = dict(zip(SEVERITIES, (0.05, 0.1, 0.2, 0.3, 0.4), strict=True))
_RUN = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*"
# Tokenised corpora write "it 's".
WORD = regex.compile(rf"(?<!\S)'(?:s|ve|re|ll|d|m)\b|{_RUN}(?:['’-]{_RUN})*")
# The standard library finds the same words in ASCII, three times as fast.
_ASCII_WORD: Any = re.compile(WORD.pattern.replace(_RUN, "[a-zA-Z0-9]+"))
_ARTICLE = regex.compile(r"(?r)(?<![\w'’-])(an?) \Z", regex.IGNORECASE)
_VOWEL_SOUND = regex.compile(r"(?!uni[^mn]|us[eu]|uti|eu|one\b|once)[aeiou]|hon[eo]|hour|heir", regex.I)
Item = TypeVar("Item")
Level = Literal["character", "word", "sentence", "token", "trigger", "own", "task"]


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


Edits = Callable[[Marked, int, Random], list[Edit]]
"""From a text and a severity to its edits. There are none if the text cannot be changed."""


Transform = Callable[[Example, "Sources", Random], Example | None]
"""From a task's row to another whose answer is right, or to None if it does not apply."""


@dataclass(frozen=True)
class Perturbation:
    """It has `edits`, or at the level of a task a `transform`."""

    name: str
    level: Level
    edits: Edits = lambda marked, severity, random: []
    transform: Transform | None = None
    tasks: tuple[str, ...] = ()
    needs: str = ""
    """For a message, if it changes no row."""
    parses: bool = False
    uses_wordnet: bool = False
    prepare: Callable[[Sequence[Example], "Sources"], None] | None = None
    """Told of rows that are to come, so that a model can take them in batches."""


def chosen(eligible: Sequence[Item], severity: int, random: Random, fewest: int = 1) -> list[Item]:
    """A severity's share. Under one seed, it begins with the choice of each lower severity."""
    count = max(fewest, int(_SHARES[severity] * len(eligible) + 0.5))
    return sorted(eligible, key=lambda _: random.random())[:count]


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
