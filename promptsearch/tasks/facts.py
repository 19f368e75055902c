"""Factual probing: a closed list of answers, each of which is its own word."""

from collections.abc import Iterable

from promptsearch.errors import InputError, counted, some, warn
from promptsearch.records import Floats
from promptsearch.tasks.base import Spell


class AnswerSpace:
    """The answers that compete. Those that the model cannot tell apart, as by case, are one answer."""

    task = None
    outside = "an answer outside the list"
    remedy = "--answers sets the list, and allows answers of several tokens."

    def __init__(self, answers: Iterable[str], spell: Spell) -> None:
        listed = list(dict.fromkeys(answers))
        spellings = spell(listed)
        firsts: dict[str, str] = {}
        for answer, spelling in zip(listed, spellings, strict=True):
            if spelling is not None:
                firsts.setdefault(spelling, answer)
        self.answers = self.words = tuple(firsts.values())
        self._positions = {spelling: position for position, spelling in enumerate(firsts)}
        self._spell = spell
        unknown = [answer for answer, spelling in zip(listed, spellings, strict=True) if spelling is None]
        if unknown:
            warn(f"Left out {counted(len(unknown), 'answer')} that the model cannot spell: {some(unknown)}.")
        if merged := len(listed) - len(unknown) - len(self.words):
            warn(f"Merged {counted(merged, 'answer')} into others that the model reads as the same tokens.")
        if len(self.words) < 2:
            raise InputError("The model needs at least two answers that it can tell apart. Check --answers.")

    def positions(self, answers: Iterable[str]) -> dict[str, int]:
        distinct = list(dict.fromkeys(answers))
        spelled = zip(distinct, self._spell(distinct), strict=True)
        return {
            answer: self._positions[spelling] for answer, spelling in spelled if spelling in self._positions
        }

    def written(self, answer: str) -> str:
        return answer

    def from_words(self, scores: Floats) -> Floats:
        return scores

    def as_given(self) -> "AnswerSpace":
        return self
