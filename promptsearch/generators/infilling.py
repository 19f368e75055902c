"""Templates that a masked model writes into the blanks between known inputs and their answers."""

import math
from dataclasses import KW_ONLY, dataclass

from pydantic import PositiveInt

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState, allowed_words
from promptsearch.generators.blanks import Blanks, Draft
from promptsearch.records import Candidate
from promptsearch.template import INPUT
from promptsearch.text.word_classes import is_english

_FRAMES = (
    "[X] is a _noun of [Y] .",
    "[X] was _participle _preposition [Y] .",
    "[X] is a _noun in [Y] .",
    "[X] is a [Y] _noun .",
    "[X] _verb _preposition [Y] .",
    "The _noun of [X] is [Y] .",
    "[X] is the _noun of [Y] .",
    "[Y] is the _noun of [X] .",
    "[X] is a _adjective [Y] .",
    "[X] is _participle _preposition [Y] .",
    "[X] _verb [Y] .",
    "[X] _verb as a [Y] .",
    "[X] is an _adjective [Y] .",
    "[X] 's _noun is [Y] .",
    "The _noun of [Y] is [X] .",
    "[X] is a _noun from [Y] .",
    "[X] is a _noun in the _noun of [Y] .",
    "[X] _ _ [Y] .",
)
_IN_ANY_LANGUAGE = (
    "[X] _ _ _ [Y] .",
    "[X] _ _ [Y] .",
    "[X] _ _ _ _ [Y] .",
    "[X] _ _ [Y] _ .",
    "[X] _ [Y] .",
    "[Y] _ _ _ [X] .",
)


@dataclass(frozen=True)
class Infilling(Settings):
    """Use it for readable templates without a corpus.

    Frames such as "[X] is a NOUN of [Y] ." are filled on `samples` facts, each read after the same fact in
    the first template so far, with a bonus for the words that this makes likelier. In another language than
    English, the frames are bare blanks. The `most` best are proposed, for at most a third of what the budget
    has left.
    """

    _: KW_ONLY
    samples: PositiveInt = 3
    most: PositiveInt = 20

    screened = needs_word_model = True

    def generate(self, state: SearchState) -> list[Candidate]:
        parent = next(iter(state.pool))
        frames = (_FRAMES if is_english(parent) else _IN_ANY_LANGUAGE)[: self.most]
        if state.scorer is None or not (samples := state.samples(self.samples)):
            raise InputError("Infilling needs inputs and answers: --train, with --labels or answers.")
        if parent.inputs != {INPUT}:
            raise InputError(f"Infilling writes around [X] alone, and {parent.text!r} has other inputs.")
        blanks = Blanks(state.scorer, samples, parent, paraphrases=any(map(str.isalpha, parent.wording)))
        drafts = blanks.affordable(
            [Draft(tuple(frame.split())) for frame in frames], state.scorer.meter.left / 3
        )
        state.counts.update(forms_filled=len(drafts), forms_over_budget=len(frames) - len(drafts))
        if not drafts:
            warn("The budget leaves infilling too little to write a template. Raise --budget.")
        allowed = allowed_words(state.scorer.helpers.word_model.vocabulary(), state)
        families = blanks.fill(drafts, allowed, math.ceil(self.most / len(frames)))
        return [state.derive(parent, text, "infilling") for text in in_turns(families)[: self.most]]
