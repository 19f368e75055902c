"""Studies and sweeps as tables for a terminal."""

from dataclasses import replace

from rich.console import Group, RenderableType

from promptsearch.report.cells import Table
from promptsearch.report.summary import cost_line
from promptsearch.report.terminal import plain, render_table, spaced
from promptsearch.studies.record import Study
from promptsearch.sweeps.record import Sweep

_MOST_TRIALS_SHOWN = 10


def render_study(study: Study) -> RenderableType:
    shown = [table for table in study.noted_tables() if table.name not in study.long_tables]
    closing = [*([plain(study.verdict, "bold")] if study.verdict else []), plain(cost_line(study.cost))]
    return spaced([Group(*map(plain, study.opening())), *map(_with_note, shown), Group(*closing)])


def render_sweep(sweep: Sweep) -> RenderableType:
    trials, *others = sweep.noted_tables()
    if (hidden := len(trials.rows) - _MOST_TRIALS_SHOWN) > 0:
        note = f"{trials.note} The page has {hidden:,} more trials."
        trials = replace(trials, rows=trials.rows[:_MOST_TRIALS_SHOWN], note=note)
    return spaced([_with_note(trials), *map(render_table, others), Group(*map(plain, sweep.lines()))])


def _with_note(table: Table) -> RenderableType:
    return Group(render_table(table), plain(table.note)) if table.note else render_table(table)
