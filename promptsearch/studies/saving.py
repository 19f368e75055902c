"""What the records of all studies can do."""

import os
import time
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from promptsearch.data.files import write_atomically
from promptsearch.pages.cells import Table
from promptsearch.pages.charts import Chart
from promptsearch.pages.html import PAGE_FILE, tables_page
from promptsearch.pages.summary import STARTER_CAUTION, cost_line
from promptsearch.runs.folder import claim_folder, finish_folder
from promptsearch.runs.record import Cost
from promptsearch.scoring.scorer import Scorer

TABLED_FORMAT = 1


class Saved(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    predictions: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)

    @abstractmethod
    def page(self) -> str:
        """The content of `report.html`."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """What can be exported, the main one first."""

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`. A part that does not apply is absent."""
        return self.model_dump(mode="json", exclude_none=True)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder, which must be new or empty."""
        with claim_folder(folder) as claimed:
            self.write(claimed)

    def write(self, claimed: Path) -> None:
        write_atomically(claimed / PAGE_FILE, self.page())
        finish_folder(claimed, self.to_dict(), self.predictions)


class Tabled(Saved):
    """A record whose page and whose terminal output are some lines, charts and tables."""

    title: ClassVar[str]
    format: int = TABLED_FORMAT
    starter_data: bool = False
    cost: Cost
    warnings: list[str]

    @abstractmethod
    def lines(self) -> Iterable[str]:
        """The finding first."""

    def charts(self) -> list[Chart]:
        return []

    def opening(self) -> list[str]:
        return [*self.lines(), *[STARTER_CAUTION] * self.starter_data]

    def page(self) -> str:
        lines = [*self.opening(), cost_line(self.cost)]
        return tables_page(self.title, lines, self.tables(), self.warnings, self.charts())


def cost_of(scorer: Scorer | None, started: float) -> Cost:
    queries, cached, usage = (scorer.queries, scorer.cached, dict(scorer.usage)) if scorer else (0, 0, {})
    return Cost(
        queries=queries, cached=cached, choosing=0, seconds=round(time.monotonic() - started, 2), **usage
    )
