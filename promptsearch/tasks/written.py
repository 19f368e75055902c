"""The space of a task whose answers the model writes."""

from collections.abc import Iterable
from dataclasses import dataclass

from promptsearch.records import Floats
from promptsearch.tasks.task import Task


@dataclass(frozen=True, eq=False)
class ReplySpace:
    """Nothing competes, so every row that has an answer can be scored."""

    task: Task
    outside = remedy = ""
    answers: tuple[str, ...] = ()
    words: tuple[str, ...] = ()

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        return dict.fromkeys(answers, 0)

    def written(self, answer: str) -> str:
        return self.task.written(answer)

    def from_words(self, scores: Floats) -> Floats:
        return scores

    def as_given(self) -> "ReplySpace":
        return self
