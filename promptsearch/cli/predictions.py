"""The commands that use prompts which are already chosen."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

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
from promptsearch.cli.session import UNDECIDED, WORSE, session
from promptsearch.errors import InputError
from promptsearch.idle import warn_of_idle
from promptsearch.report.terminal import plain, render
from promptsearch.variables import Variables


@takes(
    *PREDICTOR,
    "teacher",
    "by",
    "match",
    "limit",
    "test_seed",
    *SHOTS,
    *MODEL,
    train=Annotated[
        Path | None,
        flag("--train", "FILE", "For --calibrate batch, --shots, --answers train and the controls."),
    ],
    baseline=Annotated[
        str | None,
        flag(
            "--baseline",
            "TEXT|FILE|DIR",
            "A prompt or a stored run to measure the gain over. Default: a run's own.",
        ),
    ],
    min_score=Annotated[
        float | None, flag("--min-score", "SHARE", "Exit with status 1 if the score is below this, as 0.8.")
    ],
    controls=Annotated[
        Literal["none", "cheap"] | None,
        flag("--controls", "none|cheap", "What else is tested. Default: cheap."),
    ],
    **CACHE,
)
def evaluate(
    *,
    test: Test,
    run: Run = None,
    each: Annotated[
        bool, flag("--each", None, "Compare each prompt with the baseline, by default the first.")
    ] = False,
    fail_if_worse: Annotated[
        bool,
        flag(
            "--fail-if-worse", None, "Exit with status 1 if it is worse than the baseline, or 3 if undecided."
        ),
    ] = False,
    out: Out = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a template, a file of prompts (together and each alone) or a run on test rows."""
    from promptsearch.config.shorthands import shots_of
    from promptsearch.prediction.from_options import load_run

    with session(as_json=as_json) as current:
        model = load_run(options | {"run": run}) if run else options.get("model")
        taken(options, MODEL if run else ["model"])
        if fail_if_worse and not (each or "baseline" in options or getattr(model, "seed_template", None)):
            raise InputError("--fail-if-worse needs something to be worse than. Give a --baseline.")
        shots = shots_of(taken(options, SHOTS))
        result = current.conclude(
            partial(ps.evaluate, model, test=test, each=each, shots=shots, **options), render, out
        )
    checks = [check for name, check in (result.gate or {}).items() if name == "floor" or fail_if_worse]
    for check in checks:
        current.messages.print(plain(f"{check.outcome.capitalize()}: {check.reason}"))
    for outcome, status in {"failed": WORSE, "undecided": UNDECIDED}.items():
        if any(check.outcome == outcome for check in checks):
            raise typer.Exit(status)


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
    top_k: Annotated[int | None, flag("--top-k", "K", "Add the K best answers, with their logprobs.")] = None,
    **options: Any,
) -> None:
    """Write each row as a line of JSON, with its prediction and confidence."""
    from promptsearch.prediction.from_options import open_predictor

    with session(streams=True) as current, current.progress:
        predictor, idle = open_predictor(options, [file], current.progress)
        warn_of_idle(idle)
        wanted = taken(options, ["input_column", *CACHE])
        current.write_lines(
            predictor.stream(file, scores=scores, top_k=top_k, progress=current.progress, **wanted)
        )


@takes(
    "template",
    "template_file",
    "variables",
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
    **options: Any,
) -> None:
    """Let a model write into the slot, and give each row as a line of JSON."""
    from promptsearch.config.shorthands import shots_of

    with session(streams=True) as current, current.progress:
        if (template := options.pop("template", None)) is None:
            raise InputError("Give a --template such as 'Q: [X] A: [Y]', or a --template-file.")
        if "model" not in options:
            raise InputError("Give a --model that can write, such as HuggingFaceTB/SmolLM2-135M-Instruct.")
        model, shots = options.pop("model"), shots_of(taken(options, SHOTS))
        current.write_lines(
            ps.complete(model, template, file, shots=shots, progress=current.progress, **options)
        )


def export(
    *,
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or a saved predictor.")],
    form: Annotated[
        Literal["messages", "text"], flag("--format", "messages|text", "A JSON list (default), or one text.")
    ] = "messages",
    variables: Annotated[
        Variables | None,
        flag("--variables", "f-string|jinja", "Write {name} or {{ name }}. Default: as the prompt came."),
    ] = None,
) -> None:
    """Print a run's best prompt, ready to be filled. Warnings tell what it lacks of the result."""
    with session():
        prompt = ps.export(run, form, variables=variables)
        text = prompt if isinstance(prompt, str) else json.dumps(prompt, indent=2, ensure_ascii=False)
        typer.echo(text.encode())
