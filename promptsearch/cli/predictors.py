"""From flags to a predictor, for the commands that apply one."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import promptsearch as ps
from promptsearch.cli.options import (
    AnswerColumn,
    Answers,
    CacheFlags,
    Calibrate,
    Combine,
    InputColumn,
    LabelFlags,
    ModelFlags,
    Prompts,
    Relation,
    Run,
    Scoring,
    Seed,
    ShotFlags,
    Template,
)
from promptsearch.cli.session import Session
from promptsearch.errors import InputError


@dataclass(frozen=True)
class _Asking:
    template: Template = None
    prompts: Prompts = None
    run: Run = None
    answers: Answers = None
    combine: Combine = None
    calibrate: Calibrate = None
    scoring: Scoring = None
    relation: Relation = None
    input_column: InputColumn = None
    answer_column: AnswerColumn = None
    seed: Seed = None


@dataclass(frozen=True)
class PredictorFlags(LabelFlags, _Asking):
    """The prompts, what they choose among, and how the rows are read."""


def check_source(labels: LabelFlags, **choices: object) -> None:
    from promptsearch.pipeline.inputs import check_task

    if choices["run"] is None:
        check_task(labels.task, labels.labels)
    if sum(value is not None for value in choices.values()) != 1:
        raise InputError(f"Give exactly one of {', '.join('--' + name for name in choices)}.")


def open_predictor(
    current: Session,
    file: Path,
    train: Path | None,
    flags: PredictorFlags,
    shots: ShotFlags,
    models: ModelFlags,
    cache: CacheFlags,
) -> "ps.Predictor":
    """`file` has the rows that it will be applied to."""
    from promptsearch.data.examples import bear_metadata
    from promptsearch.pipeline.showing import shots_from_flags

    check_source(flags, template=flags.template, prompts=flags.prompts, run=flags.run)
    if not file.exists():
        raise InputError(f"{file}: no such file. Check the path.")
    if shots.shots and shots.shots_from is None:
        shots = replace(shots, shots_from=train)
    shown, seed = shots_from_flags(**asdict(shots)), flags.seed or 0
    if flags.run is None:
        predictor = ps.Predictor.from_prompts(
            current.loader(models, flags.labels),
            flags.template,
            prompts=flags.prompts,
            answers=flags.answers or (None if flags.labels else bear_metadata(file, "answer_space_labels")),
            labels=flags.labels,
            combine=flags.combine or "log-linear",
            relation=flags.relation,
            scoring=flags.scoring,
            shots=shown,
            seed=seed,
            input_column=flags.input_column,
            answer_column=flags.answer_column,
        )
    elif shown is not None:
        raise InputError("A run has its own shots. For others, give its prompts.jsonl as --prompts.")
    else:
        predictor = ps.Predictor.load(flags.run, **asdict(models)).changed(
            answers=flags.answers, labels=flags.labels, combine=flags.combine, scoring=flags.scoring
        )
    if flags.calibrate is None:
        return predictor
    return predictor.calibrated(
        flags.calibrate,
        train,
        seed=seed,
        input_column=flags.input_column,
        progress=current.progress,
        **asdict(cache),
    )
