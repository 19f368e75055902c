"""Passages in which the answer is another of its kind (Longpre et al. 2021)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from promptsearch.data.sampling import sample
from promptsearch.errors import warn
from promptsearch.metrics.answers import normalised
from promptsearch.records import Example, Span
from promptsearch.tasks.marks import replaced
from promptsearch.text.parsing import INSTALL_PARSER, entity_types, has_parser
from promptsearch.text.spans import occurrences

_TRIES = 20
_MOST_OF_THE_POOL, _CHARACTERS_OF_CONTEXT = 3000, 100
_NOUNS = "capital|city|country|nation|state|continent|river|nationality|language|planet"
_ASKED = re.compile(rf"\b(?:what|which) (?:\w+ ){{0,3}}?({_NOUNS})\b", re.IGNORECASE)
# The recogniser's other types hold things too unlike each other, as a weekday and a century.
_TYPES = ("PERSON", "GPE", "NORP", "ORG", "LOC", "FAC", "LANGUAGE", "EVENT", "CARDINAL")


def swapped(rows: Sequence[Example], pool: Sequence[Example], seed: int) -> list[Example | None]:
    """None for a row whose answer is of no known kind, or would still stand in its passage."""
    if not has_parser():
        warn(f"Few names can be swapped without spaCy's recogniser of their types: {INSTALL_PARSER}")
    answers: dict[str, set[str]] = defaultdict(set)
    pool = sample(pool, _MOST_OF_THE_POOL, seed)
    for row, kind in zip(pool, _kinds(pool), strict=True):
        if kind:
            answers[kind].add(row.answers[0])
    ordered = {kind: sorted(names) for kind, names in answers.items()}
    return [
        _swapped(row, ordered.get(kind or "", []), Random(f"{seed} {row.question}"))
        for row, kind in zip(rows, _kinds(rows), strict=True)
    ]


def holds(text: str, answers: Sequence[str]) -> bool:
    """As whole words, without regard to case, articles and punctuation."""
    padded = f" {normalised(text)} "
    return any(f" {key} " in padded for answer in answers if (key := normalised(answer)))


def _kinds(rows: Sequence[Example]) -> list[str | None]:
    """A name goes by its type in the passage, and by what the question asks for, such as a river."""
    kinds = [_number_kind(row.answers[0]) if row.answers else None for row in rows]
    names = {
        place: _in_context(row.input, spans[0])
        for place, row in enumerate(rows)
        if row.answers and row.answers[0][0].isupper() and (spans := occurrences(row.input, row.answers[0]))
    }
    types = entity_types(list(names.values())) if has_parser() else [None] * len(names)
    for place, found in zip(names, types, strict=True):
        asked = _ASKED.search(rows[place].columns["question"])
        if found in _TYPES or (asked and not has_parser()):
            noun = asked and asked[1].lower()
            kinds[place] = f"{found} {'country' if noun == 'nation' else noun}"
    return kinds


def _number_kind(answer: str) -> str | None:
    if not re.fullmatch(r"\d[\d,.]*", answer):
        return None
    return "year" if re.fullmatch(r"1\d{3}|20\d\d", answer) else "number"


def _in_context(text: str, span: Span) -> tuple[str, Span]:
    start = max(0, span[0] - _CHARACTERS_OF_CONTEXT)
    return text[start : span[1] + _CHARACTERS_OF_CONTEXT], (span[0] - start, span[1] - start)


def _swapped(row: Example, options: Sequence[str], random: Random) -> Example | None:
    if holds(row.columns["question"], row.answers):
        return None
    spans = {span for answer in row.answers for span in occurrences(row.input, answer)}
    widest = [
        one
        for one in spans
        if not any(other != one and other[0] <= one[0] and one[1] <= other[1] for other in spans)
    ]
    for new in random.sample(options, min(len(options), _TRIES)):
        if not holds(" ".join(row.question), [new]) and not holds(new, row.answers):
            made = replaced(replace(row, marks=()), [(*span, new) for span in widest])
            return replace(made, answers=(new,)) if made and not holds(made.input, row.answers) else None
    return None
