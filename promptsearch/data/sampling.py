"""Seeded orders and splits. They hash each row's content, so a file's row order changes nothing."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TypeVar

import xxhash

from promptsearch.records import Example

HELD_OUT_SHARE = 0.3
Item = TypeVar("Item")


def shuffled(examples: Sequence[Example], seed: int | None) -> list[Example]:
    """None is for an order that the run's seed is not to change."""
    repeats: Counter[str] = Counter()

    def draw(example: Example) -> int:
        content = _content(example)
        repeats[content] += 1
        return _draw(f"{repeats[content]} {content}", seed or 0)

    return sorted(examples, key=draw)


def sample(examples: Sequence[Example], size: int | None, seed: int) -> list[Example]:
    """A seeded sample, in the file's order."""
    drawn = examples if size is None or size >= len(examples) else shuffled(examples, seed)[:size]
    return sorted(drawn, key=lambda example: example.row)


def streamed_sample(examples: Iterable[Example], size: int, seed: int) -> list[Example]:
    """The same sample, with no more than it in memory. The repeats are counted in a scratch file."""
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE seen (content INTEGER PRIMARY KEY, times)")

        def draw(example: Example) -> int:
            key = [_draw(content := _content(example), 0) - 2**63]
            scratch.execute(
                "INSERT INTO seen VALUES (?, 1) ON CONFLICT (content) DO UPDATE SET times = times + 1", key
            )
            [times] = scratch.execute("SELECT times FROM seen WHERE content = ?", key).fetchone()
            return _draw(f"{times} {content}", seed)

        return sorted(heapq.nsmallest(size, examples, key=draw), key=lambda example: example.row)


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Split into training and test rows, with all the rows of one input on the same side."""
    inputs = _inputs_in_order(examples, seed)
    held = set(inputs[: max(1, round(HELD_OUT_SHARE * len(inputs)))])
    return [row for row in examples if row.input not in held], [row for row in examples if row.input in held]


def folds_of(examples: Sequence[Example], folds: int, seed: int) -> list[int]:
    """Give each row's fold, from 0. All the rows of one input are in the same."""
    fold_of = {text: place % folds for place, text in enumerate(_inputs_in_order(examples, seed))}
    return [fold_of[example.input] for example in examples]


def _inputs_in_order(examples: Sequence[Example], seed: int) -> list[str]:
    return sorted({example.input for example in examples}, key=lambda text: _draw(text, seed))


def row_digest(example: Example) -> str:
    """Lets a predictor know its training rows again without storing their text."""
    return xxhash.xxh3_64_hexdigest(_content(example).encode())


def _content(example: Example) -> str:
    return "\t".join([example.input, *example.answers, *example.columns.values()])


def _draw(text: str, seed: int) -> int:
    return xxhash.xxh3_64_intdigest(f"{seed} {text}".encode())


def in_turns(groups: Sequence[Sequence[Item]]) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    return [
        group[place]
        for place in range(max(map(len, groups), default=0))
        for group in groups
        if place < len(group)
    ]
