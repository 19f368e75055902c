"""Stored runs, or results in memory: as a page, a table or a figure, and tested against each other."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from promptsearch.data.files import as_path
from promptsearch.errors import InputError, nearest, unknown
from promptsearch.report.caveats import run_caveats
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.report.comparisons import changes_between, comparison, differences
from promptsearch.report.exports import EXPORTS
from promptsearch.report.methods import run_methods
from promptsearch.report.page import runs_page
from promptsearch.report.references import bibtex
from promptsearch.report.reported import Reported
from promptsearch.report.run_charts import controls_chart, further_charts, gains_chart, scores_chart
from promptsearch.report.tables import relations, run_tables
from promptsearch.runs.folder import RESULT_FILE
from promptsearch.runs.pairing import Difference, Tested, difference_of
from promptsearch.runs.record import Record
from promptsearch.runs.stored import read_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Opened = Record | Reported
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
    report = _report(runs)
    if format in EXPORTS:
        return EXPORTS[format](_chosen("table", {own.name: own for own in report.exported_tables()}, table))
    return report.page() if format == "html" else bibtex(report.methods())


def figure(runs: Runs, chart: str | None = None) -> "Figure":
    """Give a chart of the page that `compare` makes, by default the first, as a Matplotlib figure."""
    from promptsearch.report.drawing import drawn  # Matplotlib takes a while to import.

    return drawn(chart_of(runs, chart))


def chart_of(runs: Runs, name: str | None) -> Chart:
    return _chosen("chart", {chart.name: chart for chart in _report(runs).charts()}, name)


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
class _Runs:
    """What there is to show of some runs. It answers as a study does."""

    records: dict[str, Record]

    def page(self) -> str:
        return runs_page(self.records)

    def methods(self) -> str:
        return " ".join(map(run_methods, self.records.values()))

    def charts(self) -> Iterable[Chart]:
        first, *others = self.records.values()
        own = [] if others else [controls_chart(first), *further_charts(first)]
        return filter(None, [*own, gains_chart(self.records), *scores_chart(self.records)])

    def exported_tables(self) -> list[Table]:
        records, (first, *others) = self.records, self.records.values()
        details = [differences(records), *changes_between(records)] if others else run_tables(first)
        tables = comparison(records), relations(records), *details
        # Where nothing is wrong or has changed, an empty table is the answer.
        may_be_empty = ("errors", "changed-rows", "changed-prompts")
        return [own.noting(run_caveats(records)) for own in tables if own.rows or own.name in may_be_empty]


def _report(runs: Runs) -> Reported | _Runs:
    opened = _named(runs)
    records = {name: run for name, run in opened.items() if isinstance(run, Record)}
    alone = next((run for run in opened.values() if isinstance(run, Reported)), None)
    if alone is not None and len(opened) > 1:
        raise InputError(
            "A sweep compares its own trials. Report on it alone, or on its winner's folder."
            if hasattr(alone, "winner")
            else "A study, a stress test or an audit has a page of its own. Report on it alone."
        )
    return alone or _Runs(records)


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
