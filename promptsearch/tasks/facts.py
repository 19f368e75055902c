"""Factual probing: a closed list of answers, each of which is its own word."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import ClassVar, Self, cast

from promptsearch.backends.base import Backend, OpenBackend, require
from promptsearch.backends.loading import DEFAULT_MODEL
from promptsearch.data.answer_lists import Answers, Labels, Objects, Shared, read_answers
from promptsearch.data.cells import cell_text
from promptsearch.data.examples import bear_metadata
from promptsearch.data.files import as_path
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.records import Example
from promptsearch.tasks.base import Space, Spell
from promptsearch.tasks.task import BareTask, Task
from promptsearch.template import Template
from promptsearch.text.words import has_unspaced

_ROWS_THAT_TELL_THE_SCRIPT = 20
_MOST_SKIPPED = 0.05


@dataclass(frozen=True)
class Facts(BareTask):
    """Subjects and their objects, under the user's own template."""

    answers: tuple[str, ...] | None = field(default=None, repr=False)
    """None stands for the model's one-token words."""
    source: str = "the model's one-token words"
    is_unspaced: bool = False
    """Whether its rows are in a script without spaces, whose words then compete too."""
    is_literal: bool = False
    """Whether a row's answer counts only as it is listed, and not as the model reads it."""

    default_model = DEFAULT_MODEL
    GIVEN: ClassVar[str] = "a given list"
    OPEN: ClassVar[str] = "the training answers, and at the test also the test answers"

    @property
    def answer_source(self) -> str:
        return self.source

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        marks = [has_unspaced(" ".join(row.question)) for row in islice(rows, _ROWS_THAT_TELL_THE_SCRIPT)]
        return replace(self, is_unspaced=True) if 2 * sum(marks) > len(marks) else self

    def among(self, answers: Answers, train: Sequence[Example] | None = None, rows: object = None) -> Self:
        if answers is None:
            listed = bear_metadata(rows, "answer_space_labels")
            return (
                self if listed is None else replace(self, answers=tuple(listed), source="the data set's list")
            )
        if isinstance(answers, str) and answers == "train":
            if train is None:
                raise InputError("--answers=train needs training rows. Give --train to search or evaluate.")
            trained = sorted({answer for example in train for answer in example.answers})
            return replace(self, answers=tuple(trained), source="the training answers")
        if isinstance(answers, Shared):
            return replace(self, answers=tuple(answers), source=self.GIVEN, is_literal=True)
        if isinstance(answers, Objects):
            return replace(self, answers=tuple(answers), source=Objects.SOURCE)
        if isinstance(answers, str | os.PathLike):
            return replace(
                self, answers=tuple(read_answers(path := as_path(answers))), source=str(path.absolute())
            )
        if not isinstance(answers, Iterable):
            raise InputError(f"The answers cannot be {answers!r}. Give a list of them, or a file.")
        texts = (cell_text(answer, "The list of answers") for answer in answers)
        return replace(self, answers=tuple(filter(None, texts)), source=self.GIVEN)

    def lacks_words_for(
        self, rows: Sequence[Example], backend: Backend, templates: Sequence[Template]
    ) -> bool:
        """Tell whether the model's one-token words would leave too many of these rows without an answer."""
        if "list words" not in backend.abilities:
            return True
        answered = [row for row in rows if row.answers]
        words = self.space(backend, templates).positions(answer for row in answered for answer in row.answers)
        return sum(words.keys().isdisjoint(row.answers) for row in answered) > _MOST_SKIPPED * len(answered)

    def joined_by(self, test: Sequence[Example]) -> Self:
        """Give it with the answers of these rows after its own, which keep their places."""
        answers = [*(self.answers or ()), *sorted({answer for row in test for answer in row.answers})]
        return replace(self, answers=tuple(dict.fromkeys(answers)), source=self.OPEN)

    def allows(self, spelling: str) -> bool:
        """Tell whether an answer may compete that a model spells so."""
        return True

    def space(self, backend: Backend, templates: Sequence[Template]) -> "AnswerSpace":
        if self.answers is not None:
            return AnswerSpace(self.answers, backend.spell, self)
        require(backend, "list words", "List the answers with --answers.")
        words = list(backend.vocabulary())
        if self.is_unspaced or any(has_unspaced(template.wording) for template in templates):
            words += cast("OpenBackend", backend).unspaced_words()
        return AnswerSpace(words, backend.spell, self)


FACTS = Facts("facts", ())


class AnswerSpace(Space):
    """The answers that compete. Those that the model cannot tell apart, as by case, are one answer."""

    outside = "an answer outside the list"
    remedy = "--answers sets the list, and allows answers of several tokens."

    def __init__(self, answers: Iterable[str], spell: Spell, task: Task = FACTS) -> None:
        self.task = task
        listed = list(dict.fromkeys(answers))
        spellings = spell(listed)
        firsts: dict[str, str] = {}
        for answer, spelling in zip(listed, spellings, strict=True):
            if spelling is not None:
                firsts.setdefault(spelling, answer)
        self.answers = self.words = tuple(firsts.values())
        self._positions = {spelling: position for position, spelling in enumerate(firsts)}
        self._spell = spell
        self._literal = set(listed) if getattr(task, "is_literal", False) else None
        unknown = [answer for answer, spelling in zip(listed, spellings, strict=True) if spelling is None]
        if unknown:
            warn(f"Left out {counted(len(unknown), 'answer')} that the model cannot spell: {some(unknown)}.")
        if merged := len(listed) - len(unknown) - len(self.words):
            warn(f"Merged {counted(merged, 'answer')} into others that the model reads as the same tokens.")
        if len(self.words) < 2:
            raise InputError("The model needs at least two answers that it can tell apart. Check --answers.")

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        distinct = [
            answer for answer in dict.fromkeys(answers) if self._literal is None or answer in self._literal
        ]
        spelled = zip(distinct, self._spell(distinct), strict=True)
        return {
            answer: self._positions[spelling] for answer, spelling in spelled if spelling in self._positions
        }
