"""The commands that use prompts which are already chosen."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import promptsearch as ps
from promptsearch.cli.options import (
    AnswerColumn,
    CacheFlags,
    Calibrate,
    Combine,
    InputColumn,
    InputFile,
    LabelFlags,
    ModelFlags,
    OutputFlags,
    Prompts,
    Relation,
    RowFlags,
    Run,
    Scoring,
    Seed,
    ShotFlags,
    Template,
    Test,
    flag,
    given,
)
from promptsearch.cli.predictors import PredictorFlags, open_predictor
from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.report.terminal import render


def evaluate(
    *,
    template: Template = None,
    prompts: Prompts = None,
    run: Run = None,
    test: Test,
    train: Annotated[
        Path | None,
        flag("--train", "FILE", "For --calibrate batch, --shots, --answers train and the controls."),
    ] = None,
    baseline: Annotated[
        str | None, flag("--baseline", "TEXT", "A template to measure the gain over. Default: a run's seed.")
    ] = None,
    controls: Annotated[
        Literal["none", "cheap"], flag("--controls", "none|cheap", "What else is tested. Default: cheap.")
    ] = "cheap",
    labels: LabelFlags,
    combine: Combine = None,
    calibrate: Calibrate = None,
    relation: Relation = None,
    rows: RowFlags,
    scoring: Scoring = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Score a template, a file of prompts (together and each alone) or a run on test rows."""
    from promptsearch.prediction.few_shot import shots_from_flags
    from promptsearch.prediction.from_options import Asking

    with session(as_json=output.as_json) as current:
        asking = Asking(
            template=template,
            prompts=prompts,
            run=run,
            answers=rows.answers,
            relation=relation,
            **given(labels),
        )
        task = asking.task_for(test)
        work = partial(
            ps.evaluate,
            current.loader(models, labels.labels, task)
            if run is None
            else ps.Predictor.load(run, **asdict(models)),
            template,
            prompts=prompts,
            test=test,
            train=train,
            baseline=baseline,
            controls=controls,
            task=task or (None if run else labels.task),
            labels=labels.labels,
            combine=combine,
            calibrate=calibrate,
            relation=relation,
            scoring=scoring,
            shots=shots_from_flags(**asdict(shots)),
            **given(rows),
            **asdict(cache),
        )
        current.conclude(work, render, output.out)


def predict(
    *,
    file: InputFile,
    asking: PredictorFlags,
    scores: Annotated[bool, flag("--scores", None, "Add every answer's log score.")] = False,
    train: Annotated[
        Path | None, flag("--train", "FILE", "Rows for --calibrate batch and for --shots.")
    ] = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
) -> None:
    """Write each row as a line of JSON, with its prediction and confidence."""
    with session(streams=True) as current, current.progress:
        predictor = open_predictor(current, file, train, asking, shots, models, cache)
        options = {"input_column": asking.input_column, "progress": current.progress, **asdict(cache)}
        current.write_lines(predictor.stream(file, scores=scores, **options))


def complete(
    *,
    file: InputFile,
    template: Annotated[str, flag("--template", "TEXT", "A template such as 'Q: [X] A: [Y]'.")],
    max_tokens: Annotated[int, flag("--max-tokens", "N", "The most tokens to write. Default: 32.")] = 32,
    stop: Annotated[
        list[str] | None,
        flag("--stop", "TEXT", r"End before this text; \n is a line break. May be repeated."),
    ] = None,
    temperature: Annotated[float, flag("--temperature", "T", "Above 0, sample. Default: 0.")] = 0.0,
    top_p: Annotated[float, flag("--top-p", "P", "Sample from this share of the probability.")] = 1.0,
    samples: Annotated[int, flag("--samples", "N", "Completions for each row. Default: 1.")] = 1,
    seed: Seed = None,
    input_column: InputColumn = None,
    answer_column: AnswerColumn = None,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
) -> None:
    """Let a model write into the slot, and give each row as a line of JSON."""
    from promptsearch.prediction.few_shot import shots_from_flags

    with session(streams=True) as current, current.progress:
        if models.model is None:
            raise InputError("Give a --model that can write, such as HuggingFaceTB/SmolLM2-135M-Instruct.")
        written = ps.complete(
            current.loader(models, None),
            template,
            file,
            max_tokens=max_tokens,
            stop=stop or (),
            temperature=temperature,
            top_p=top_p,
            samples=samples,
            shots=shots_from_flags(**asdict(shots)),
            seed=seed or 0,
            input_column=input_column,
            answer_column=answer_column,
            progress=current.progress,
            **asdict(cache),
        )
        current.write_lines(written)
