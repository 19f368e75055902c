"""A soft prompt: a template with tuned vectors, which a local model adds to the states of its top layers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from promptsearch.backends.base import Backend
from promptsearch.backends.recall import Memo
from promptsearch.cloze import Cloze
from promptsearch.records import Floats

_PASSES, _FEWEST_EPOCHS, _MOST_EPOCHS = 1600, 2, 10
Lesson = tuple[Cloze, str]
"""A filled template, and the answer that belongs in its slot."""


class Steering(Protocol):
    vectors: Floats
    """By layer, place around the slot, and dimension."""
    digest: str


class Tuned(NamedTuple):
    vectors: Floats
    epochs: int
    """After which the validation rows were likeliest. Zero if tuning never helped."""


def most_epochs(lessons: int) -> int:
    """Give few rows more epochs, since the vectors need about a hundred steps."""
    return min(max(_PASSES // lessons, _FEWEST_EPOCHS), _MOST_EPOCHS)


class TunableBackend(Protocol):
    """A model that can `tune soft prompts`."""

    def tune(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int, memo: Memo) -> Tuned:
        """Fit vectors to the lessons, with the model frozen, for as long as that helps on the `held` ones."""

    def steered(self, template: Steering) -> Backend:
        """Give the same model, with the template's vectors added in every text that it scores."""


class DebiasingBackend(Protocol):
    """A model that can `debias`."""

    def debiased(self) -> Backend:
        """Give the same model, without what a template favours when its inputs are masked."""
