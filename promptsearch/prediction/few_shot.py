"""From a run's `shots` to its demonstrations."""

from collections.abc import Sequence

from promptsearch.data.examples import ExampleReader
from promptsearch.errors import InputError
from promptsearch.records import Example
from promptsearch.tasks.demonstrations import Demonstrations, Shots, Written
from promptsearch.usage import used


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
