"""Studies as tables for a terminal."""

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from promptsearch.pages.summary import cost_line
from promptsearch.report.terminal import plain, render_table, spaced
from promptsearch.studies.tables import setting_lines, study_tables

if TYPE_CHECKING:
    from promptsearch.studies.saving import Tabled
    from promptsearch.studies.study import Study


def render_study(study: "Study") -> RenderableType:
    tables = map(render_table, study_tables(study)[:-1])
    return spaced([Group(*map(plain, setting_lines(study))), *tables, plain(cost_line(study.cost))])


def render_tabled(found: "Tabled") -> RenderableType:
    finding, *more = found.opening()
    tables = [Group(render_table(each), *[plain(each.note)] * bool(each.note)) for each in found.tables()]
    return spaced(
        [Group(*map(plain, more)), *tables, Group(plain(finding, "bold"), plain(cost_line(found.cost)))]
    )
