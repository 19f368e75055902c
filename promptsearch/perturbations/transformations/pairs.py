"""Transformations of sentence pairs. Those that change the label apply only where the two sides agree."""

import re
from random import Random
from typing import Any

from promptsearch.perturbations.sources import Sources
from promptsearch.perturbations.transformations.wording import put, rewritten
from promptsearch.records import Example
from promptsearch.tasks.builtin.closed import CONTRADICTION, ENTAILMENT, NOT_ENTAILMENT
from promptsearch.tasks.labels import label_space
from promptsearch.tasks.marks import replaced, with_column
from promptsearch.text.parsing import annotated
from promptsearch.text.spans import occurrences
from promptsearch.text.wordnet import antonym

# True by definition, so that it adds no claim to the hypothesis.
_IRRELEVANT = "A triangle has three sides."
_NUMBER = re.compile(r"(?<![\w.,:/-])\d{1,9}(?![\w:/-]|[.,]\d)")
_YEARS = range(1000, 2100)
_HEDGE = re.compile(
    r"(?:than|over|under|about|around|nearly|almost|least|most|some|to|or|within|next|last)\W+$", re.I
)
_NOT_ASSERTED = re.compile(r"\b(?:not|no|never|if|or|whether|may|might|could|would)\b|n't|\?", re.IGNORECASE)
_VAGUE = {
    "many",
    "much",
    "other",
    "same",
    "more",
    "most",
    "few",
    "little",
    "first",
    "last",
    "such",
    "own",
    "best",
    "real",
    "like",
    "right",
    "difference",
    "individual",
    "general",
    "net",
}
# What such a clause says is not what the sentence claims.
_ASIDES = {"relcl", "acl", "advcl", "appos", "ccomp", "xcomp", "csubj", "parataxis", "pcomp"}


def add_sentence(example: Example, sources: Sources, random: Random) -> Example | None:
    hypothesis = example.columns["hypothesis"]
    closed = hypothesis if hypothesis.rstrip("\"' ").endswith((".", "!", "?")) else f"{hypothesis}."
    return with_column(example, "hypothesis", f"{closed} {_IRRELEVANT}")


def change_number(example: Example, sources: Sources, random: Random) -> Example | None:
    """A number that both sides state once, and exactly, gets another first digit on one side."""
    if not (label := _opposite(example, sources)):
        return None
    [(column, other), *_] = example.columns.items()
    for found in _NUMBER.finditer(example.input):
        here, there = (
            [match for match in _NUMBER.finditer(text) if match[0] == found[0]]
            for text in (example.input, other)
        )
        if len(here) == len(there) == 1 and int(found[0]) not in _YEARS:
            if any(_HEDGE.search(match.string[: match.start()]) for match in (found, there[0])):
                continue
            if column == "hypothesis" and not (_is_a_quantity(found) and _is_a_quantity(there[0])):
                continue
            digit = random.choice([digit for digit in "23456789" if digit != found[0][0]])
            if column != "hypothesis":
                return with_column(
                    example,
                    column,
                    rewritten(other, [(there[0].start(), there[0].start() + 1, digit)]),
                    label,
                )
            new = replaced(example, [(found.start(), found.start() + 1, digit)])
            return new and with_column(new, column, other, label)
    return None


def swap_antonym(example: Example, sources: Sources, random: Random) -> Example | None:
    """One side becomes a copy of the other, with the opposite of a word that they shared."""
    [(column, other), *_] = example.columns.items()
    is_inference = column == "hypothesis"
    kept, lost = (example.input, other) if is_inference else (other, example.input)
    if not (label := _opposite(example, sources)) or (is_inference and _NOT_ASSERTED.search(kept)):
        return None
    options = [
        rewritten(kept, put(kept, (word.idx, word.idx + len(word)), opposite))
        for word in annotated(kept)
        if word.tag_ in ("JJ", "NN") and word.is_lower and word.text not in _VAGUE and word.dep_ != "compound"
        if (_is_asserted(word) or not is_inference)
        and f"{word.text}-" not in kept
        and f"-{word.text}" not in kept
        if len(occurrences(kept, word.text)) == 1 and occurrences(lost, word.text)
        if (opposite := antonym(word.text, word.pos_)) and not occurrences(kept, opposite)
    ]
    if not options:
        return None
    if is_inference:
        return with_column(example, column, random.choice(options), label)
    return with_column(example.perturbed(random.choice(options)), column, other, label)


def _is_a_quantity(number: re.Match[str]) -> bool:
    """Whether it counts something in the main clause. Chapter 6 contradicts nothing about Chapter 1."""
    before, after = number.string[: number.start()], number.string[number.end() :]
    if not re.match(r"%| [a-z]", after) or re.search(
        r"(?:(?:\b[A-Z]\w{2,}|number|page|\d) |['’])$|\([^)]*$", before
    ):
        return False
    word = next((word for word in annotated(number.string) if word.idx == number.start()), None)
    return (
        word is not None
        and word.dep_ in ("nummod", "compound")
        and word.head.i > word.i
        and _ASIDES.isdisjoint(above.dep_ for above in word.ancestors)
    )


def _is_asserted(word: Any) -> bool:
    """Whether the main clause says it of its subject. One who has a big dog may have a small one too."""
    head = word.head.head if word.dep_ == "amod" and word.head.dep_ == "attr" else word.head
    is_compared = any(child.lower_ in ("as", "more", "less", "too", "so") for child in word.children)
    return (
        word.tag_ == "JJ"
        and word.dep_ in ("acomp", "amod")
        and head.dep_ == "ROOT"
        and head.pos_ in ("AUX", "VERB")
        and any(child.dep_ == "nsubj" and child.i < head.i for child in head.children)
        and not is_compared
    )


def _opposite(example: Example, sources: Sources) -> str | None:
    """The label of a pair that has ceased to agree, if this one agrees."""
    if example.answers not in ((ENTAILMENT,), ("1",)):
        return None
    wanted = (CONTRADICTION, NOT_ENTAILMENT) if example.answers == (ENTAILMENT,) else ("0",)
    return next(filter(label_space(sources.task).positions(wanted).__contains__, wanted), None)
