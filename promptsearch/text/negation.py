"""Negating an English template, as Kassner and Schütze (2020) did LAMA's."""

import re

from promptsearch.errors import InputError, some
from promptsearch.template import Template
from promptsearch.text.inflection import lemma_of
from promptsearch.text.word_classes import is_english

_TAKE_NOT = {"is", "are", "was", "were", "do", "does", "did", "could", "may", "will", "would"}
_HAVE = {"has", "have", "had"}
_NEGATIONS = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_CLAUSE_OPENERS = {"that", "which", "who", "where"}


def negated(template: Template) -> Template:
    """Put "not" after the first auxiliary of the main clause, or give its verb "does not" or "did not".

    >>> [negated(Template(text)).text for text in ("[X] was born in [Y] .", "[X] died in [Y] .")]
    ['[X] was not born in [Y] .', '[X] did not die in [Y] .']
    """
    text, fixed = template.text, template.fixed_spans
    words = [
        word
        for word in re.finditer("[A-Za-z]+", text)
        if not any(start <= word.start() < end for start, end in fixed)
    ]
    is_plain = is_english(template) and not (template.is_chat or _NEGATIONS.search(template.wording))
    if is_plain and (change := _change([word[0] for word in words])):
        word = words[change[0]]
        return Template(text[: word.start()] + change[1] + text[word.end() :])
    raise InputError(
        f"{some([text])} cannot be negated, which takes a plain English statement with a verb. Write its "
        "negation as the template of a recipe of your own."
    )


def _change(words: list[str]) -> tuple[int, str] | None:
    """Give the place of the word to replace, and what replaces it."""
    clause = words[: next((at for at, word in enumerate(words) if word in _CLAUSE_OPENERS), None)]
    for place, word in enumerate(clause):
        is_perfect = word in _HAVE and any(
            lemma_of(next_word, "VBN") for next_word in clause[place + 1 : place + 2]
        )
        if word in _TAKE_NOT or is_perfect or word == "can":
            return place, "cannot" if word == "can" else f"{word} not"
    for place, word in enumerate(clause):
        for tag, auxiliary in {"VBZ": "does", "VBD": "did"}.items():
            if lemma := lemma_of(word, tag):
                return place, f"{auxiliary} not {lemma}"
    return None
