"""What a task tells the rest of promptsearch: what competes, and which words stand for it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from promptsearch.records import Answer, Floats
from promptsearch.tasks.task import Task

Spell = Callable[[Sequence[str]], list[str | None]]


class Space:
    """`answers` can be predicted, and `words` are what the model is asked about."""

    task: Task
    answers: tuple[Answer, ...] = ()
    words: tuple[str, ...] = ()
    outside = ""
    """Why a row is skipped whose answer is not in the space."""
    remedy = ""

    @property
    def described(self) -> tuple[str, ...]:
        """The words with any descriptions, for a model that compares sentences."""
        return self.words

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        """Give the place in `answers` of each of a file's answers that has one."""
        return dict.fromkeys(answers, 0)

    def written(self, answer: str) -> str | None:
        """Give what stands in the slot for a file's answer, as in a demonstration."""
        return self.task.written(answer)

    def from_words(self, scores: Floats) -> Floats:
        """Turn a column for each word into a column for each answer."""
        return scores

    def of(self, task: Task) -> Self:
        """Give the same answers for a task with other settings."""
        other = copy.copy(self)
        vars(other)["task"] = task
        return other

    def as_given(self) -> "Space":
        """Leave out what a search added, as the baseline is measured."""
        return self


@dataclass(eq=False)
class ReplySpace(Space):
    """Of answers that the model writes. Nothing competes, so every row that has an answer can be scored."""

    task: Task
