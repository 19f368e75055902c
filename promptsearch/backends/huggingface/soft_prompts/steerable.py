"""What masked and causal models do with soft prompts: tune them, and score under them."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Self

import torch

from promptsearch.backends.huggingface.answerwise import Answerwise
from promptsearch.backends.huggingface.soft_prompts.steering import shape_for, steering
from promptsearch.backends.huggingface.soft_prompts.tuning import Exercise, Tuner
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.backends.soft import Lesson, SoftTemplate, Tuned
from promptsearch.errors import InputError, ModelError
from promptsearch.records import Span
from promptsearch.template import Cloze

# It is part of the cache's key, so raise it when tuning changes.
_METHOD = 1


class Steerable(Answerwise):
    @abstractmethod
    def _exercise(self, cloze: Cloze, answer: str) -> Exercise: ...

    def tune(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int, memo: Memo) -> Tuned:
        self._require_slot_scoring()
        exercises = [[self._exercise(*lesson) for lesson in part] for part in (lessons, held)]

        def compute(missing: list[None]) -> Iterator[dict[None, bytes]]:
            tuner = Tuner(self._model, shortcuts=self._current()._takes_shortcuts)
            tuned = tuner.fit(exercises[0], exercises[1], seed)
            memo.charge({"queries": tuner.passes})
            yield {None: bytes([tuned.epochs]) + as_bytes(tuned.vectors)}

        [stored] = self._recall(
            memo, f"tune {_METHOD} {seed}", {None: repr(exercises).encode()}, compute
        ).values()
        return Tuned(as_floats(stored[1:]).reshape(shape_for(self._model)), stored[0])

    def steered(self, template: SoftTemplate) -> Self:
        self._require_slot_scoring()
        if template.vectors.shape != shape_for(self._model):
            raise ModelError(
                f"The soft prompt was tuned for a model of another size than {self.name}. Use that."
            )
        steered = self.scored_by(self._scoring)
        # The workers' copies lack the vectors.
        steered._soft, steered.copies = template, None
        return steered

    def _steering(self, length: int, slots: Sequence[Span]) -> AbstractContextManager[None]:
        if self._soft is None:
            return nullcontext()
        return steering(self._model, torch.tensor(self._soft.vectors), length, slots)

    def _require_slot_scoring(self) -> None:
        if self._scoring != "slot":
            raise InputError("A soft prompt is tuned for the slot's own score. Drop --scoring=sentence.")
