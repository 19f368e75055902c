"""What the rest of promptsearch knows about a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from promptsearch.errors import ModelError
from promptsearch.records import Floats
from promptsearch.template import Cloze


@dataclass(frozen=True, slots=True)
class Scored:
    """The log score of every answer in one cloze, and what was lost on the way to tokens."""

    scores: Floats
    truncated: bool = False
    has_unknown_tokens: bool = False


class Memo(Protocol):
    """Where a back end keeps what its model computed. One key stands for one text."""

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, Floats]:
        """The values that are known, as flat arrays."""

    def store(self, values: Mapping[bytes, Floats]) -> None:
        """Keep a batch as soon as it is computed, so that a killed run loses no more than one."""


class Backend(Protocol):
    """A model behind one question: how likely is each answer in the slot of this text?"""

    @property
    def name(self) -> str:
        """What `load_model` would be given to load it again."""

    @property
    def abilities(self) -> frozenset[str]:
        """`score` for a list of answers; `fill` if it also has words of its own, and vectors for them."""

    def settings(self) -> dict[str, str]:
        """The `load_model` options in force, for a run's record."""

    def fingerprint(self) -> str:
        """A digest of the weights, their precision and the tokenizer."""

    def vocabulary(self) -> Sequence[str]:
        """The model's one-token words."""

    def word_vectors(self, words: Sequence[str]) -> Floats:
        """Each word's input embedding: the mean of its tokens'."""

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        """Each answer as the model sees it: equal if it cannot tell them apart, None if unwritable."""

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        """How many texts the model runs to score each cloze."""

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        """Score the clozes in order, lazily: together, their scores may not fit in memory."""


def require(backend: Backend, ability: str, remedy: str) -> None:
    if not hasattr(backend, "abilities"):
        raise ModelError(f"A {type(backend).__name__} is not a back end. Pass it to load_model first.")
    if ability not in backend.abilities:
        raise ModelError(f"The model {backend.name} cannot {ability}. {remedy}")
