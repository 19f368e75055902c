"""Templates that T5 writes around inputs and answers (LM-BFF: Gao, Fisch and Chen 2021)."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from pydantic import Field, PositiveInt

from promptsearch.backends.span_filling import GAP, SpanFiller
from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate
from promptsearch.template import ANSWER, INPUT, Template

_FORMS = (f"[X] {GAP} [Y] .", f"[X] {GAP} [Y] {GAP} .", f"{GAP} [X] {GAP} [Y] .")
_MOST_CHARACTERS_OF_AN_INPUT = 200
_STAGE = "Filling spans"


@dataclass(frozen=True)
class Spans(Settings):
    """Use it for wordings of any length that suit many rows at once. `model` is a T5, which is English.

    For each form of sentence, a search with so many `beams` sums the logprobs over `samples` rows.
    """

    model: str = "google-t5/t5-base"
    _: KW_ONLY
    samples: PositiveInt = 12
    beams: Annotated[int, Field(ge=2, le=50)] = 10

    screened = repeatable = True

    def generate(self, state: SearchState) -> list[Candidate]:
        if not (samples := state.samples(self.samples)):
            raise InputError("Spans are written for inputs and answers: --train, with --labels or answers.")
        if state.seed_template.inputs != {INPUT}:
            raise InputError(f"Spans go around [X] alone, and {state.seed_template.text!r} has other inputs.")
        filler, families = SpanFiller(self.model, state.side_meter()), []
        rows = [{INPUT: row.input[:_MOST_CHARACTERS_OF_AN_INPUT], ANSWER: answer} for row, answer in samples]
        for done, form in enumerate(_FORMS):
            state.progress(_STAGE, done, len(_FORMS))
            texts = [Template(form).with_slots_as(row.__getitem__) for row in rows]
            filled = filler.fill(texts, form.count(GAP), self.beams)
            families.append([form.replace(GAP, "{}").format(*spans) for spans in filled])
        state.progress(_STAGE, len(_FORMS), len(_FORMS))
        return [Candidate(" ".join(text.split()), "spans") for text in in_turns(families)]
