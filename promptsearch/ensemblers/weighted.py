"""Weights in proportion to the ranker's scores (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from pydantic import PositiveInt

from promptsearch.choices import Combine
from promptsearch.declarations import Settings
from promptsearch.ensemblers.top_k import TopK
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable


@dataclass(frozen=True)
class Weighted(Settings):
    """Use it without labels. The published form averages probabilities, hence `linear`."""

    top_k: PositiveInt = 3
    _: KW_ONLY
    combine: Combine = "linear"

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        scores = {ranked.template: ranked.score for ranked in finalists if ranked.score > 0}
        if not scores:
            return TopK(self.top_k, combine=self.combine).fit(table, finalists)
        total = sum(scores.values())
        return Ensemble({template: score / total for template, score in scores.items()}, self.combine)
