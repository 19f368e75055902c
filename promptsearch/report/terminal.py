"""A result as tables for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from promptsearch.errors import counted
from promptsearch.report import cells
from promptsearch.report.cells import percent, points, printable, without_demonstrations
from promptsearch.report.estimates import groups_table
from promptsearch.report.reply_lines import judging_lines
from promptsearch.report.summary import (
    STARTER_CAUTION,
    cost_line,
    estimate_lines,
    finding_lines,
    method_lines,
    setting_lines,
)
from promptsearch.report.tables import (
    confusion_table,
    each_table,
    labels_table,
    ladder_table,
    lines,
    prompts_table,
    scores,
)

if TYPE_CHECKING:
    from promptsearch.runs.record import Forecast, Record

_SEARCH_PROMPTS_SHOWN = 12
_MOST_LABELS_SHOWN = 10
_MOST_CHARACTERS_SHOWN = 160


def plain(text: str, style: str = "") -> Text:
    """Text that Rich will not read as markup."""
    return Text(printable(text), style)


def new_table(*text_columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in text_columns:
        table.add_column(name, overflow="fold")
    return table


def render_table(table: cells.Table) -> Table:
    shown = new_table()
    for place, name in enumerate(table.columns):
        if place < table.texts:
            shown.add_column(plain(name), overflow="fold")
        else:
            shown.add_column(plain(name), justify="right", no_wrap=True)
    for place, row in enumerate(table.rows):
        shown.add_row(
            *(plain(cell, "bold" * ((place, column) in table.best)) for column, cell in enumerate(row))
        )
    return shown


def spaced(sections: Sequence[RenderableType]) -> RenderableType:
    return Group(*(part for section in sections for part in (Text(), section)))


def render(result: "Record") -> RenderableType:
    caution = [STARTER_CAUTION] * result.recipe.starter_data
    columns = result.provenance.column_lines() if result.provenance else ()
    opening = Group(*map(plain, [*setting_lines(result), *columns, *method_lines(result), *caution]))
    if result.estimate:
        return spaced([opening, _plan(result), Group(*_estimate_lines(result, result.estimate))])
    verdict = [plain(result.verdict, "bold")] if result.verdict else []
    groups = [render_table(groups_table(result.recipe.by, result.estimates))] if result.estimates else []
    if result.compared:
        each = each_table(result)
        table = render_table(replace(each, rows=[[_shortened(text), *rest] for text, *rest in each.rows]))
        return spaced(
            [
                opening,
                table,
                *groups,
                Group(
                    plain(each.note),
                    *map(plain, judging_lines(result)),
                    *verdict,
                    plain(cost_line(result.cost)),
                ),
            ]
        )
    sections: list[RenderableType] = [
        opening,
        *([_prompts(result)] if len(result.prompts) > 1 else []),
        *([render_table(ladder_table(result))] if result.ladder else []),
        *([render_table(scores(result))] if result.metrics else []),
        *groups,
        *([_labels(result)] if result.metrics and result.metrics.by_label else []),
        *(
            [render_table(confusion_table(result))]
            if result.metrics
            and result.metrics.confusion
            and len(result.metrics.confusion.labels) <= _MOST_LABELS_SHOWN
            else []
        ),
        *([_controls(result)] if result.controls else []),
        Group(*map(plain, finding_lines(result)), *verdict, plain(cost_line(result.cost))),
    ]
    return spaced(sections)


def _prompts(result: "Record") -> Table:
    """The first rows of the page's table and those that were tested, in the columns that tell something."""
    table = prompts_table(result)
    rows = [row for place, row in enumerate(table.rows) if place < _SEARCH_PROMPTS_SHOWN or row[-1]]
    idle = {"Round"} if result.train_rows else {"Origin", "Role", "Round", "Score", "Rows"}
    told = [name not in idle for name in table.columns]
    # Of an origin, only the last step.
    cut = [
        [_shortened(text), origin.rpartition(">")[2].partition("+")[0], *rest] for text, origin, *rest in rows
    ]
    header, *rows = (list(compress(row, told)) for row in ([*table.columns[:-1], "Test"], *cut))
    shown = render_table(replace(table, columns=header, rows=rows, texts=sum(told[: table.texts])))
    if hidden := len(table.rows) - len(rows):
        shown.add_row(plain(f"and {hidden} more", "dim"))
    return shown


def _shortened(template: str) -> str:
    """One with demonstrations can fill a screen."""
    half, template = _MOST_CHARACTERS_SHOWN // 2, without_demonstrations(template)
    return template if len(template) <= _MOST_CHARACTERS_SHOWN else f"{template[:half]} … {template[-half:]}"


def _controls(result: "Record") -> Table:
    table = new_table("Controls (%)")
    for name in ("Accuracy", "Macro", "Lead (95% interval)"):
        table.add_column(name, justify="right", no_wrap=True)
    for line in lines(result):
        if line.kind in ("rival", "condition"):
            figures = percent(line.accuracy), percent(line.macro_accuracy), points(line.lead or line.gain)
            table.add_row(line.name + "*" * bool(line.gain), *figures)
    if any(control.gain for control in (result.controls or {}).values()):
        table.caption, table.caption_justify = (
            "The lead is the result's. *: over the baseline, treated alike.",
            "left",
        )
    return table


def _labels(record: "Record") -> Table:
    """Of many labels, those with the lowest F1."""
    table = labels_table(record)
    if len(table.rows) <= _MOST_LABELS_SHOWN:
        return render_table(table)
    worst = sorted(table.rows, key=lambda row: float(row[-1]))[:_MOST_LABELS_SHOWN]
    shown = render_table(replace(table, rows=worst))
    shown.add_row(plain(f"and {len(table.rows) - len(worst)} with a higher F1", "dim"))
    return shown


def render_candidates(prompts: Sequence[Mapping[str, Any]]) -> Table:
    table = new_table("Template", "Source", "Probability")
    for prompt in prompts:
        probability = "" if prompt["score"] is None else f"{prompt['score']:.2g}"
        table.add_row(*map(plain, (prompt["template"], prompt["source"], probability)))
    return table


def _plan(result: "Record") -> Table:
    table = new_table("Stage", "Settings")
    for name in ("Share", "Texts"):
        table.add_column(name, justify="right", no_wrap=True)
    for entry in result.stages or ():
        share = f"{entry.share:.0%}" if entry.share and result.recipe.budget else ""
        settings = f"left out, since {entry.left_out}" if entry.left_out else entry.settings
        table.add_row(
            *map(
                plain,
                (f"  {entry.stage}" if entry.model else entry.stage, settings, share, f"{entry.texts:,}"),
            )
        )
    return table


def _estimate_lines(result: "Record", estimate: "Forecast") -> list[Text]:
    opening = plain(f"Dry run: {counted(len(result.prompts), 'template')} in the first round.")
    return [opening, *(plain(line, "bold") for line in estimate_lines(estimate))]
