"""A masked model writes into the blanks of sentences about known inputs and their answers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from promptsearch.records import Bools, Example, Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.word_classes import classes_of
from promptsearch.text.words import FUNCTION_WORDS

BLANK = "_"
"""Alone it takes any word. As "_noun" it takes a word of that class."""
SAMPLES = 3
_MOST_SUPPORT = 3.0
_MOST_BEHIND = 3.0
_MOST_CHARACTERS_OF_AN_INPUT = 80
Sample = tuple[Example, str]


@dataclass(frozen=True)
class Draft:
    """A template's words, some of them blank."""

    words: tuple[str, ...]

    @property
    def blanks(self) -> list[int]:
        return [place for place, word in enumerate(self.words) if word.startswith(BLANK)]

    def with_word(self, place: int, word: str) -> "Draft":
        return Draft((*self.words[:place], word, *self.words[place + 1 :]))

    def pieces(self, sample: Sample, lead: Template | None = None) -> list[str]:
        """Give the text around the blanks, for one input and its answer, after the same in the `lead`."""
        values = {INPUT: sample[0].input[:_MOST_CHARACTERS_OF_AN_INPUT], ANSWER: sample[1]}
        pieces = [lead.with_slots_as(values.__getitem__) if lead else ""]
        for word in self.words:
            if word.startswith(BLANK):
                pieces.append("")
            else:
                text = re.sub(r"\[[XY]\]", lambda slot: values[slot[0]], word)
                pieces[-1] += text if pieces == [""] else f" {text}"
        return pieces


@dataclass(frozen=True)
class Blanks:
    """The model reads a draft with each of the `samples`, alone and after the same fact in the baseline."""

    scorer: Scorer
    samples: Sequence[Sample]
    baseline: Template
    paraphrases: bool = True
    """Whether blanks are filled after the baseline's sentence, or with what is usually said of such facts."""

    def read(self, drafts: Sequence[Draft]) -> Iterator[tuple[Floats, Floats]]:
        """Give each draft's logprobs after the baseline, and how much of that the baseline adds.

        Both are by blank and word. All drafts must have as many blanks.
        """
        leads = (self.baseline, None) if self.paraphrases else (None,)
        texts = [draft.pieces(sample, lead) for draft in drafts for lead in leads for sample in self.samples]
        for scores in np.split(self.scorer.helpers.fill_blanks(texts), len(drafts)) if drafts else ():
            # A mean of probabilities, since a word need not suit every kind of subject.
            means = [logsumexp(part, axis=0, b=1 / len(part)) for part in np.split(scores, len(leads))]
            yield means[0], means[0] - means[-1]

    def affordable(self, drafts: Sequence[Draft], texts: float) -> list[Draft]:
        """Give as many of the first drafts as can be filled with so many texts."""
        prices = np.cumsum([2 * len(self.samples) * len(draft.blanks) for draft in drafts])
        return [draft for draft, price in zip(drafts, prices, strict=True) if price <= texts]

    def fill(self, drafts: Sequence[Draft], allowed: Floats, choices: int) -> list[list[str]]:
        """Give each draft's templates. The surest blank is filled first; the last gets `choices` words."""
        waiting, templates = dict(enumerate(drafts)), [list[str]() for _ in drafts]
        # Drafts with as many blanks left go to the model together.
        for blanks in range(max((len(draft.blanks) for draft in drafts), default=0), 0, -1):
            due = {number: draft for number, draft in waiting.items() if len(draft.blanks) == blanks}
            for (number, draft), (led, support) in zip(
                due.items(), self.read(list(due.values())), strict=True
            ):
                # A word that the baseline's sentence makes likelier is likelier to state its relation.
                scores = led + support.clip(-_MOST_SUPPORT, _MOST_SUPPORT) + allowed
                written = self._with_surest(draft, scores, choices)
                if blanks == 1:
                    templates[number] = [" ".join(whole.words) for whole in written]
                elif written:
                    waiting[number] = written[0]
        return templates

    def _with_surest(self, draft: Draft, scores: Floats, choices: int) -> list[Draft]:
        vocabulary = tuple(self.scorer.helpers.word_model.vocabulary())
        for line, place in enumerate(draft.blanks):
            if word_class := draft.words[place].removeprefix(BLANK):
                scores[line, ~_of_class(vocabulary, word_class)] = -np.inf
        # Or neighbouring blanks take the same word.
        scores[:, [place for place, word in enumerate(vocabulary) if word in draft.words]] = -np.inf
        line = scores[surest := int(scores.max(axis=1).argmax())]
        best = np.argsort(-line, kind="stable")[:choices]
        return [
            draft.with_word(draft.blanks[surest], vocabulary[word])
            for word in best
            if line[word] > line.max() - _MOST_BEHIND
        ]


def is_content(word: str) -> bool:
    return word.isalpha() and word.lower() not in FUNCTION_WORDS


@lru_cache(16)
def _of_class(vocabulary: tuple[str, ...], word_class: str) -> Bools:
    return np.array([word.islower() and word_class in classes_of(word) for word in vocabulary])
