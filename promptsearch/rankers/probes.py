"""Inputs with a place for a label word: found where a text has one, and made where too few do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

from promptsearch.errors import InputError, counted, warn
from promptsearch.rankers.base import NEEDS_LABEL_WORDS
from promptsearch.records import Example
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.labels import LabelSpace

FEWEST_PROBES = 20
_MADE_PROBES = 100
_WORDS_OF_CONTEXT = 6
# Inputs go in bands of this many words, shortest first: they cost less, and one word counts for more.
_WORDS_PER_BAND = 12


@dataclass(frozen=True)
class Probe:
    example: Example
    before: str
    word: str
    after: str
    label: int

    def with_word(self, word: str) -> Example:
        article = "n " if word[0].lower() in "aeiou" else " "
        before = re.sub(r"\b([Aa])n? $", lambda found: found[1] + article, self.before)
        cased = word[0].upper() + word[1:] if self.word[0].isupper() else word
        return replace(self.example, input=before + cased + self.after)

    def shortened(self, words: int) -> "Probe":
        """With at most so many words on each side."""
        before, after = self.before.split(" ")[-words - 1 :], self.after.split(" ")[: words + 1]
        return replace(self, before=" ".join(before), after=" ".join(after))


def labels_of(table: ScoreTable) -> LabelSpace:
    if not isinstance(table.space, LabelSpace):
        raise InputError(NEEDS_LABEL_WORDS)
    return table.space


def found_probes(space: LabelSpace, examples: Sequence[Example]) -> list[Probe]:
    """The inputs that hold exactly one of the given label words, the short ones first."""
    words, keyword = _keywords(space)
    distinct = {example.question: example for example in examples}.values()
    found = []
    for example in distinct:
        if len(hits := list(keyword.finditer(example.input))) == 1 and (hit := hits[0])[0].lower() in words:
            text = example.input
            found.append(
                Probe(example, text[: hit.start()], hit[0], text[hit.end() :], words[hit[0].lower()])
            )
    return sorted(found, key=lambda probe: len(probe.example.input.split()) // _WORDS_PER_BAND)


def collect_probes(table: ScoreTable) -> list[Probe]:
    """Those of the training inputs, topped up if they are few."""
    words, keyword = _keywords(labels_of(table))
    distinct = {example.question: example for example in table.examples}.values()
    found, made = found_probes(labels_of(table), table.examples), []
    if len(found) < FEWEST_PROBES:
        hosts = [replace(row, input=keyword.sub("", row.input)) for row in islice(distinct, _MADE_PROBES)]
        made = [_made(example, word, words[word]) for example, word in zip(hosts, cycle(words))]
        warn(
            f"Made {counted(len(made), 'probe')} by putting a label word into an input, "
            f"since there {'is' if len(found) == 1 else 'are'} only {counted(len(found), 'input')} with one."
        )
    table.counts.update(probes_found=len(found), probes_made=len(made))
    return found + made


def _keywords(space: LabelSpace) -> tuple[dict[str, int], re.Pattern[str]]:
    words = {word.lower(): index for index, label in enumerate(space.labels) for word in label.given}
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return words, re.compile(rf"(?<![\w-])(?:{choices})(?![\w-])", re.IGNORECASE)


def _made(example: Example, word: str, label: int) -> Probe:
    """The start of the input, too short to say much of its own, and then the word."""
    start = " ".join(example.input.split()[:_WORDS_OF_CONTEXT])[:100].rstrip(" .,;:!?")
    return Probe(example, f"{start} , ", word, "", label)
