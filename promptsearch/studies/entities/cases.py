"""A sentence before and after one entity, or its main verb, is replaced."""

import string
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from promptsearch.errors import InputError, unknown
from promptsearch.perturbations.sources import Sources, kind_key
from promptsearch.perturbations.transformations.names import any_name
from promptsearch.perturbations.transformations.wording import put, typo
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import TAG, Replacement, replaced
from promptsearch.text.parsing import INSTALL_PARSER, annotated, has_parser, tags_at
from promptsearch.text.words import FUNCTION_WORDS

Change = Callable[[Example, Mark, Sources, Random], list[list[Replacement]]]
_VARIANTS, _PROPOSALS, _RANDOM_LENGTH = 3, 12, 7


class Case(NamedTuple):
    perturbation: str
    before: Example
    after: Example
    target: int
    """Its place among the entities of either side."""


def _named(mark: Mark, names: Sequence[str], random: Random) -> list[list[Replacement]]:
    return [[(*mark.span, name)] for name in random.sample(names, min(len(names), _VARIANTS))]


def _alias(example: Example, mark: Mark, sources: Sources, random: Random) -> list[list[Replacement]]:
    return _named(mark, sources.aliases(example.text_of(mark)), random)


def _same_type(example: Example, mark: Mark, sources: Sources, random: Random) -> list[list[Replacement]]:
    text = example.input.lower()
    return _named(
        mark,
        [name for name in sources.derived(any_name, kind_key(mark.kind)) if name.lower() not in text],
        random,
    )


def _typo(example: Example, mark: Mark, sources: Sources, random: Random) -> list[list[Replacement]]:
    return [typo(example, mark, random)]


def _random(example: Example, mark: Mark, sources: Sources, random: Random) -> list[list[Replacement]]:
    rest = random.choices(string.ascii_lowercase + string.digits, k=_RANDOM_LENGTH - 1)
    return [[(*mark.span, random.choice(string.ascii_uppercase) + "".join(rest))]]


def _verb(example: Example, mark: Mark, sources: Sources, random: Random) -> list[list[Replacement]]:
    return sources.derived(_verbs, example.input)


def _verbs(sources: Sources, text: str) -> list[list[Replacement]]:
    """The masked model's likeliest other words that the parser takes for verbs there."""
    verb = next((token for token in annotated(text) if token.dep_ == "ROOT" and token.pos_ == "VERB"), None)
    if verb is None or not verb.is_lower:
        return []
    start, end = verb.idx, verb.idx + len(verb)
    proposed = sources.proposals(text, (start, end), _PROPOSALS)
    words = [
        word
        for word in proposed
        if word.isalpha() and word not in FUNCTION_WORDS and word[:4] != verb.text[:4]
    ]
    tags = tags_at([text[:start] + word + text[end:] for word in words], start)
    return [put(text, (start, end), word) for word, tag in zip(words, tags, strict=True) if tag == "VERB"][
        :_VARIANTS
    ]


CHANGES: dict[str, Change] = {
    "alias": _alias,
    "same-type": _same_type,
    "typo": _typo,
    "random": _random,
    "verb": _verb,
}
NEEDS = {"alias": "aliases from --names or --train", "same-type": "names from --train or --names"}


def chosen_changes(wanted: str | Sequence[str] | None) -> list[str]:
    listed = CHANGES if wanted is None else wanted.split(",") if isinstance(wanted, str) else wanted
    names = list(dict.fromkeys(name.strip().lower().replace("_", "-") for name in listed))
    for name in [name for name in names or [""] if name not in CHANGES]:
        raise unknown("perturbation", name, CHANGES)
    if "verb" in names and not has_parser():
        raise InputError(f"The perturbation verb needs spaCy's parser: {INSTALL_PARSER}")
    return names


def cases_of(example: Example, name: str, sources: Sources, seed: int) -> Iterator[Case]:
    for place, mark in enumerate(example.marked(TAG)):
        random = Random(f"{seed} {name} {place} {example.input}")
        for change in CHANGES[name](example, mark, sources, random):
            is_clear = name != "verb" or not any(
                mark.start < end and start < mark.end for mark in example.marks for start, end, _ in change
            )
            if is_clear and (after := replaced(example, change)):
                yield Case(name, example, after, place)
