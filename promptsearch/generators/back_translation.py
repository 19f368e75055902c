"""Paraphrases by translating out and back (LPAQA: Jiang, Xu, Araki and Neubig 2020)."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from promptsearch.backends.translation import Translator, Translators
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, some, warn
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate
from promptsearch.template import ANSWER, INPUT, Template

MOST_BEAMS = 20
MOST_CHARACTERS = 500
_STAGE = "Translating"
_COUNTS = ("round_trips", "lost_slots", "changed_roles", "untranslated")


@dataclass(frozen=True)
class BackTranslation(Settings):
    """Use it for other wordings of the baseline, of the `best` other template so far, or of both.

    For each pivot language, `beams` translations out give `beams` back each. The `most` likeliest are
    kept for each template. `models` names the two translators; `{}` in a name stands for the pivot.
    """

    _: KW_ONLY
    of: Literal["seed", "best", "both"] = "seed"
    pivots: Annotated[Sequence[Annotated[str, Field(pattern="^[a-zA-Z_]{2,12}$")]], Field(min_length=1)] = (
        "de",
        "fr",
    )
    beams: Annotated[int, Field(ge=1, le=MOST_BEAMS)] = 7
    most: PositiveInt = 40
    models: Annotated[Sequence[str], Field(min_length=2, max_length=2)] | None = None

    reads_rows, reads_seed, screened = False, False, True

    @property
    def repeatable(self) -> bool:
        return self.of == "seed"

    def generate(self, state: SearchState) -> list[Candidate]:
        parents = self._parents(state)
        if long := [parent for parent in parents if len(parent.text) > MOST_CHARACTERS]:
            raise InputError(f"Cannot translate {some(long)}: it has over {MOST_CHARACTERS} characters.")
        translators, counts = Translators(self.models, state.side_meter()), Counter(dict.fromkeys(_COUNTS, 0))
        candidates, steps = [], len(parents) * len(self.pivots)
        for number, parent in enumerate(parents):
            found: dict[str, float] = {}
            for done, pivot in enumerate(self.pivots, number * len(self.pivots)):
                state.progress(_STAGE, done, steps)
                trips = _round_trips(parent, *translators.through(pivot.lower()), self.beams, counts)
                for text, probability in trips.items():
                    found[text] = found.get(text, 0) + probability / len(self.pivots)
            found.pop(_spaced(parent.text), None)
            likeliest = sorted(found, key=lambda text: -found[text])[: self.most]
            if not likeliest:
                warn(f"No round trip of {some([parent])} gave another wording with its slots in their roles.")
            candidates += [state.derive(parent, text, "back-translation", found[text]) for text in likeliest]
        state.progress(_STAGE, steps, steps)
        state.counts.update(counts)
        return candidates

    def _parents(self, state: SearchState) -> list[Template]:
        parents = [] if self.of == "best" else [state.seed_template]
        if self.of != "seed":
            rivals = [template for template in state.pool if template != state.seed_template]
            if (best := state.best(rivals) if state.best else None) is None:
                warn("There is no best template to paraphrase: that takes rivals, training rows and budget.")
            else:
                parents.append(best)
        return parents


def _round_trips(
    template: Template, out: Translator, back: Translator, beams: int, counts: Counter[str]
) -> dict[str, float]:
    """Each wording that survives, with P(pivot | template) · P(wording | pivot) summed over pivots."""
    letters = _stand_ins(template)
    english = re.sub(r" (?=[.,!?;:]|'s\b)", "", template.with_slots_as(letters.__getitem__))
    pivots = {
        text: score
        for text, score in out.translate(english, beams).items()
        if _has_slots(text, english, letters)
    }
    paths: dict[str, list[float]] = {}
    for pivot, going in pivots.items():
        for text, returning in back.translate(pivot, beams).items():
            counts["round_trips"] += 1
            if not _has_slots(text, english, letters):
                counts["lost_slots"] += 1
            elif (_words(text) & _words(pivot)) - _words(english):
                counts["untranslated"] += 1
            else:
                paths.setdefault(text, []).append(going + returning)
    wordings: dict[str, float] = {}
    for text, logs in paths.items():
        if _keeps_roles(text, max(pivots, key=pivots.__getitem__), list(letters.values()), out):
            wording = _spaced(_replaced(text, {letter: slot for slot, letter in letters.items()}))
            wording += " ." if template.text.endswith(".") and wording[-1] not in ".!?" else ""
            wordings[wording] = wordings.get(wording, 0) + math.exp(np.logaddexp.reduce(logs))
        else:
            counts["changed_roles"] += len(logs)
    return wordings


def _stand_ins(template: Template) -> dict[str, str]:
    """A capital letter for each slot. Unlike a name, it is copied unchanged and suggests no topic."""
    slots = sorted([*template.inputs, ANSWER], key=lambda slot: (slot != INPUT, slot != ANSWER, slot))
    free = [letter for letter in "XYZWVQKJHGFB" if not re.search(rf"\b{letter}\b", template.wording)]
    if len(free) < len(slots):
        raise InputError(f"Cannot translate {some([template])}: it has too many slots.")
    return dict(zip(slots, free, strict=False))


def _has_slots(text: str, english: str, letters: dict[str, str]) -> bool:
    words, original = (Counter(re.findall(r"\w+", wording)) for wording in (text, english))
    return all(words[letter] == original[letter] for letter in letters.values())


def _keeps_roles(text: str, pivot: str, letters: list[str], out: Translator) -> bool:
    """Whether it translates into the original's pivot text better than it does with two slots swapped."""
    swapped = [_replaced(text, {one: other, other: one}) for one, other in combinations(letters, 2)]
    kept, *others = out.log_probabilities([text, *swapped], [pivot] * (1 + len(swapped)))
    return kept > max(others)


def _replaced(text: str, words: dict[str, str]) -> str:
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def _words(text: str) -> set[str]:
    # Shorter words, such as "in" and "a", are often the same in two languages.
    return set(re.findall(r"\w{3,}", text.lower()))


def _spaced(text: str) -> str:
    """With punctuation set apart, as in mined templates."""
    return " ".join(re.sub(r"[.,!?;:]+(?= |$)", r" \g<0>", text).split())
