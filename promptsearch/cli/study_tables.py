"""Studies and sweeps as tables for a terminal."""

from rich.console import Group, RenderableType

from promptsearch.report.summary import cost_line
from promptsearch.report.terminal import plain, render_table, spaced
from promptsearch.studies.record import Study
from promptsearch.sweeps.page import sweep_lines, sweep_tables
from promptsearch.sweeps.record import Sweep


def render_study(study: Study) -> RenderableType:
    shown = [table for table in study.tables() if table.name not in study.long_tables]
    tables = [Group(render_table(table), *[plain(table.note)] * bool(table.note)) for table in shown]
    closing = [*([plain(study.verdict, "bold")] if study.verdict else []), plain(cost_line(study.cost))]
    return spaced([Group(*map(plain, study.opening())), *tables, Group(*closing)])


def render_sweep(sweep: Sweep) -> RenderableType:
    return spaced([*map(render_table, sweep_tables(sweep)[:-1]), Group(*map(plain, sweep_lines(sweep)))])
