"""Templates that a masked model writes into the blanks between known inputs and their answers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from pydantic import PositiveInt

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState, allowed_words
from promptsearch.records import Candidate, Example, Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import ANSWER, INPUT, Template

_BLANK = "_"
_FORMS = (
    "[X] _ _ _ [Y] .",
    "[X] _ _ [Y] .",
    "[X] _ _ _ _ [Y] .",
    "The _ of [X] is [Y] .",
    "[X] _ _ [Y] _ .",
    "[X] is a _ _ [Y] .",
    "[X] _ _ _ _ _ [Y] .",
    "[Y] _ _ _ [X] .",
    "[X] _ [Y] .",
    "[X] is a _ _ _ [Y] .",
    "[X] _ _ _ [Y] _ .",
    "[Y] _ [X] .",
    "[Y] _ _ _ _ [X] .",
    "[X] is a _ [Y] _ .",
)
_MOST_CHARACTERS_OF_AN_INPUT = 80


@dataclass(frozen=True)
class Infilling(Settings):
    """Use it for readable templates without a corpus. The sentence forms are English.

    The masked model reads a fact in the words of the first template so far, and then the same fact with
    blanks. Each form is filled on `samples` facts of its own, and the `most` best are proposed. It spends at
    most a third of what is left of the budget.
    """

    _: KW_ONLY
    samples: PositiveInt = 3
    most: PositiveInt = 20

    def generate(self, state: SearchState) -> list[Candidate]:
        parent, forms = next(iter(state.pool)), _FORMS[: self.most]
        if state.scorer is None or not (samples := state.samples(self.samples * len(forms))):
            raise InputError("Infilling needs inputs and answers: --train, with --labels or answers.")
        if parent.inputs != {INPUT}:
            raise InputError(f"Infilling writes around [X] alone, and {parent.text!r} has other inputs.")
        allowed = allowed_words(state.scorer.helpers.word_model.vocabulary(), state)
        scorer, families, choices = state.scorer, [], math.ceil(self.most / len(forms))
        with scorer.meter.limited(scorer.meter.left / 3):
            for number, form in enumerate(forms):
                sampled = [
                    samples[(number * self.samples + offset) % len(samples)] for offset in range(self.samples)
                ]
                if form.count(_BLANK) * len(sampled) <= scorer.meter.left:
                    families.append(_filled(scorer, parent, form, sampled, allowed, choices))
        state.counts.update(forms_filled=len(families), forms_over_budget=len(forms) - len(families))
        if not families:
            warn("The budget leaves infilling too little to write a template. Raise --budget.")
        return [state.derive(parent, text, "infilling") for text in in_turns(families)[: self.most]]


def _filled(
    scorer: Scorer,
    parent: Template,
    form: str,
    samples: Sequence[tuple[Example, str]],
    allowed: Floats,
    count: int,
) -> list[str]:
    """The surest blank is filled first. The last, which the model is least sure of, gets `count` words."""
    vocabulary, words = scorer.helpers.word_model.vocabulary(), form.split()
    while True:
        blanks = [place for place, word in enumerate(words) if word == _BLANK]
        scores = (
            scorer.helpers.fill_blanks([_pieces(parent, words, *sample) for sample in samples]).mean(axis=0)
            + allowed
        )
        scores[:, np.isin(vocabulary, words)] = -math.inf  # Or neighbouring blanks take the same word.
        surest = int(scores.max(axis=1).argmax())
        best = np.argsort(-scores[surest], kind="stable")[:count]
        texts = [
            [*words[: blanks[surest]], vocabulary[draft], *words[blanks[surest] + 1 :]]
            for draft in best
            if np.isfinite(scores[surest, draft])
        ]
        if len(blanks) == 1 or not texts:
            return [" ".join(text) for text in texts]
        words = texts[0]


def _pieces(parent: Template, words: Sequence[str], example: Example, answer: str) -> list[str]:
    """The texts around the blanks."""
    values = {INPUT: example.input[:_MOST_CHARACTERS_OF_AN_INPUT], ANSWER: answer}
    pieces = [parent.with_slots_as(values.__getitem__)]
    for word in words:
        if word == _BLANK:
            pieces.append("")
        else:
            pieces[-1] += " " + values.get(word, word)
    return pieces
