"""Few-shot demonstrations: labelled rows, shown in the same template before the row that is asked about."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import get_args

import numpy as np

from promptsearch.choices import ShotChoice, ShotOrder
from promptsearch.cloze import Cloze
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import in_turns, shuffled
from promptsearch.data.tables import Data, is_path
from promptsearch.errors import InputError, counted, some, unknown, warn
from promptsearch.records import Example, Floats
from promptsearch.template import Template, columns_of
from promptsearch.text.matching import question_key
from promptsearch.text.ranking import Bm25

MOST_SHOTS = 1000
Written = Callable[[str], str | None]
"""From an answer as a file gives it to the word in the slot, or None if it has none."""


@dataclass(frozen=True)
class Shots:
    """`k` demonstrations from `rows`, by default the training rows. A row is never shown to itself.

    `random` and `balanced` show all rows the same ones, which a causal model then reads once. `nearest`
    picks by BM25 over words, and `similar` over three letters at a time, which suits names. The order is by
    default `nearest-last` for those two, and else `random`.
    """

    k: int
    _: KW_ONLY
    choice: ShotChoice = "random"
    order: ShotOrder | None = None
    separator: str = "\n\n"
    rows: Data | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.k, int) or not 0 <= self.k <= MOST_SHOTS:
            raise InputError(f"The number of shots must be from 0 to {MOST_SHOTS:,}, not {self.k!r}.")
        for value, known in (
            (self.choice, get_args(ShotChoice)),
            (self.order or "random", get_args(ShotOrder)),
        ):
            if value not in known:
                raise unknown("setting for shots", value, known)


class Demonstrations:
    """`pool` is all that can be shown, in a seeded order."""

    def __init__(self, shots: Shots, pool: Sequence[Example], seed: int) -> None:
        self.shots, self.pool, self.seed = shots, list(pool), seed
        self._keys = list(map(question_key, pool))
        self._for_question = lru_cache(maxsize=4096)(self._choose)

    def __reduce__(self) -> tuple[object, ...]:
        """Without the rows that the pool was drawn from, unless they are a path."""
        shots = self.shots if is_path(self.shots.rows) else replace(self.shots, rows=None)
        return type(self), (shots, self.pool, self.seed)

    @classmethod
    def drawn(cls, shots: Shots, rows: Sequence[Example], written: Written, seed: int) -> "Demonstrations":
        """Keep what is needed of `rows`: each input once, with a spare for a row that is itself shown."""
        usable = [
            Example(row.input, row.answers[:1], columns=row.columns)
            for row in rows
            if row.input and row.answers and written(row.answers[0])
        ]
        pool = list({question_key(row): row for row in shuffled(usable, seed)}.values())
        if len(pool) < shots.k:
            raise InputError(
                f"{shots.k} shots need as many labelled rows, but there {'is' if len(pool) == 1 else 'are'} "
                f"{counted(len(pool), 'usable one')}. Lower --shots, or give more rows with --shots-from."
            )
        if shots.choice == "balanced":
            groups = _by_answer(pool, written)[: shots.k + 1]
            pool = [row for group in groups for row in group[: shots.k + 1]]
        return cls(shots, pool[: shots.k + 1] if shots.choice == "random" else pool, seed)

    def fill(self, template: Template, example: Example, written: Written) -> Cloze:
        if missing := [name for name in columns_of([template]) if name not in self.pool[0].columns]:
            raise InputError(
                f"The demonstrations have no column {some(missing)}, which {some([template])} needs. "
                "Give rows that have it with --shots-from."
            )
        shown = []
        for row in self._for_question(question_key(example), written):
            if (word := written(row.answers[0])) is None:
                raise InputError(
                    f"A demonstration has the label {some(row.answers)}, which is not in --labels."
                )
            shown.append((template.fill(row.input, row.columns), word))
        return template.fill(example.input, example.columns).following(shown, self.shots.separator)

    def _choose(self, question: tuple[str, ...], written: Written) -> list[Example]:
        shots = self.shots
        is_searched = shots.choice in ("nearest", "similar")
        order = shots.order or ("nearest-last" if is_searched else "random")
        places = range(len(self.pool))
        by_nearness = is_searched or order.startswith("nearest")
        nearest = np.argsort(-self._nearness(question), kind="stable").tolist() if by_nearness else []
        candidates = nearest if is_searched else places
        others = [self.pool[place] for place in candidates if self._keys[place] != question]
        if shots.choice == "balanced":
            others = in_turns(_by_answer(others, written))
        if len(others) < shots.k:
            warn("A row that is among the demonstrations gets one fewer, since there is no spare.")
        # Another seed than the pool's, or the order would follow the choice.
        chosen = shuffled(others[: shots.k], self.seed + 1)
        if order == "by-answer":
            return sorted(chosen, key=lambda row: written(row.answers[0]) or "")
        if order.startswith("nearest"):
            ranks = {self._keys[place]: rank for rank, place in enumerate(nearest)}
            return sorted(chosen, key=lambda row: ranks[question_key(row)], reverse=order == "nearest-last")
        return chosen

    def _nearness(self, question: tuple[str, ...]) -> Floats:
        return self._index.scores(" ".join(question))

    @cached_property
    def _index(self) -> Bm25:
        return Bm25(map(" ".join, self._keys), by_letters=self.shots.choice == "similar")


def _by_answer(rows: Sequence[Example], written: Written) -> list[list[Example]]:
    groups: dict[str | None, list[Example]] = defaultdict(list)
    for row in rows:
        groups[written(row.answers[0])].append(row)
    return list(groups.values())


class ShotSource:
    """Reads the rows at once, so that bad ones are refused before a model is loaded."""

    def __init__(
        self, shots: int | Shots | None, reader: ExampleReader, train: Sequence[Example] | None = None
    ) -> None:
        self._shots = shots if isinstance(shots, Shots) else Shots(shots or 0)
        given_rows = self._shots.rows
        self.rows = reader.labelled(given_rows) if self._shots.k and given_rows is not None else train or []
        if self._shots.k and not any(row.answers for row in self.rows):
            raise InputError("Demonstrations need rows with labels or answers. Give some with --shots-from.")

    @property
    def are_shown(self) -> bool:
        return self._shots.k > 0

    def draw(self, written: Written, seed: int) -> Demonstrations | None:
        return Demonstrations.drawn(self._shots, self.rows, written, seed) if self._shots.k else None
