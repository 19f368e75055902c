"""A result as tables for a terminal."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from promptsearch.errors import counted

if TYPE_CHECKING:
    from promptsearch.pipeline.result import Majority, Metrics, Result, RowCounts

_SEARCH_PROMPTS_SHOWN = 12


def printable(text: str) -> str:
    """Users' text must not drive the terminal, so control characters are spelled out."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda control: ascii(control[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    """Text that Rich will not read as markup."""
    return Text(printable(text), style)


def new_table(*text_columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in text_columns:
        table.add_column(name, overflow="fold")
    return table


def render(result: "Result") -> RenderableType:
    sections: list[RenderableType] = [
        Group(*map(plain, _setting_lines(result))),
        *([_prompts(result)] if len(result.prompts) > 1 else []),
        _scores(result),
        Group(*_closing_lines(result)),
    ]
    return Group(*(part for section in sections for part in (Text(), section)))


def _setting_lines(result: "Result") -> Iterator[str]:
    recipe = result.recipe
    yield f"Model: {recipe.model}"
    if recipe.answers:
        yield f"Answers: {recipe.answers.size:,}, from {recipe.answers.source}"
    if result.train_rows:
        yield f"Training rows: {_row_counts(result.train_rows)}"
    yield f"Test rows{'' if recipe.test else ' (held out)'}: {_row_counts(result.rows)}"
    if mining := (result.generation or {}).get("mining"):
        dropped = mining["dropped_malformed"] + mining["dropped_with_answer"]
        yield (
            f"Mined: {counted(mining['proposed'] - dropped, 'template')} from "
            f"{counted(mining['sentences_matched'], 'sentence')}; "
            f"{mining['sentences_with_test_facts']:,} more left out for stating a test fact"
        )
    if len(result.prompts) == 1:
        yield f"Template: {result.prompts[0].template}"
    if result.baselines.seed:
        yield f"Seed: {recipe.baseline or recipe.template}"


def _row_counts(rows: "RowCounts") -> str:
    return f"{rows.scored:,} scored, {rows.skipped:,} skipped, {rows.truncated:,} truncated"


def _prompts(result: "Result") -> Table:
    searched = result.train_rows is not None
    table = new_table("Template", *(["Source"] if searched else []))
    for name in ("Train", "Rows", "Weight", "Test") if searched else ("Weight", "Test"):
        table.add_column(name, justify="right", no_wrap=True)
    shown = [
        prompt
        for place, prompt in enumerate(result.prompts)
        if place < _SEARCH_PROMPTS_SHOWN or prompt.test_accuracy is not None
    ]
    for prompt in shown:
        source = prompt.source.replace("middle-word", "middle").replace("dependency-path", "path")
        training = [source, _percent(prompt.score), str(prompt.rows or "")] if searched else []
        weight = f"{prompt.weight:.3f}" if prompt.weight else ""
        table.add_row(*map(plain, [prompt.template, *training, weight, _percent(prompt.test_accuracy)]))
    if hidden := len(result.prompts) - len(shown):
        table.add_row(plain(f"and {hidden} more", "dim"))
    return table


def _scores(result: "Result") -> Table:
    table = new_table("On the test rows (%)")
    for name in ("Accuracy", "Macro", "P@5", "P@10", "MRR"):
        table.add_column(name, justify="right", no_wrap=True)
    members = sum(prompt.weight > 0 for prompt in result.prompts)
    baselines = result.baselines
    table.add_row(
        f"Ensemble of {members}" if members > 1 else "Template", *_cells(result.metrics), style="bold"
    )
    if baselines.seed:
        table.add_row("Seed", *_cells(baselines.seed))
    if baselines.majority:
        table.add_row(*_majority_cells("training", baselines.majority))
    table.add_row(*_majority_cells("test", baselines.test_majority))
    if result.metrics.oracle_accuracy is not None:
        table.add_row(
            f"Oracle (any of {result.metrics.oracle_templates} is right)",
            _percent(result.metrics.oracle_accuracy),
        )
    return table


def _cells(metrics: "Metrics") -> list[str]:
    values = (
        metrics.accuracy,
        metrics.macro_accuracy,
        metrics.precision_at_5,
        metrics.precision_at_10,
        metrics.mrr,
    )
    return [_percent(value) for value in values]


def _majority_cells(split: str, majority: "Majority") -> list[Text]:
    name = f"Commonest {split} answer ({majority.answer})"
    return [plain(cell) for cell in (name, _percent(majority.accuracy), _percent(majority.macro_accuracy))]


def _closing_lines(result: "Result") -> Iterator[Text]:
    if gain := result.gain:
        if gain.low == gain.high:
            yield plain("The result is the seed itself, so there is no gain.", "bold")
        else:
            interval = f"95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f}"
            yield plain(f"Gain over the seed: {100 * gain.value:+.1f} points ({interval}).", "bold")
            if gain.low > 0:
                yield plain("The gain is more than the luck of the test rows would explain.")
            elif gain.high < 0:
                yield plain("The seed is better on these test rows.")
            else:
                yield plain("The interval includes zero, so these test rows show no gain.")
    cost = result.cost
    yield plain(f"Cost: {cost.queries:,} queries run, {cost.cached:,} from the cache, {cost.seconds:.0f} s")


def _percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"
