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


def checked_task(labels: LabelFlags, file: Path, *, is_told: bool, **choices: object) -> "ps.Task | None":
    """The task that the flags name or the file tells. `choices` are the template, the prompts and the run."""
    from promptsearch.pipeline.inputs import choose_task

    given = sum(value is not None for value in choices.values())
    task = (
        None
        if choices["run"]
        else choose_task(labels.task, labels.labels, file, is_told=is_told, worded=given > 0)
    )
    if given > 1 or not (given or task):
        raise InputError(f"Give exactly one of {', '.join('--' + name for name in choices)}, or a --task.")
    return task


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
    from promptsearch.tasks.rows import reader_for

    sources = {"template": flags.template, "prompts": flags.prompts, "run": flags.run}
    task = checked_task(flags, file, is_told=bool(flags.answers or flags.relation), **sources)
    if not file.exists():
        raise InputError(f"{file}: no such file. Check the path.")
    if shots.shots and shots.shots_from is None:
        shots = replace(shots, shots_from=train)
    shown, seed = shots_from_flags(**asdict(shots)), flags.seed or 0
    if flags.run is None:
        if task and file.is_file():
            reader = reader_for(task, flags.input_column, flags.answer_column, (), flags.relation, texts=True)
            task = task.fitted(
                [row for each in (file, train) if each for row in reader.all(each, "optional")], None
            )
        predictor = ps.Predictor.from_prompts(
            current.loader(models, flags.labels, task),
            flags.template,
            prompts=flags.prompts,
            task=task,
            answers=flags.answers
            or (None if flags.labels or task else bear_metadata(file, "answer_space_labels")),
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
