"""Stress tests and certificates as tables for a terminal."""

from rich.console import Group, RenderableType

from promptsearch.pages.summary import cost_line
from promptsearch.report.terminal import plain, render_table, spaced
from promptsearch.studies.robustness.certificate_record import (
    Certificates,
    certificate_lines,
    certified_table,
)
from promptsearch.studies.robustness.stress_page import stress_lines, stress_tables
from promptsearch.studies.robustness.stress_record import Stress


def render_stress(stress: Stress) -> RenderableType:
    shown = [each for each in stress_tables(stress) if each.name not in ("by-severity", "flips")]
    tables = [Group(render_table(each), *[plain(each.note)] * bool(each.note)) for each in shown]
    closing = Group(plain(stress.verdict, "bold"), plain(cost_line(stress.cost)))
    return spaced([Group(*map(plain, stress_lines(stress))), *tables, closing])


def render_certificates(found: Certificates) -> RenderableType:
    table = certified_table(found)
    closing = Group(plain(table.note), plain(cost_line(found.cost)))
    return spaced([Group(*map(plain, certificate_lines(found))), render_table(table), closing])
