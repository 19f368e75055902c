"""A file's rows with their inputs perturbed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.backends.embedding import EmbedderLike
from promptsearch.calls import entry_point, spending
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data.answer_lists import Labels
from promptsearch.data.columns import Column, Outputs
from promptsearch.data.examples import ExampleReader
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.idle import PURPOSES, warn_of_idle
from promptsearch.perturbations.needs import (
    asks_a_model,
    open_sources,
    warn_of_idle_sources,
    warn_of_unchanged,
)
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import TRIGGER, Rewrite, resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.perturbations.sources import Sources
from promptsearch.problem.opening import open_problem
from promptsearch.records import Progress, Span, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.meter import Meter
from promptsearch.tasks.labels import parse_labels
from promptsearch.tasks.registry import NamedTask, choose_task
from promptsearch.tasks.rows import as_row
from promptsearch.tasks.task import BareTask, Task

_ROWS_BETWEEN_REPORTS = 20


@entry_point
def perturb(
    perturbation: str | Rewrite,
    data: Data,
    *,
    severity: int = 3,
    seed: int = 0,
    task: NamedTask | None = None,
    train: Data | None = None,
    names: Data | None = None,
    labels: Labels | None = None,
    protect: str | Iterable[str] = (),
    spans_column: str | None = None,
    trigger: str | None = None,
    input_column: str | None = None,
    writer: Backend | str | None = None,
    embedder: EmbedderLike | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
) -> Iterator[dict[str, Any]]:
    """Each row's fields with a new input, the `original` one, and whether it `changed`.

    The words of `labels` and the phrases of `protect` survive. So do the spans in `spans_column`, pairs of
    character offsets, which are moved to where their text now is. `trigger` has the words for "trigger".
    The rows of a `task` are written in its own layout, with their answers and marks brought up to date. Its
    transformations draw on `train` and `names`. A `writer` model rewrites sentences in place of the rules,
    and `embedder` checks their meaning.

    >>> next(perturb("formal", ["It isn't a funny movie."], severity=5))["input"]
    'It is not an amusing film.'
    """
    [only, *more] = resolve([perturbation], trigger=trigger)
    if more:
        raise InputError(f"{perturbation} stands for several perturbations. Choose one, such as {only.name}.")
    if (only.name == TRIGGER) != bool(trigger and trigger.split()):
        raise InputError(
            "The perturbation trigger and --trigger WORDS go together. `stress` finds such words."
        )
    warn_of_idle_sources(
        [only], train=train, names=names, severity=severity != 3, writer=writer, embedder=embedder
    )
    rewriter = Rewriter(meter := Meter(MemoryCache()), writer, embedder)

    def with_the_cache(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        with ExitStack() as opened:
            if asks_a_model([only], writer):
                meter.cache = opened.enter_context(ScoreCache(cache_dir, cache_gb))
            else:
                warn_of_idle({"cache_dir": cache_dir, "cache_gb": cache_gb is not None}, PURPOSES["writer"])
            yield from rows
        spending().warn_if_idle()
        rewriter.warn_of_rejections()

    implied = only.tasks[0] if len(only.tasks) == 1 else None
    its_task = choose_task(task or implied, labels, data, worded=not only.tasks)
    if not isinstance(its_task, BareTask):
        if spans_column:
            raise InputError("A task's rows keep their own marks. Drop --spans-column.")
        options = {"task": its_task, "test": data, "input_column": input_column, "labels": labels}
        problem = open_problem(checked(Recipe, options), "score")
        sources = open_sources([only], problem.task, problem.reader, None, train, names, rewriter)
        sources = replace(sources, rows=problem.rows.test or [])
        perturber = Perturber(only, severity, seed, protect=protected_words(protect, None), sources=sources)
        return with_the_cache(_task_rows(perturber.checked(), problem.task, progress))
    words = protected_words(protect, None if labels is None else parse_labels(labels))
    perturber = Perturber(only, severity, seed, protect=words, sources=Sources(rewriter=rewriter))
    return with_the_cache(_rows(perturber.checked(), data, input_column, spans_column, progress))


def _task_rows(perturber: Perturber, task: Task, progress: Progress) -> Iterator[dict[str, Any]]:
    rows, unchangeable = [task.prepared(row) for row in perturber.sources.rows], 0
    for done, example in enumerate(perturber.prepared(rows), 1):
        new = perturber.row(example, ()) if example.input else None
        changed = new is not None and new.question != example.question
        unchangeable += new is None
        yield as_row(new or example, task) | {"original": as_row(example, task), "changed": changed}
        progress("Perturbing", done, len(rows))
    if unchangeable == len(rows):
        warn_of_unchanged([perturber.perturbation])
    elif unchangeable:
        warn(f"{perturber.perturbation.name} cannot change {unchangeable:,} of {counted(len(rows), 'row')}.")


def _rows(
    perturber: Perturber, data: Data, input_column: str | None, spans_column: str | None, progress: Progress
) -> Iterator[dict[str, Any]]:
    reader = ExampleReader(input_column, either_kind=True)
    rows, unchangeable, outputs = 0, 0, Outputs()
    source, names, name = describe(data), None, ""
    for rows, example in enumerate(perturber.prepared(reader.unlabelled(data)), 1):
        fields, where = dict(example.fields), f"{source}, row {example.row}"
        if fields.keys() != names:
            names, name = example.fields.keys(), reader.field_of("input", example)
        # Offsets count the characters as the file has them.
        text = fields[name] if isinstance(fields[name], str) else example.input
        held = spans_column and Column("spans", (spans_column,), "Check --spans-column").require(
            fields, where
        )
        spans = _spans(fields[held], len(text), where) if held else []
        new = perturber.text(text, spans)
        changed = new is not None and new.text != text
        if new and changed:
            fields[name] = new.text
        if held:
            fields[held] = [list(span) for span in (new.spans if new else spans)]
        yield outputs.added(fields, {"original": text, "changed": changed})
        unchangeable += new is None
        if rows % _ROWS_BETWEEN_REPORTS == 0:
            progress("Perturbing", rows, None)
    if not rows:
        warn(f"Nothing to perturb: {source} has no rows.")
    if unchangeable:
        warn(f"{perturber.perturbation.name} cannot change {unchangeable:,} of {counted(rows, 'row')}.")


def _spans(cell: Any, length: int, where: str) -> list[Span]:
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return []
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        written = json.loads(cell.replace("(", "[").replace(")", "]")) if isinstance(cell, str) else cell
        pairs = [written] if len(written) and isinstance(written[0], Integral) else written
        spans = [(start, end) for start, end in pairs]
        if all(isinstance(at, Integral) for at in np.ravel(spans)) and all(
            0 <= start < end <= length for start, end in spans
        ):
            return [(int(start), int(end)) for start, end in spans]
    raise InputError(
        f"{where}: {some([cell])} are not spans of its {length:,} characters. Write: [[0, 4], [9, 12]]."
    )
