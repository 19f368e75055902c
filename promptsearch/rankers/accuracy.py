"""Ranking by accuracy on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptsearch.rankers.racing import race
from promptsearch.records import Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


@dataclass(frozen=True)
class Accuracy:
    """Use it when training rows have answers. Ties go to the higher mean log-probability of those."""

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            outcomes = table.outcomes(entrants, rows)
            # Rounding keeps the noise of batching from deciding between equal templates.
            tie_breaks = outcomes.log_probabilities.mean(axis=1).round(4)
            return list(zip(outcomes.correct.mean(axis=1).tolist(), tie_breaks.tolist(), strict=True))

        return race(table, templates, judge, budget, finalists)
