"""A sweep as tables for a terminal."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from promptsearch.report.terminal import plain, render_table, spaced
from promptsearch.sweeps.page import sweep_lines, sweep_tables

if TYPE_CHECKING:
    from promptsearch.sweeps.record import Sweep


def render_sweep(sweep: "Sweep") -> RenderableType:
    return spaced([*map(render_table, sweep_tables(sweep)[:-1]), Group(*map(plain, sweep_lines(sweep)))])
