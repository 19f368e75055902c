"""Translation into German and back, sentence by sentence."""

import re
from collections.abc import Iterable
from functools import cached_property

from promptsearch.backends.translation import Translator, Translators
from promptsearch.perturbations.marked import Marked
from promptsearch.perturbations.rewrites import as_edits, keeps_meaning
from promptsearch.records import Span
from promptsearch.text.edits import Edit
from promptsearch.text.parsing import split_sentences
from promptsearch.text.wordnet import are_akin
from promptsearch.text.words import FUNCTION_WORDS

_PIVOT = "de"
_MOST_CHARACTERS = 600
_BATCH, _SENTENCES_KEPT = 24, 100_000


class RoundTrip:
    """The translators are loaded on first use."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, str]] = {}

    def __call__(self, marked: Marked) -> list[Edit]:
        self.prepare([read := marked.readable or marked.text])
        return [
            edit
            for span, old in _sentences(read)
            if is_faithful(old, *self._known[old])
            for edit in as_edits(marked, span, self._known[old][1])
        ]

    def prepare(self, texts: Iterable[str]) -> None:
        """Translate the sentences of texts that are to come, which is several times as fast in batches."""
        wanted = {old for text in texts for _, old in _sentences(text)}
        if len(self._known) > _SENTENCES_KEPT and not wanted <= self._known.keys():
            self._known.clear()
        fresh = sorted(wanted - self._known.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(fresh), _BATCH):
            out, back = self._translators
            foreign = out.best(batch := fresh[start : start + _BATCH])
            self._known |= zip(batch, zip(foreign, back.best(foreign), strict=True), strict=True)

    @cached_property
    def _translators(self) -> tuple[Translator, Translator]:
        return Translators(None).through(_PIVOT)


def _sentences(text: str) -> list[tuple[Span, str]]:
    found = [(span, text[slice(*span)]) for span in split_sentences(text)]
    return [(span, stems) for span, stems in found if len(stems) <= _MOST_CHARACTERS and _content(stems)]


def is_faithful(old: str, foreign: str, new: str) -> bool:
    """Other words, but each content word of one text has its like in the other, and none is foreign."""
    before, after = _content(old), _content(new)
    return (
        "".join(_words(old)) != "".join(_words(new))
        and all(any(are_akin(word, other) for other in after) for word in before - after)
        and all(any(are_akin(word, other) for other in before) for word in after - before)
        and not (after - before) & _content(foreign)
        and keeps_meaning(old, new)
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _content(text: str) -> set[str]:
    return set(_words(text)) - FUNCTION_WORDS
