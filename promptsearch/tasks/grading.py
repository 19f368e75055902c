"""Which rows can be scored, and which answers are right for each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from promptsearch.records import Example, Match
from promptsearch.tasks.base import Space

_EMPTY_INPUT = "an empty input"


@dataclass(frozen=True)
class GradedRows:
    """The rows that can be scored, each with its right answers, its own first; and the rest."""

    examples: list[Example]
    right: list[tuple[int, ...]]
    """Empty if the rows have no labels."""
    skipped: list[tuple[Example, str]]

    def commonest_answer(self) -> int:
        counts = Counter(answer for right in self.right for answer in right)
        return min(counts, key=lambda answer: (-counts[answer], answer))


def grade(examples: Sequence[Example], space: Space, match: Match, whole: Sequence[Example]) -> GradedRows:
    """Find each row's right answers. `whole` is the file of which `examples` may be a sample."""
    positions = space.positions(answer for example in whole for answer in example.answers)
    answers_of: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for example in whole if match == "any" else ():
        answers_of[example.question] += example.answers
    graded = GradedRows([], [], [])
    for example in examples:
        answers = (*example.answers, *answers_of[example.question])
        right = tuple(dict.fromkeys(positions[answer] for answer in answers if answer in positions))
        if not example.input:
            graded.skipped.append((example, _EMPTY_INPUT))
        elif not example.answers:
            graded.skipped.append((example, "an empty answer"))
        elif not right:
            graded.skipped.append((example, space.outside))
        else:
            graded.examples.append(example)
            graded.right.append(right)
    return graded


def ungraded(examples: Sequence[Example]) -> GradedRows:
    """Rows of which only the input is wanted."""
    empty = [(example, _EMPTY_INPUT) for example in examples if not example.input]
    return GradedRows([example for example in examples if example.input], [], empty)
