"""Factual probing: a closed list of answers, and which of them are right for each row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from promptsearch.errors import InputError, counted, some, warn
from promptsearch.records import Example, Match

Spell = Callable[[Sequence[str]], list[str | None]]
OUTSIDE_LIST = "an answer outside the list"


class AnswerSpace:
    """The answers that compete. Those that the model cannot tell apart, as by case, are one answer."""

    def __init__(self, answers: Iterable[str], spell: Spell) -> None:
        listed = list(dict.fromkeys(answers))
        spellings = spell(listed)
        firsts: dict[str, str] = {}
        for answer, spelling in zip(listed, spellings, strict=True):
            if spelling is not None:
                firsts.setdefault(spelling, answer)
        self.words = tuple(firsts.values())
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
        """The place in `words` of each answer that has one."""
        distinct = list(dict.fromkeys(answers))
        spelled = zip(distinct, self._spell(distinct), strict=True)
        return {
            answer: self._positions[spelling] for answer, spelling in spelled if spelling in self._positions
        }


@dataclass(frozen=True)
class GradedRows:
    """The rows that can be scored, each with its right answers, its own first; and the rest."""

    examples: list[Example]
    right: list[tuple[int, ...]]
    skipped: list[tuple[Example, str]]

    def commonest_answer(self) -> int:
        counts = Counter(answer for right in self.right for answer in right)
        return min(counts, key=lambda answer: (-counts[answer], answer))


def grade(
    examples: Sequence[Example], space: AnswerSpace, match: Match, whole: Sequence[Example]
) -> GradedRows:
    """Find each row's right answers. `whole` is the file of which `examples` may be a sample."""
    positions = space.positions(answer for example in whole for answer in example.answers)
    answers_of: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for example in whole if match == "any" else ():
        answers_of[_question(example)] += example.answers
    graded = GradedRows([], [], [])
    for example in examples:
        answers = (*example.answers, *answers_of[_question(example)])
        right = tuple(dict.fromkeys(positions[answer] for answer in answers if answer in positions))
        if not example.input:
            graded.skipped.append((example, "an empty input"))
        elif not example.answers:
            graded.skipped.append((example, "an empty answer"))
        elif not right:
            graded.skipped.append((example, OUTSIDE_LIST))
        else:
            graded.examples.append(example)
            graded.right.append(right)
    return graded


def _question(example: Example) -> tuple[str, ...]:
    return example.input, *example.columns.values()
