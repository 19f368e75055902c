"""The best templates, with equal weights."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from promptsearch.choices import Combine
from promptsearch.ensemblers.base import check_settings
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable


@dataclass(frozen=True)
class TopK:
    """Use it with too few rows to fit weights, or as `TopK(1)` for the single best template."""

    top_k: int = 3
    _: KW_ONLY
    combine: Combine = "log-linear"

    def __post_init__(self) -> None:
        check_settings(self.top_k, self.combine)

    def fit(self, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
        return Ensemble({ranked.template: 1 / len(finalists) for ranked in finalists}, self.combine)


def top_1(*, combine: Combine = "log-linear") -> TopK:
    return TopK(1, combine=combine)
