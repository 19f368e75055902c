"""What the records of all studies have and do."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from promptsearch.config.recorded import RecordedRecipe
from promptsearch.data.files import write_atomically
from promptsearch.errors import counted, unknown
from promptsearch.report.cells import Table
from promptsearch.report.estimates import long_table
from promptsearch.report.exports import as_text
from promptsearch.report.methods import software_sentence
from promptsearch.report.page import PAGE_FILE, short_html, tables_page
from promptsearch.report.reported import Reported
from promptsearch.report.summary import STARTER_CAUTION, cost_line
from promptsearch.runs.estimates import Measured
from promptsearch.runs.folder import claim_folder, finish_folder
from promptsearch.runs.provenance import Provenance
from promptsearch.runs.record import Cost

if TYPE_CHECKING:
    import pandas as pd

STUDY_FORMAT = 1


class Rows(BaseModel):
    """A row with no answer is among those scored, and counts as wrong."""

    scored: int = 0
    skipped: int = 0
    truncated: int = 0
    unanswered: int = 0

    def __str__(self) -> str:
        blank = f", {self.unanswered:,} with no answer" * bool(self.unanswered)
        return f"{self.scored:,} scored, {self.skipped:,} skipped, {self.truncated:,} truncated{blank}"


class Study(Reported):
    """What `probe`, `stress`, `certify`, `protocol`, `entity_study` or `audit` found.

    It has the fields of its `result.json`, which depend on its `kind`. Scores are fractions.
    """

    model_config = ConfigDict(protected_namespaces=())

    title: ClassVar[str]
    newest_format: ClassVar[int] = STUDY_FORMAT
    method: ClassVar[str] = ""
    """For a paper, with the keys of its sources in brackets."""

    format: int = STUDY_FORMAT
    kind: str
    verdict: str | None = None
    by: str | None = None
    """The column by which the rows are grouped."""
    estimates: list[Measured] = Field(default=[], repr=False)
    """Every figure, with the system and the condition that it is of."""
    starter_data: bool = False
    cost: Cost
    warnings: list[str]
    provenance: Provenance | None = None
    predictions: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)

    def model_post_init(self, context: Any) -> None:
        self.verdict = self.verdict or self._finding()
        # The study's own fields give most of them, so one that an earlier release stored has its table too.
        self.estimates = list({line.key: line for line in [*self._estimates(), *self.estimates]}.values())

    def __str__(self) -> str:
        return "\n".join(
            [*self.opening(), *filter(None, [self.verdict]), *map(as_text, self.noted_tables()[:1])]
        )

    def __repr__(self) -> str:
        return f"<{self.title}. {'. '.join(line.rstrip('.') for line in islice(self.lines(), 2))}>"

    def _repr_html_(self) -> str:
        return short_html([*self.opening(), *filter(None, [self.verdict])], self.noted_tables()[:1])

    def to_frame(self, part: str | None = None) -> "pd.DataFrame":
        """Its main figures as a pandas frame; or another of its lists, such as "estimates"."""
        import pandas as pd

        lists = {name: value for name, value in self if isinstance(value, list) and name != "warnings"}
        if part is not None and part not in lists:
            raise unknown("part", part, lists)
        rows = self._main_rows() if part is None else lists[part]
        return pd.json_normalize(list(map(_fields, rows)), sep="_")

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder, which must be new or empty."""
        with claim_folder(folder) as claimed:
            self.copy_files(claimed)
            self.write(claimed)

    # The rest is not public.

    @abstractmethod
    def lines(self) -> Iterable[str]:
        """What was studied."""

    @abstractmethod
    def _estimates(self) -> Iterable[Measured]:
        """Give the lines that its other fields hold."""

    @abstractmethod
    def _main_rows(self) -> Sequence[BaseModel | Mapping[str, Any]]: ...

    def _finding(self) -> str | None:
        return None

    def methods(self) -> str:
        return f"{self.method} {software_sentence(self.provenance)}"

    def opening(self) -> list[str]:
        columns = self.provenance.column_lines() if self.provenance else ()
        return [*self.lines(), *columns, *[STARTER_CAUTION] * self.starter_data]

    def caveats(self) -> list[str]:
        return [*filter(None, [self.verdict, STARTER_CAUTION if self.starter_data else None]), *self.warnings]

    def exported_tables(self) -> list[Table]:
        return [
            *self.noted_tables(),
            long_table("estimates", "Estimates", self.estimates).noting(self.caveats()),
        ]

    def page(self) -> str:
        lines = [*filter(None, [self.verdict]), *self.opening(), cost_line(self.cost)]
        heat_maps_first = sorted(self.noted_tables(), key=lambda table: not table.shades)
        charts = list(self.charts())
        return tables_page(
            self.title, lines, heat_maps_first, self.warnings, charts, self.methods(), self.provenance
        )

    def write(self, claimed: Path) -> None:
        write_atomically(claimed / PAGE_FILE, self.page())
        finish_folder(claimed, self.to_dict(), self.predictions)


def _fields(row: BaseModel | Mapping[str, Any] | str) -> dict[str, Any]:
    if isinstance(row, Measured):
        return row.flat()
    if isinstance(row, BaseModel):
        return row.model_dump(exclude_none=True)
    return {"value": row} if isinstance(row, str) else dict(row)


def subject_lines(recipe: RecordedRecipe, prompts: Mapping[str, float], rows: Rows) -> Iterator[str]:
    """Say what a stress test or a certificate is about."""
    if prompts:
        asked = (
            next(iter(prompts)) if len(prompts) == 1 else f"an ensemble of {counted(len(prompts), 'prompt')}"
        )
        yield f"Model: {recipe.model}, with {asked}"
    yield f"Test rows: {rows}"
