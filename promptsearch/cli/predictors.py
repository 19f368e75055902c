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
    given,
)
from promptsearch.cli.session import Session
from promptsearch.usage import used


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
    from promptsearch.prediction import from_options as opening
    from promptsearch.prediction.few_shot import shots_from_flags

    if shots.shots and shots.shots_from is None:
        used("train")
        shots = replace(shots, shots_from=train)
    asking, shown = opening.Asking(**given(flags, models)), shots_from_flags(**asdict(shots))
    return opening.open_predictor(
        asking, [file], train, shots=shown, progress=current.progress, **asdict(cache)
    )
