"""Which rows can be scored, and which answers are right for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from promptsearch.choices import Match
from promptsearch.data.cells import answers_in
from promptsearch.data.columns import Column
from promptsearch.data.sampling import in_turns
from promptsearch.errors import warn
from promptsearch.records import Bools, Example
from promptsearch.tasks.base import Space
from promptsearch.tasks.layout import field_named
from promptsearch.tasks.own_metric import names_code, only_a_name
from promptsearch.text.matching import name_key

_EMPTY_INPUT = "an empty input"
_ALIASES = Column("aliases", ("obj_aliases", "aliases"))


@dataclass(frozen=True)
class GradedRows:
    """The rows that can be scored, each with its right answers, its own first; and the rest."""

    examples: list[Example]
    right: list[tuple[int, ...]]
    """Empty if the rows have no labels. A true answer that does not compete has a place below zero."""
    skipped: list[tuple[Example, str]]

    def part(self, places: Iterable[int]) -> "GradedRows":
        places = list(places)
        right = [self.right[place] for place in places] if self.right else []
        return GradedRows([self.examples[place] for place in places], right, [])

    def skipping(self, is_skipped: Callable[[Example], bool], reason: str) -> "GradedRows":
        skipped = {place: row for place, row in enumerate(self.examples) if is_skipped(row)}
        kept = self.part(place for place in range(len(self.examples)) if place not in skipped)
        return replace(kept, skipped=self.skipped + [(row, reason) for row in skipped.values()])

    def __add__(self, other: "GradedRows") -> "GradedRows":
        return GradedRows(self.examples + other.examples, self.right + other.right, [])

    def by_turns(self) -> "GradedRows":
        """Reorder the rows so that the answers take turns, and the first rows have each about as often."""
        places: dict[int, list[int]] = defaultdict(list)
        for place, right in enumerate(self.right):
            places[right[0]].append(place)
        return self.part(in_turns(list(places.values()))) if self.right else self

    def right_if(self, answer: int) -> Bools:
        """The rows that one constant answer gets right."""
        return np.array([answer in right for right in self.right])

    def commonest_answer(self) -> int:
        counts = Counter(answer for right in self.right for answer in right if answer >= 0)
        return min(counts, key=lambda answer: (-counts[answer], answer))


def grade(
    examples: Sequence[Example],
    space: Space,
    match: Match,
    whole: Sequence[Example],
    *,
    keep_unlisted: bool = False,
) -> GradedRows:
    """Find each row's right answers. `whole` is the file of which `examples` may be a sample.

    A row whose answer does not compete is skipped, or with `keep_unlisted` kept and always wrong.
    """
    for metric in filter(names_code, space.task.metrics):
        raise only_a_name(metric)
    marks = sum(len(row.marks) for row in examples)
    examples, whole = ([space.task.prepared(row) for row in rows] for rows in (examples, whole))
    if lost := marks - sum(len(row.marks) for row in examples):
        warn(f"{lost:,} of the rows' {marks:,} entities are of unlisted types, and do not count.")
    answers_of: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for example in () if match == "row" else whole:
        answers_of[example.question] += (
            *example.answers,
            *(aliases_of(example) if match == "aliases" else ()),
        )
    if match == "aliases" and not any(map(aliases_of, whole)):
        warn(f"No row has an alias in a column named {' or '.join(_ALIASES.names)}.")
    positions = space.positions(chain(*(example.answers for example in whole), *answers_of.values()))
    graded, unlisted = GradedRows([], [], []), dict[str, int]()
    keep_unlisted = keep_unlisted and bool(positions)
    for example, reason in zip(examples, space.task.reasons_to_skip(examples), strict=True):
        answers = (*example.answers, *answers_of[example.question])
        right = tuple(dict.fromkeys(positions[answer] for answer in answers if answer in positions))
        if keep_unlisted and example.answers and not right:
            right = (unlisted.setdefault(example.answers[0].casefold(), -1 - len(unlisted)),)
        if not example.input:
            graded.skipped.append((example, _EMPTY_INPUT))
        elif not example.answers:
            graded.skipped.append((example, "an empty answer"))
        elif reason or not right:
            graded.skipped.append((example, reason or space.outside))
        else:
            graded.examples.append(example)
            graded.right.append(right)
    return graded


def aliases_of(example: Example) -> tuple[str, ...]:
    return answers_in(field_named(example.fields, *_ALIASES.names), f"Row {example.row}")


def regraded(rows: GradedRows, examples: Sequence[Example], space: Space) -> GradedRows:
    """With a perturbed version of each row. A transformation may have changed its answer."""
    positions = space.positions(answer for row in examples for answer in row.answers)
    right = [
        truths if new.answers == old.answers else tuple(positions[answer] for answer in new.answers)
        for old, new, truths in zip(rows.examples, examples, rows.right, strict=False)
    ]
    return GradedRows(list(examples), right, [])


def holds_its_answer(example: Example) -> bool:
    """Whether the answer can be copied from the input, as Honda from "Honda Civic"."""
    return any(f" {name_key(answer)} " in f" {name_key(example.input)} " for answer in example.answers[:1])


def ungraded(examples: Sequence[Example]) -> GradedRows:
    """Rows of which only the input is wanted."""
    empty = [(example, _EMPTY_INPUT) for example in examples if not example.input]
    return GradedRows([example for example in examples if example.input], [], empty)
