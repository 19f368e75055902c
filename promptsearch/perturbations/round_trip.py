"""Translation into German and back, a sentence at a time."""

import re
from functools import cached_property

from promptsearch.perturbations.base import Marked
from promptsearch.perturbations.rewrites import as_edits, keeps_meaning
from promptsearch.rewriting.translation import Translator, Translators
from promptsearch.text.edits import Edit
from promptsearch.text.parsing import split_sentences
from promptsearch.text.wordnet import are_akin
from promptsearch.text.words import FUNCTION_WORDS

_PIVOT = "de"
_MOST_CHARACTERS = 600


class RoundTrip:
    """The translators are loaded on first use."""

    def __call__(self, marked: Marked) -> list[Edit]:
        read, edits = marked.readable or marked.text, []
        for span in split_sentences(read):
            if len(old := read[slice(*span)]) <= _MOST_CHARACTERS and _content(old):
                out, back = self._translators
                new = back.best(foreign := out.best(old))
                if is_faithful(old, foreign, new):
                    edits += as_edits(marked, span, new)
        return edits

    @cached_property
    def _translators(self) -> tuple[Translator, Translator]:
        return Translators(None).through(_PIVOT)


def is_faithful(old: str, foreign: str, new: str) -> bool:
    """Other words, but each content word of one text has its like in the other, and none is foreign."""
    before, after = _content(old), _content(new)
    return (
        "".join(_words(old)) != "".join(_words(new))
        and all(any(are_akin(word, each) for each in after) for word in before - after)
        and all(any(are_akin(word, each) for each in before) for word in after - before)
        and not (after - before) & _content(foreign)
        and keeps_meaning(old, new)
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _content(text: str) -> set[str]:
    return set(_words(text)) - FUNCTION_WORDS
