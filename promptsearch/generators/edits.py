"""Templates that differ from their parent by one word."""

import re
from dataclasses import KW_ONLY, dataclass

from pydantic import NonNegativeInt, PositiveInt

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError
from promptsearch.generators.base import SearchState
from promptsearch.generators.synonyms import fillers, word_spans
from promptsearch.records import Candidate, Example, Span
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Template
from promptsearch.text.words import is_stray_letter

_SAMPLES = 3
_TOP = 10
# Each place takes a query for each sample.
_MOST_PLACES = 24


@dataclass(frozen=True)
class Edits(Settings):
    """In each of the first `parents` templates so far, a word is deleted, inserted or replaced.

    The new words are a masked model's, and never names. Each parent has up to `most` children.
    With `pilot`, the parents are the best templates on so many training rows.
    """

    _: KW_ONLY
    parents: PositiveInt = 4
    most: PositiveInt = 12
    pilot: NonNegativeInt = 0

    screened = needs_word_model = True

    def generate(self, state: SearchState) -> list[Candidate]:
        if state.scorer is None or not (samples := state.samples(_SAMPLES)):
            raise InputError("Edits need inputs and a word for the slot: --train, with --labels or answers.")
        families = []
        for parent in state.leaders(self.parents, self.pilot):
            # An instruction that lists the label words must keep them.
            listed = set(map(str.lower, state.labels.words if state.labels else ()))
            words = [span for span in word_spans(parent) if parent.text[slice(*span)].lower() not in listed]
            words = words[:_MOST_PLACES]
            gaps = [match.start() for match in re.finditer(" ", parent.text)][:_MOST_PLACES]
            spaced = [
                (Template(f"{parent.text[:gap]} {parent.text[gap:]}"), (gap + 1, gap + 1)) for gap in gaps
            ]
            deleted = [_put(parent, span, "") for span in words]
            inserted = _filled(state.scorer, spaced, samples)
            replaced = _filled(state.scorer, [(parent, span) for span in words], samples)
            texts = in_turns([inserted, replaced, deleted])[: self.most]
            families.append([state.derive(parent, text, "edits") for text in texts])
        return in_turns(families)


def _filled(
    scorer: Scorer, places: list[tuple[Template, Span]], samples: list[tuple[Example, str]]
) -> list[str]:
    """The likeliest first, from as many places as the budget allows."""
    found: dict[str, float] = {}
    places = places[: int(min(len(places), scorer.meter.left / len(samples)))]
    for (template, span), words in zip(places, fillers(scorer, places, samples, _TOP), strict=True):
        for word, probability in words:
            is_word = word.isalpha() and word.islower() and not is_stray_letter(word)
            if is_word and word != template.text[slice(*span)].lower():
                found[_put(template, span, word)] = probability
    return sorted(found, key=lambda text: -found[text])


def _put(template: Template, span: Span, word: str) -> str:
    before, after = template.text[: span[0]], template.text[span[1] :]
    return before + word + after if word else (before.removesuffix(" ") + after).strip()
