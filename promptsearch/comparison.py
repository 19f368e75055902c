"""Stored runs, or results in memory: as a page, a table or a figure, and tested against each other."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from promptsearch.data.files import as_path
from promptsearch.errors import InputError, nearest, unknown
from promptsearch.report.caveats import run_caveats
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart, gains_chart, run_charts
from promptsearch.report.comparisons import comparison, differences
from promptsearch.report.exports import EXPORTS
from promptsearch.report.methods import run_methods
from promptsearch.report.page import runs_page
from promptsearch.report.references import bibtex
from promptsearch.report.tables import relations, run_tables
from promptsearch.runs.folder import RESULT_FILE
from promptsearch.runs.pairing import Difference, Tested, difference_of
from promptsearch.runs.record import Record
from promptsearch.runs.stored import read_folder
from promptsearch.studies.record import Study
from promptsearch.sweeps.page import sweep_charts, sweep_page, sweep_tables
from promptsearch.sweeps.record import Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Opened = Record | Sweep | Study
Run = str | os.PathLike[str] | Opened
Runs = Run | Sequence[Run] | Mapping[str, Run]
Part = TypeVar("Part", Table, Chart)
_FORMATS = ("html", *EXPORTS, "bibtex")


def compare(
    runs: Runs,
    *,
    format: Literal["html", "csv", "markdown", "latex", "bibtex"] = "html",  # noqa: A002
    table: str | None = None,
) -> str:
    """A page for some runs or results, or for one study or sweep; in another format, one of its tables.

    A mapping gives the runs their names. The default table is `runs`, a study's first or a sweep's `trials`.
    `bibtex` gives the sources of the methods that were used.
    """
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    if format not in EXPORTS and table is not None:
        whole = "A page has every table" if format == "html" else "BibTeX is no table"
        raise InputError(f"{whole}. For one, give --format=csv, markdown or latex.")
    report = Report(_named(runs))
    if format in EXPORTS:
        return EXPORTS[format](report.table(table))
    return report.page() if format == "html" else bibtex(report.methods())


def figure(runs: Runs, chart: str | None = None) -> "Figure":
    """Give a chart of the page that `compare` makes, by default the first, as a Matplotlib figure."""
    from promptsearch.report.drawing import drawn  # Matplotlib takes a while to import.

    return drawn(chart_of(runs, chart))


def chart_of(runs: Runs, name: str | None) -> Chart:
    return _chosen("chart", {chart.name: chart for chart in Report(_named(runs)).charts()}, name)


def difference(a: Run | Tested, b: Run | Tested, *, clustered: bool = True) -> Difference:
    """Test the score of `a` less that of `b`, paired on the test rows that both have.

    Each is a result, a run folder, or cells from a probing study's `select`. Where the rows are of several
    relations, those are the sample, so the finding is one about relations like them. With `clustered=False`
    it is about just these relations.
    """
    return difference_of(_tested(a), _tested(b), clustered=clustered)


def _tested(run: Run | Tested) -> Tested:
    if isinstance(run, Tested):
        return run
    [opened] = _named([run]).values()
    if isinstance(opened, Record) and opened.metrics:
        return Tested.of(opened)
    if hasattr(opened, "select"):
        return opened.select()  # type: ignore[no-any-return]
    raise InputError(
        "A difference takes results with test rows, or cells of a probing study. For a sweep, give its "
        "winner's folder."
    )


@dataclass
class Report:
    """What there is to show of some runs, or of one study or sweep."""

    opened: dict[str, Opened]

    @cached_property
    def _alone(self) -> Study | Sweep | None:
        alone = next((run for run in self.opened.values() if not isinstance(run, Record)), None)
        if alone is not None and len(self.opened) > 1:
            raise InputError(
                "A study, a stress test or an audit has a page of its own. Report on it alone."
                if isinstance(alone, Study)
                else "A sweep compares its own trials. Report on it alone, or on its winner's folder."
            )
        return alone

    @property
    def _records(self) -> dict[str, Record]:
        return {name: run for name, run in self.opened.items() if isinstance(run, Record)}

    def page(self) -> str:
        if isinstance(self._alone, Sweep):
            return sweep_page(self._alone)
        return self._alone.page() if self._alone else runs_page(self._records)

    def methods(self) -> str:
        if isinstance(self._alone, Study):
            return self._alone.methods()
        return " ".join(map(run_methods, [self._alone.winner] if self._alone else self._records.values()))

    def charts(self) -> Iterable[Chart]:
        if self._alone:
            return sweep_charts(self._alone) if isinstance(self._alone, Sweep) else self._alone.charts()
        gains, (first, *others) = gains_chart(self._records), self._records.values()
        return filter(None, [*([] if others else run_charts(first)), gains])

    def table(self, name: str | None) -> Table:
        known = {table.name: table for table in self._tables() if table.rows or table.name == "errors"}
        return _chosen("table", known, name)

    def _tables(self) -> list[Table]:
        if self._alone:
            return (
                sweep_tables(self._alone)[::-1]
                if isinstance(self._alone, Sweep)
                else self._alone.noted_tables()
            )
        records = self._records
        details = run_tables(next(iter(records.values()))) if len(records) == 1 else [differences(records)]
        return [
            table.noting(run_caveats(records))
            for table in (comparison(records), relations(records), *details)
        ]


def _chosen(what: str, known: Mapping[str, Part], name: str | None) -> Part:
    if not known:
        raise InputError(f"This run has no {what} to export.")
    if name is not None and name not in known:
        raise InputError(
            f"There is no {what} {name!r} here. Choose from {', '.join(known)}.{nearest(name, known)}"
        )
    return known[name or next(iter(known))]


def _named(given: Any) -> dict[str, Opened]:
    """A folder goes by its name, or by its path if another has that name too."""
    if isinstance(given, Mapping) and given:
        return {str(name): opened for name, run in given.items() for opened in _named([run]).values()}
    runs = list(given) if isinstance(given, list | tuple | Mapping) else [given]
    if not runs:
        raise InputError("Give at least one run.")
    paths = {place: as_path(run) for place, run in enumerate(runs) if isinstance(run, str | os.PathLike)}
    folders = {place: path.parent if path.name == RESULT_FILE else path for place, path in paths.items()}
    names = [folder.resolve().name for folder in folders.values()]
    opened: dict[str, Opened] = {}
    for place, run in enumerate(runs):
        if (folder := folders.get(place)) is not None:
            name = folder.resolve().name
            opened[name if names.count(name) == 1 else str(folder)] = read_folder(folder)
        elif isinstance(run, Opened):
            opened[f"Run {place + 1}"] = run
        else:
            raise InputError(f"A {type(run).__name__} is no run. Give a run folder, a result or a study.")
    return opened
