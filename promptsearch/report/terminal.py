"""A result as tables for a terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from promptsearch.errors import counted

if TYPE_CHECKING:
    from promptsearch.pipeline.result import Baselines, Confusion, Cost, Majority, Metrics, Result, RowCounts

_SEARCH_PROMPTS_SHOWN = 12
_MOST_LABELS_SHOWN = 10
_SHORT_SOURCES = {
    "middle-word": "middle",
    "dependency-path": "path",
    "back-translation": "back",
    "synonyms": "syn",
    "positioning": "pos",
    "subordination": "sub",
}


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
        Group(*map(plain, [*_setting_lines(result), *_method_lines(result)])),
        *([_prompts(result)] if len(result.prompts) > 1 else []),
        *([_scores(result, result.metrics, result.baselines)] if result.metrics and result.baselines else []),
        *([_confusion(result.metrics.confusion)] if result.metrics and result.metrics.confusion else []),
        Group(*_closing_lines(result)),
    ]
    return Group(*(part for section in sections for part in (Text(), section)))


def _setting_lines(result: "Result") -> Iterator[str]:
    recipe = result.recipe
    yield f"Model: {recipe.model}"
    if server := recipe.model_settings.get("server"):
        yield f"The server {server}"
    if recipe.scoring == "sentence":
        yield "Scoring: whole sentences"
    if recipe.shots:
        yield f"Shots: {recipe.shots['k']}, {recipe.shots['choice']}"
    if recipe.labels:
        for each in recipe.labels:
            found = f"; found: {', '.join(each.found)}" if each.found else ""
            yield f"Label {each.label}: {', '.join(each.words)}{found}"
    elif recipe.answers:
        yield f"Answers: {recipe.answers.size:,}, from {recipe.answers.source}"
    if result.train_rows:
        yield f"Training rows: {_row_counts(result.train_rows)}"
    if result.rows:
        yield f"Test rows{'' if recipe.test else ' (held out)'}: {_row_counts(result.rows)}"


def _method_lines(result: "Result") -> Iterator[str]:
    recipe = result.recipe
    if recipe.ranker and recipe.labels:
        probes = result.ranking or {}
        made = f", and {probes['probes_made']:,} made up" if probes.get("probes_made") else ""
        found = f"; probes: {probes['probes_found']:,} inputs with a label word{made}" if probes else ""
        yield f"Ranker: {recipe.ranker['name']}, {'with no' if recipe.label_free else 'on the'} labels{found}"
    if recipe.calibrate not in (None, "none"):
        yield f"Calibration: {recipe.calibrate}"
    if mining := (result.generation or {}).get("mining"):
        dropped = mining["dropped_malformed"] + mining["dropped_with_answer"]
        yield (
            f"Mined: {counted(mining['proposed'] - dropped, 'template')} from "
            f"{counted(mining['sentences_matched'], 'sentence')}; "
            f"{mining['sentences_with_test_facts']:,} more left out for stating a test fact"
        )
    if len(result.prompts) == 1:
        yield f"Template: {result.prompts[0].template}"
    if result.train_rows or recipe.baseline:
        yield f"Seed: {recipe.baseline or recipe.template}"


def _row_counts(rows: "RowCounts") -> str:
    bounded = f", {rows.bounded:,} with a bounded score" if rows.bounded else ""
    undecided = f", {rows.undecided:,} undecided and so wrong" if rows.undecided else ""
    return (
        f"{rows.scored:,} scored, {rows.skipped:,} skipped, {rows.truncated:,} truncated{bounded}{undecided}"
    )


def _prompts(result: "Result") -> Table:
    searched = result.train_rows is not None
    table = new_table("Template", *(["Source"] if searched else []))
    training_names = ["Score" if result.recipe.label_free else "Train", "Rows"] if searched else []
    for name in (*training_names, "Weight", *(["Test"] if result.metrics else [])):
        table.add_column(name, justify="right", no_wrap=True)
    shown = [
        prompt
        for place, prompt in enumerate(result.prompts)
        if place < _SEARCH_PROMPTS_SHOWN or prompt.test_accuracy is not None
    ]
    for prompt in shown:
        training = (
            [_short_source(prompt.source), percent(prompt.score), str(prompt.rows or "")] if searched else []
        )
        weight = f"{prompt.weight:.3f}" if prompt.weight else ""
        tested = [percent(prompt.test_accuracy)] if result.metrics else []
        table.add_row(*map(plain, [prompt.template, *training, weight, *tested]))
    if hidden := len(result.prompts) - len(shown):
        table.add_row(plain(f"and {hidden} more", "dim"))
    return table


def _short_source(source: str) -> str:
    for name, short in _SHORT_SOURCES.items():
        source = source.replace(name, short)
    return source


def _scores(result: "Result", metrics: "Metrics", baselines: "Baselines") -> Table:
    table = new_table("On the test rows (%)")
    for name in ("Accuracy", "Macro", *(("Macro-F1",) if metrics.confusion else ("P@5", "P@10", "MRR"))):
        table.add_column(name, justify="right", no_wrap=True)
    members = sum(prompt.weight > 0 for prompt in result.prompts)
    table.add_row(f"Ensemble of {members}" if members > 1 else "Template", *_cells(metrics), style="bold")
    if baselines.seed:
        table.add_row("Seed", *_cells(baselines.seed))
    if baselines.seed_adjusted:
        table.add_row("Seed, with the same " + _adjustments(result), *_cells(baselines.seed_adjusted))
    if baselines.majority:
        table.add_row(*_majority_cells("training", baselines.majority))
    table.add_row(*_majority_cells("test", baselines.test_majority))
    if metrics.oracle_accuracy is not None:
        table.add_row(
            f"Oracle (any of {metrics.oracle_templates} is right)", percent(metrics.oracle_accuracy)
        )
    return table


def _adjustments(result: "Result") -> str:
    words = ["words"] if any(each.found for each in result.recipe.labels or ()) else []
    return " and ".join([*words, *([] if result.recipe.calibrate == "none" else ["calibration"])])


def _confusion(confusion: "Confusion") -> RenderableType:
    if len(confusion.labels) > _MOST_LABELS_SHOWN:
        return plain("The confusion matrix is too wide to show here. --json has it.")
    table = new_table("True \\ predicted")
    for label in confusion.labels:
        table.add_column(plain(str(label)), justify="right", overflow="fold")
    for label, counts in zip(confusion.labels, confusion.counts, strict=True):
        table.add_row(plain(str(label)), *(f"{count:,}" for count in counts))
    return table


def render_candidates(prompts: Sequence[Mapping[str, Any]]) -> Table:
    table = new_table("Template", "Source", "Probability")
    for prompt in prompts:
        probability = "" if prompt["score"] is None else f"{prompt['score']:.2g}"
        table.add_row(*map(plain, (prompt["template"], _short_source(prompt["source"]), probability)))
    return table


def _cells(metrics: "Metrics") -> list[str]:
    values = (
        metrics.accuracy,
        metrics.macro_accuracy,
        metrics.macro_f1,
        metrics.precision_at_5,
        metrics.precision_at_10,
        metrics.mrr,
    )
    return [percent(value) for value in values if value is not None]


def _majority_cells(split: str, majority: "Majority") -> list[Text]:
    name = f"Commonest {split} answer ({majority.answer})"
    return [plain(cell) for cell in (name, percent(majority.accuracy), percent(majority.macro_accuracy))]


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
    if result.metrics is None:
        yield plain("Nothing was tested. To measure the gain, give labelled rows with --test.", "bold")
    yield render_cost(result.cost)


def render_cost(cost: "Cost") -> Text:
    line = f"Cost: {cost.queries:,} queries run, {cost.cached:,} from the cache, {cost.seconds:.0f} s"
    if cost.requests:
        line += f"; {counted(cost.requests, 'request')}"
    if cost.prompt_tokens:
        line += f", {cost.prompt_tokens:,} tokens read and {cost.completion_tokens or 0:,} written"
    return plain(line)


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"
