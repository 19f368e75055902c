"""From a run's `shots` to its demonstrations."""

from collections.abc import Sequence
from typing import Any

from promptsearch.data.examples import ExampleReader
from promptsearch.errors import InputError
from promptsearch.records import Example
from promptsearch.runs.recipe import data_record
from promptsearch.tasks.demonstrations import Demonstrations, Shots, Written
from promptsearch.usage import used


def shots_from_flags(
    shots: int | None, shot_choice: Any = None, shot_order: Any = None, shots_from: Any = None
) -> Shots | None:
    if shots is None:
        if any(each is not None for each in (shot_choice, shot_order, shots_from)):
            raise InputError("--shot-choice, --shot-order and --shots-from need a number of --shots.")
        return None
    return Shots(shots, choice=shot_choice or "random", order=shot_order, rows=shots_from)


class ShotSource:
    """Reads the rows at once, so that bad ones are refused before a model is loaded."""

    def __init__(
        self, shots: int | Shots | None, reader: ExampleReader, train: Sequence[Example] | None = None
    ) -> None:
        self._shots = shots if isinstance(shots, Shots) else Shots(shots or 0)
        own = self._shots.rows
        self.rows = reader.labelled(own) if self._shots.k and own is not None else train or []
        if self._shots.k:
            used("shot_choice", "shot_order", "shots_from", *["train"] * (own is None))
        if self._shots.k and not any(row.answers for row in self.rows):
            raise InputError("Demonstrations need rows with labels or answers. Give some with --shots-from.")

    def draw(self, written: Written, seed: int) -> Demonstrations | None:
        return Demonstrations.drawn(self._shots, self.rows, written, seed) if self._shots.k else None


def shots_record(shown: Demonstrations | None) -> dict[str, Any] | None:
    if shown is None:
        return None
    shots = shown.shots
    return vars(shots) | {"rows": data_record(shots.rows)}
