"""What a task tells the rest of promptsearch: what competes, and which words stand for it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from promptsearch.records import Answer, Floats
from promptsearch.tasks.task import Task

Spell = Callable[[Sequence[str]], list[str | None]]


class Space(Protocol):
    outside: str
    """Why a row is skipped whose answer is not in the space."""
    remedy: str

    @property
    def task(self) -> Task: ...

    @property
    def answers(self) -> tuple[Answer, ...]:
        """What can be predicted."""

    @property
    def words(self) -> tuple[str, ...]:
        """What the model is asked about."""

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        """The place in `answers` of each of a file's answers that has one."""

    def written(self, answer: str) -> str | None:
        """What stands in the slot for a file's answer, as in a demonstration."""

    def from_words(self, scores: Floats) -> Floats:
        """From a column for each word to a column for each answer."""

    def as_given(self) -> "Space":
        """Without what a search added, as the baseline is measured."""
