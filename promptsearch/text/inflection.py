"""English word forms, from LemmInflect's dictionary, which is read on first use."""

import sys
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

_PACKAGE = "lemminflect"


def inflected(lemma: str, tag: str) -> str | None:
    """Give the form for a Penn Treebank tag, if the dictionary has it."""
    return next(iter(_dictionary("Inflections").getInflection(lemma, tag, inflect_oov=False)), None)


def lemma_of(verb: str, tag: str) -> str | None:
    """Give a verb's base form. The tag tells "found" as the past of "find" from the verb "found"."""
    for lemma in _dictionary("Lemmatizer").getAllLemmas(verb, "VERB").get("VERB", ()):
        if verb in _dictionary("Inflections").getInflection(lemma, tag, inflect_oov=False):
            return str(lemma)
    return None


@lru_cache(100_000)
def lemmas_of(word: str) -> frozenset[str]:
    """Give a word's base forms, in any part of speech."""
    return frozenset(lemma for lemmas in lemmas_by_part(word).values() for lemma in lemmas)


def lemmas_by_part(word: str) -> dict[str, tuple[str, ...]]:
    return dict(_dictionary("Lemmatizer").getAllLemmas(word))


def tags_of(word: str, lemma: str, part: str) -> list[str]:
    """Give the tags under which `word` is a form of `lemma`, as a NOUN, VERB, ADJ or ADV."""
    return [tag for tag, forms in _forms(lemma, part).items() if word in forms]


@lru_cache(100_000)
def _forms(lemma: str, part: str) -> dict[str, tuple[str, ...]]:
    return dict(_dictionary("Inflections").getAllInflections(lemma, part))


@cache
def _dictionary(name: str) -> Any:
    """Give one of LemmInflect's two dictionaries without running its `__init__`.

    That would import spaCy and with it torch, which takes seconds. A user's own import still gets it whole.
    """
    spec = None if _PACKAGE in sys.modules else find_spec(_PACKAGE)
    if spec:
        sys.modules[_PACKAGE] = module_from_spec(spec)
    try:
        return getattr(import_module(f"{_PACKAGE}.core.{name}"), name)()
    finally:
        for module in list(sys.modules) if spec else ():
            if module.partition(".")[0] == _PACKAGE:
                del sys.modules[module]
