"""The places that an English word can take in a sentence: by LemmInflect's dictionary, with no parser."""

import re
import runpy
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from promptsearch.template import Template
from promptsearch.text.inflection import lemmas_by_part, lemmas_of, tags_of
from promptsearch.text.words import FUNCTION_WORDS

WordClass = Literal["noun", "adjective", "verb", "participle", "preposition"]
ARTICLES = ("a", "an", "the")
_PREPOSITIONS = ("of", "in", "on", "at", "to", "for", "from", "by", "with", "within", "into", "as", "after")
_AUXILIARIES = (
    "is",
    "are",
    "was",
    "were",
    "has",
    "have",
    "had",
    "do",
    "does",
    "did",
    "can",
    "could",
    "may",
    "will",
    "would",
)
_BY_TAG: dict[str, WordClass] = {
    "NN": "noun",
    "JJ": "adjective",
    "VBZ": "verb",
    "VBD": "verb",
    "VBN": "participle",
}


@lru_cache(100_000)
def classes_of(word: str) -> frozenset[WordClass]:
    """A noun is singular, and a verb is one that can follow "he".

    >>> sorted(classes_of("born")), sorted(classes_of("plays")), sorted(classes_of("from"))
    (['adjective', 'participle'], ['verb'], ['preposition'])
    """
    # The dictionary takes the pronoun "one" for a noun.
    if word in FUNCTION_WORDS or word == "one":
        return frozenset(["preposition"] if word in _PREPOSITIONS else [])
    tags = {
        tag
        for part, lemmas in lemmas_by_part(word).items()
        for lemma in lemmas
        for tag in tags_of(word, lemma, part)
    }
    # The dictionary lists a participle only where it differs from the past tense.
    tags |= {"VBN"} if "VBD" in tags and word.endswith(("ed", "t", "d")) else set()
    return frozenset(_BY_TAG[tag] for tag in tags if tag in _BY_TAG)


def has_verb(words: Iterable[str]) -> bool:
    """Whether the words hold an English verb, as a sentence in that language does."""
    return any(word in _AUXILIARIES or "verb" in classes_of(word) for word in map(str.lower, words))


def is_english(template: Template) -> bool:
    """
    >>> [is_english(Template(text)) for text in ("Where did [X] die? [Y]", "[X] liegt in [Y] .")]
    [True, False]
    """
    return reads_as_english(template.wording)


def reads_as_english(text: str) -> bool:
    """Whether half of its words are English, names apart, and fewer are another language's function words.

    >>> [reads_as_english(text) for text in ("Ada thanked Bo.", "Es war gut so.", "Le film est long.")]
    [True, False, False]
    """
    written = re.findall(r"[^\W\d_]+", re.sub(r"n['’]t\b|['’]\w{1,2}\b", "", text))
    words = [word.lower() for word in written]
    is_known = [word in FUNCTION_WORDS or bool(lemmas_of(word)) for word in words]
    if all(is_known):
        return True
    others = sum(not (known or word[0].isupper()) for word, known in zip(written, is_known, strict=True))
    foreign = max(sum(word in listed for word in words) for listed in _foreign_stop_words())
    return sum(is_known) >= others and sum(is_known) > foreign


@cache
def _foreign_stop_words() -> list[set[str]]:
    """Read spaCy's lists as plain files, since importing spaCy takes seconds."""
    spec: Any = find_spec("spacy")
    languages = Path(spec.origin).parent / "lang"
    return [
        runpy.run_path(str(languages / code / "stop_words.py"))["STOP_WORDS"]
        for code in ("de", "es", "fr", "it", "nl", "pt")
    ]
