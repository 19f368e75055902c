"""Passages in which the answer is another of its kind (Longpre et al. 2021)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from promptsearch.metrics.answers import normalised
from promptsearch.records import Example
from promptsearch.tasks.marks import replaced
from promptsearch.text.spans import occurrences

_TRIES = 20
_NAME = re.compile(r"[A-Z][\w.'-]*(?: (?:of |the |de |von |and )?[A-Z][\w.'-]*){0,4}")


def swapped(rows: Sequence[Example], pool: Sequence[Example], seed: int) -> list[Example | None]:
    """None for a row whose answer is no name or number, or would still stand in its passage."""
    answers: dict[str | None, set[str]] = defaultdict(set)
    for row in pool:
        answers[_kind(row)].update(row.answers[:1])
    ordered = {kind: sorted(own) for kind, own in answers.items() if kind}
    return [
        _swapped(row, ordered.get(_kind(row) or "", []), Random(f"{seed} {row.question}")) for row in rows
    ]


def holds(text: str, answers: Sequence[str]) -> bool:
    """As whole words, without regard to case, articles and punctuation."""
    padded = f" {normalised(text)} "
    return any(f" {own} " in padded for each in answers if (own := normalised(each)))


def _kind(row: Example) -> str | None:
    """Names are told apart by what their questions ask for."""
    answer, question = row.answers[0] if row.answers else "", row.columns["question"].lower()
    if re.fullmatch(r"\d[\d,.]*", answer):
        return "year" if re.fullmatch(r"1\d{3}|20\d\d", answer) else "number"
    asking = re.search(r"\b(?:who|where)\b|\b(?:city|country|river|state)\b", question.replace("whom", "who"))
    return (asking[0] if asking else "name") if _NAME.fullmatch(answer) else None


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
