"""One page that needs no other file. Everything in it is escaped, and it may load and run nothing else."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from promptsearch.report import run_charts, summary
from promptsearch.report.caveats import comparison_cautions, run_caveats
from promptsearch.report.cells import Table, printable
from promptsearch.report.charts import Chart
from promptsearch.report.comparisons import changes_between, comparison, differences
from promptsearch.report.exports import EXPORTS, SUFFIXES
from promptsearch.report.methods import run_methods
from promptsearch.report.references import bibtex, with_citations
from promptsearch.report.tables import relations, run_tables
from promptsearch.runs.provenance import Provenance
from promptsearch.runs.record import Record

PAGE_FILE = "report.html"
_MOST_ROWS = 2000
_MOST_ROWS_AMONG_SEVERAL_RUNS = 200
_MOST_ROWS_IN_A_NOTEBOOK = 20
_MOST_CHARACTERS_OF_A_CELL = 1000


def runs_page(records: Mapping[str, Record]) -> str:
    several = len(records) > 1
    most = _MOST_ROWS_AMONG_SEVERAL_RUNS if several else _MOST_ROWS
    runs = [
        {
            "name": name,
            "record": record,
            "settings": [
                *summary.setting_lines(record),
                *summary.method_lines(record),
                summary.cost_line(record.cost),
            ],
            "findings": list(summary.finding_lines(record)),
            "tables": {
                table.name: _shortened(table.noting(run_caveats({name: record})), most)
                for table in run_tables(record)
            },
            "methods": run_methods(record),
            "controls_chart": run_charts.controls_chart(record),
            "charts": run_charts.further_charts(record),
        }
        for name, record in records.items()
    ]
    return _render(
        "runs.html",
        title=f"{len(records)} runs" if several else next(iter(records)),
        runs=runs,
        starter_caution=summary.STARTER_CAUTION,
        comparison=comparison(records).noting(run_caveats(records)) if several else None,
        differences=differences(records).noting(run_caveats(records)),
        gains_chart=run_charts.gains_chart(records),
        scores_charts=run_charts.scores_chart(records),
        changes=[_shortened(table, most) for table in changes_between(records) if table.rows],
        cautions=comparison_cautions(records),
        relations=relations(records).noting(run_caveats(records)),
    )


def tables_page(
    title: str,
    lines: Sequence[str],
    tables: Sequence[Table],
    warnings: Sequence[str],
    figures: Sequence[Chart],
    methods: str,
    provenance: Provenance | None,
) -> str:
    parts = {"tables": [_shortened(table, _MOST_ROWS) for table in tables], "charts": figures}
    return _render(
        "tables.html",
        title=title,
        lines=lines,
        warnings=warnings,
        methods=methods,
        provenance=provenance,
        **parts,
    )


def short_html(lines: Sequence[str], tables: Sequence[Table]) -> str:
    """For a notebook, which has a style of its own."""
    shown = [_shortened(table, _MOST_ROWS_IN_A_NOTEBOOK) for table in tables if table.rows]
    return _render("short.html", lines=lines, tables=shown)


def _shortened(table: Table, most: int) -> Table:
    def cell(text: str) -> str:
        return text if len(text) <= _MOST_CHARACTERS_OF_A_CELL else text[:_MOST_CHARACTERS_OF_A_CELL] + "…"

    cut = (
        f" These are the first {most:,} of {len(table.rows):,} rows. `promptsearch report` exports them all."
    )
    rows = [list(map(cell, row)) for row in table.rows[:most]]
    return replace(table, rows=rows, note=table.note + cut * (len(table.rows) > most))


def _downloads(table: Table) -> list[tuple[str, str, str]]:
    """A label, a file name and an address that holds the file. The mark lets Excel know UTF-8."""
    labels = {"csv": "CSV", "markdown": "Markdown", "latex": "LaTeX"}
    return [
        (
            labels[name],
            table.name + SUFFIXES[name],
            "data:text/plain;charset=utf-8;base64,"
            + _base64(export(table).encode("utf-8-sig" if name == "csv" else "utf-8")),
        )
        for name, export in EXPORTS.items()
    ]


def _svg(chart: Chart) -> str:
    from promptsearch.report.drawing import as_svg  # Matplotlib takes a while to import.

    return as_svg(chart)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _render(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("promptsearch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    for part in ("page.css", "page.js"):
        text = (files("promptsearch.report") / "templates" / part).read_text(encoding="utf-8")
        environment.globals[part.replace(".", "_")] = {
            "text": text,
            "hash": _base64(hashlib.sha256(text.encode()).digest()),
        }
    environment.globals.update(downloads=_downloads, svg=_svg, with_citations=with_citations, bibtex=bibtex)
    return environment
