"""The commands that use prompts which are already chosen."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import promptsearch as ps
from promptsearch.cli.options import (
    CACHE,
    COLUMNS,
    MODEL,
    PREDICTOR,
    SHOTS,
    AsJson,
    InputFile,
    Out,
    Run,
    Test,
    flag,
    taken,
    takes,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.report.terminal import render


@takes(
    *PREDICTOR,
    "match",
    "limit",
    *SHOTS,
    *MODEL,
    train=Annotated[
        Path | None,
        flag("--train", "FILE", "For --calibrate batch, --shots, --answers train and the controls."),
    ],
    baseline=Annotated[
        str | None, flag("--baseline", "TEXT", "A template to measure the gain over. Default: a run's own.")
    ],
    controls=Annotated[
        Literal["none", "cheap"] | None,
        flag("--controls", "none|cheap", "What else is tested. Default: cheap."),
    ],
    **CACHE,
)
def evaluate(
    *, test: Test, run: Run = None, out: Out = None, as_json: AsJson = False, **options: Any
) -> None:
    """Score a template, a file of prompts (together and each alone) or a run on test rows."""
    from promptsearch.config.shorthands import shots_of
    from promptsearch.prediction.from_options import task_for
    from promptsearch.prediction.inputs import model_loader

    with session(as_json=as_json) as current:
        task, loading = task_for(options | {"run": run}, test), taken(options, MODEL)
        model = ps.Predictor.load(run, **loading) if run else model_loader(loading, current.progress, task)
        work = partial(ps.evaluate, model, test=test, shots=shots_of(taken(options, SHOTS)), **options)
        current.conclude(work, render, out)


@takes(
    *PREDICTOR,
    *SHOTS,
    *MODEL,
    run=Run,
    train=Annotated[Path | None, flag("--train", "FILE", "Rows for --calibrate batch and for --shots.")],
    **CACHE,
)
def predict(
    *,
    file: InputFile,
    scores: Annotated[bool, flag("--scores", None, "Add every answer's logprob.")] = False,
    **options: Any,
) -> None:
    """Write each row as a line of JSON, with its prediction and confidence."""
    with session(streams=True) as current, current.progress:
        predictor, wanted = current.predictor(options, file), taken(options, ["input_column", *CACHE])
        current.write_lines(predictor.stream(file, scores=scores, progress=current.progress, **wanted))


@takes(
    "seed",
    *COLUMNS,
    *SHOTS,
    *MODEL,
    max_tokens=Annotated[int | None, flag("--max-tokens", "N", "The most tokens to write. Default: 32.")],
    stop=Annotated[
        list[str] | None,
        flag("--stop", "TEXT", r"End before this text; \n is a line break. May be repeated."),
    ],
    temperature=Annotated[float | None, flag("--temperature", "T", "Above 0, sample. Default: 0.")],
    top_p=Annotated[float | None, flag("--top-p", "P", "Sample from this share of the probability.")],
    samples=Annotated[int | None, flag("--samples", "N", "Completions for each row. Default: 1.")],
    **CACHE,
)
def complete(
    *,
    file: InputFile,
    template: Annotated[str, flag("--template", "TEXT", "A template such as 'Q: [X] A: [Y]'.")],
    **options: Any,
) -> None:
    """Let a model write into the slot, and give each row as a line of JSON."""
    from promptsearch.config.shorthands import shots_of
    from promptsearch.prediction.inputs import model_loader

    with session(streams=True) as current, current.progress:
        if "model" not in options:
            raise InputError("Give a --model that can write, such as HuggingFaceTB/SmolLM2-135M-Instruct.")
        model, shots = model_loader(taken(options, MODEL), current.progress), shots_of(taken(options, SHOTS))
        current.write_lines(
            ps.complete(model, template, file, shots=shots, progress=current.progress, **options)
        )
