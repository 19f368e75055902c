"""Templates that say what kind of thing a slot holds: "the city of [Y]", "[X] is a film made in [Y]"."""

import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

from pydantic import NonNegativeInt, PositiveInt

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError
from promptsearch.generators.base import PILOT_ROWS, SearchState, allowed_words
from promptsearch.generators.blanks import BLANK, SAMPLES, Blanks, Draft, is_content
from promptsearch.records import Candidate
from promptsearch.template import ANSWER, INPUT, Template
from promptsearch.text.word_classes import classes_of, has_verb, is_english


@dataclass(frozen=True)
class TypeWords(Settings):
    """A masked model names the kinds of answer and input, in the baseline and the `parents` best templates.

    Those are the best on the first `pilot` training rows. Each place gets up to `choices` words.
    """

    _: KW_ONLY
    parents: PositiveInt = 1
    choices: PositiveInt = 2
    pilot: NonNegativeInt = PILOT_ROWS

    screened = needs_word_model = True

    def generate(self, state: SearchState) -> list[Candidate]:
        baseline, scorer = state.seed_template, state.scorer
        if scorer is None or not (samples := state.samples(SAMPLES)):
            raise InputError("Type words need inputs and answers: --train, with --labels or answers.")
        if baseline.inputs != {INPUT}:
            raise InputError(f"Type words go with [X] alone, and {baseline.text!r} has other inputs.")
        frames_of = _in_english if is_english(baseline) else _in_any_language
        drafts = {
            Draft(tuple(frame.split(" "))): parent
            for parent in dict.fromkeys([*state.leaders(self.parents, self.pilot), baseline])
            if ANSWER in parent.text.split(" ")[1:] and BLANK not in parent.text
            for frame in frames_of(parent)
        }
        blanks = Blanks(scorer, samples, baseline, paraphrases=False)
        allowed = allowed_words(scorer.helpers.word_model.vocabulary(), state)
        families = blanks.fill(blanks.affordable(list(drafts), scorer.meter.left / 4), allowed, self.choices)
        return in_turns(
            [
                [state.derive(parent, text, "type-words") for text in texts]
                for parent, texts in zip(drafts.values(), families, strict=False)
            ]
        )


def _in_english(parent: Template) -> Iterator[str]:
    words = [*parent.text.split(" "), "."]
    before, after = words[words.index(ANSWER) - 1], words[words.index(ANSWER) + 1]
    if not is_content(after):
        if has_verb([before]) or "preposition" in classes_of(before):
            yield from (parent.text.replace(ANSWER, frame) for frame in ("the _noun of [Y]", "the [Y] _noun"))
        else:
            yield parent.text.replace(ANSWER, "[Y] _noun")
    if (passive := re.match(r"\[X\] (?:is|was) (\w+) ", parent.text)) and "participle" in classes_of(
        passive[1]
    ):
        yield f"[X] is a _noun {parent.text[passive.start(1) :]}"


def _in_any_language(parent: Template) -> Iterator[str]:
    return (parent.text.replace(ANSWER, frame) for frame in ("_ _ [Y]", "_ [Y] _"))
