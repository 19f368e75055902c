"""One word of a template replaced by a masked model's proposal (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

from dataclasses import KW_ONLY, dataclass
from itertools import islice

from pydantic import PositiveInt

from promptsearch.declarations import Settings
from promptsearch.errors import InputError, warn
from promptsearch.generators.base import SearchState
from promptsearch.perturbations.masked_synonyms import replacements
from promptsearch.records import Candidate

# After mining, each of 40 templates would otherwise have some fifty variants.
_MOST_PARENTS = 8


@dataclass(frozen=True)
class Synonyms(Settings):
    """Each word is masked with `samples` training inputs in place, in each of the first templates so far.

    Of the model's `top` proposals for a word, those of its part of speech are kept, up to `most`.
    """

    _: KW_ONLY
    top: PositiveInt = 30
    most: PositiveInt = 30
    samples: PositiveInt = 1

    def generate(self, state: SearchState) -> list[Candidate]:
        if state.scorer is None or not (samples := state.samples(self.samples)):
            raise InputError(
                "Synonyms need inputs and a word for the slot: --train, with --labels or answers."
            )
        candidates = []
        for parent in islice(state.pool, _MOST_PARENTS):
            found = replacements(state.scorer, parent, samples, self.top, self.most)
            if found is None:
                warn("The budget is too small to look for every template's synonyms. Raise --budget.")
                break
            candidates += [state.derive(parent, text, "synonyms", score) for text, score in found]
        return candidates
