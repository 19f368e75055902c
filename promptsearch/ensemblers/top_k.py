"""The best templates, with equal weights."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from pydantic import PositiveInt

from promptsearch.choices import Combine
from promptsearch.declarations import Settings
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable


@dataclass(frozen=True)
class TopK(Settings):
    """Use it with too few rows to fit weights, or as `TopK(1)` for the single best template."""

    top_k: PositiveInt = 3
    _: KW_ONLY
    combine: Combine = "log-linear"

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        return Ensemble({ranked.template: 1 / len(finalists) for ranked in finalists}, self.combine)


def top_1(*, combine: Combine = "log-linear") -> TopK:
    return TopK(1, combine=combine)
