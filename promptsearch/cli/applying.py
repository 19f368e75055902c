"""The commands that use prompts which are already chosen."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    Answers,
    CacheFlags,
    Calibrate,
    Combine,
    InputColumn,
    LabelFlags,
    ModelFlags,
    OutputFlags,
    Prompts,
    Relation,
    RowFlags,
    Run,
    Template,
    flag,
    given,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError


def evaluate(
    *,
    template: Template = None,
    prompts: Prompts = None,
    run: Run = None,
    test: Annotated[Path, flag("--test", "FILE", "Test rows: CSV, TSV, JSON, JSON Lines, Parquet or xlsx.")],
    train: Annotated[
        Path | None,
        flag("--train", "FILE", "For --calibrate batch, --answers train and the majority baseline."),
    ] = None,
    baseline: Annotated[
        str | None, flag("--baseline", "TEXT", "A template to measure the gain over. Default: a run's seed.")
    ] = None,
    labels: LabelFlags,
    combine: Combine = None,
    calibrate: Calibrate = None,
    relation: Relation = None,
    rows: RowFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Score a template, a file of prompts (together and each alone) or a run on test rows."""
    with session(as_json=output.as_json) as current:
        _check(labels, template=template, prompts=prompts, run=run)
        work = partial(
            ps.evaluate,
            current.loader(models, labels.labels)
            if run is None
            else ps.Predictor.load(run, **asdict(models)),
            template,
            prompts=prompts,
            test=test,
            train=train,
            baseline=baseline,
            labels=labels.labels,
            combine=combine,
            calibrate=calibrate,
            relation=relation,
            **given(rows),
            **asdict(cache),
        )
        current.conclude(work, output.out)


def predict(
    *,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table, or a text file with one input a line.")
    ],
    template: Template = None,
    prompts: Prompts = None,
    run: Run = None,
    scores: Annotated[bool, flag("--scores", None, "Add every answer's log score.")] = False,
    answers: Answers = None,
    labels: LabelFlags,
    combine: Combine = None,
    calibrate: Calibrate = None,
    train: Annotated[Path | None, flag("--train", "FILE", "Inputs for --calibrate batch.")] = None,
    relation: Annotated[
        str | None, flag("--relation", "ID", "Use this relation's part of a file of prompts.")
    ] = None,
    input_column: InputColumn = None,
    models: ModelFlags,
    cache: CacheFlags,
) -> None:
    """Write each row as a line of JSON, with its prediction and confidence."""
    from promptsearch.data.examples import bear_metadata
    from promptsearch.data.files import json_line

    with session(streams=True) as current, current.progress:
        _check(labels, template=template, prompts=prompts, run=run)
        if not file.exists():
            raise InputError(f"{file}: no such file. Check the path.")
        if run is None:
            predictor = ps.Predictor.from_prompts(
                current.loader(models, labels.labels),
                template,
                prompts=prompts,
                answers=answers or (None if labels.labels else bear_metadata(file, "answer_space_labels")),
                labels=labels.labels,
                combine=combine or "log-linear",
                relation=relation,
            )
        else:
            loaded = ps.Predictor.load(run, **asdict(models))
            predictor = loaded.changed(answers=answers, labels=labels.labels, combine=combine)
        options = {"input_column": input_column, "progress": current.progress, **asdict(cache)}
        if calibrate is not None:
            predictor = predictor.calibrated(calibrate, train, **options)
        for record in predictor.stream(file, scores=scores, **options):
            # JSON Lines is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(json_line(record).encode())
            sys.stdout.buffer.flush()


def _check(labels: LabelFlags, **choices: object) -> None:
    from promptsearch.pipeline.inputs import check_task

    if choices["run"] is None:
        check_task(labels.task, labels.labels)
    if sum(value is not None for value in choices.values()) != 1:
        raise InputError(f"Give exactly one of {', '.join('--' + name for name in choices)}.")
