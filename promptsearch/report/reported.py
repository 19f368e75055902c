"""What a study and a sweep have in common: some lines, tables and charts, and the page that holds them."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.runs.copies import Loadable


class Reported(Loadable):
    long_tables: ClassVar[tuple[str, ...]] = ()
    """The names of those that a terminal does not show."""

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `result.json`. A part that does not apply is absent."""
        return self.model_dump(mode="json", exclude_none=True)

    # The rest is not public.

    @abstractmethod
    def tables(self) -> list[Table]:
        """Give the main one first."""

    @abstractmethod
    def charts(self) -> Iterable[Chart]: ...

    @abstractmethod
    def caveats(self) -> list[str]:
        """Give what a reader of any of its tables must also be told."""

    @abstractmethod
    def methods(self) -> str:
        """Give a paragraph for a paper, with the keys of its sources in brackets."""

    @abstractmethod
    def page(self) -> str: ...

    def noted_tables(self) -> list[Table]:
        return [table.noting(self.caveats()) for table in self.tables() if table.rows]

    def exported_tables(self) -> list[Table]:
        """Give those that `report` can write, which may be more than a page shows."""
        return self.noted_tables()
