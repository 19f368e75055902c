"""What an ensembler is."""

from collections.abc import Sequence
from typing import Protocol

from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable


class Ensembler(Protocol):
    @property
    def top_k(self) -> int:
        """How many of the best templates it wants."""

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        """Weigh the finalists. The rows that they were ranked on cost nothing to read again."""
