"""A whole sweep: its study, its trials, and the one test of its winner."""

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from promptsearch.calls import entry_point
from promptsearch.config.files import RecipeSource, as_toml
from promptsearch.data.files import as_path, read_json, write_atomically
from promptsearch.errors import InputError, StorageError, recording_warnings, warn
from promptsearch.report.page import PAGE_FILE
from promptsearch.runs.folder import RESULT_FILE, default_folder, validated
from promptsearch.runs.record import RESULT_FORMAT, Record
from promptsearch.sweeps.layout import Lead, Trial
from promptsearch.sweeps.objective import OWN, RESAMPLED, Objective, Objectives
from promptsearch.sweeps.record import Sweep
from promptsearch.sweeps.storage import (
    JOURNAL_FILE,
    LOCKS_FOLDER,
    FileLocks,
    Store,
    holding,
    open_storage,
)
from promptsearch.sweeps.study import open_study
from promptsearch.sweeps.worker import Worker

BEST_RECIPE = "best.toml"
_MOST_TRIALS = 10_000


@entry_point
def sweep(
    recipe: RecipeSource,
    trials: int,
    *,
    objectives: Objectives = None,
    out: str | os.PathLike[str] | None = None,
    storage: str | os.PathLike[str] | None = None,
    study: str | None = None,
    **overrides: Any,
) -> Sweep:
    """Tune the values that a recipe's [sweep] table gives ranges for, and test the winner.

    The first trial has the recipe's own settings, which win unless another trial is clearly better.
    The same call resumes a study, or joins it from another process.

    Args:
        trials: How many finished trials the study should have in all.
        objectives: As for `Objective`. The first picks the winner.
        out: The sweep's folder. By default runs/ and the study's name, followed by "-sweep".
        storage: The path of a journal file, "sqlite:///FILE", or for several hosts a PostgreSQL address. By
            default, a journal file in `out`.
        study: Its name in the storage. By default the recipe's.
        overrides: Named like a recipe's keys. They fix those settings.
    """
    if not 1 <= trials <= _MOST_TRIALS:
        raise InputError(f"A sweep takes from 1 to {_MOST_TRIALS:,} trials, not {trials}.")
    name = study or (Path(recipe).stem if isinstance(recipe, str | os.PathLike) else "recipe")
    folder = as_path(out or f"{default_folder(name)}-sweep")
    with recording_warnings() as recorded, _quiet_optuna():
        objective = Objective(recipe, objectives, **overrides)
        _prepare(folder)
        with open_storage(storage, folder) as store:
            opened = open_study(store, name, objective, folder)
            Worker(opened, store.locks, objective, objective.progress).work(trials)
            with holding(store.locks, f"{name} winner"), holding(FileLocks(folder / LOCKS_FOLDER), "writing"):
                record = _conclude(opened, store, objective, folder, recorded)
                record.loaded_from(folder.absolute())
                write_atomically(folder / PAGE_FILE, record.page())
                write_atomically(folder / RESULT_FILE, json.dumps(record.to_dict(), indent=2) + "\n")
    return record


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _prepare(folder: Path) -> None:
    try:
        names = {path.name for path in folder.iterdir()} if folder.exists() else set()
        if names and not names & {LOCKS_FOLDER, BEST_RECIPE, JOURNAL_FILE}:
            raise StorageError(f"The output folder {folder} holds something else. Choose another with --out.")
        (folder / LOCKS_FOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot write to {folder}: {error.strerror}. Choose another with --out."
        ) from error


def _conclude(
    study: optuna.Study, store: Store, objective: Objective, folder: Path, recorded: list[str]
) -> Sweep:
    trials = study.get_trials(deepcopy=False)
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    signs = [1 if direction == "minimize" else -1 for direction in objective.directions]
    leader = min(
        complete,
        key=lambda trial: (
            [round(sign * value, 9) for sign, value in zip(signs, trial.values, strict=True)],
            len(trial.user_attrs["prompts"]),
        ),
    )
    own = next((trial for trial in complete if trial.user_attrs.get(OWN)), None)
    lead = None if own is None or own is leader else _lead(leader, own, -signs[0])
    best = own if own and lead and lead.low <= 0 else leader
    tested = sorted({*study.user_attrs.get("tested", ()), best.number})
    study.set_user_attr("tested", tested)
    if len(tested) > 1:
        warn(f"The test rows have been scored for {len(tested)} winners. Do not choose among those by them.")
    winner = _tested(objective, best, folder / f"trial-{best.number}")
    write_atomically(folder / BEST_RECIPE, as_toml(objective.recipe_with(best.params)))
    lost = {trial.user_attrs.get("redoes") for trial in trials}
    return Sweep(
        study=study.study_name,
        storage=store.address,
        objectives=list(objective.objectives),
        validation_rows=best.user_attrs["rows"]["scored"],
        validation_rows_skipped=best.user_attrs["rows"]["skipped"],
        trials=[_trial(trial, lost=trial.number in lost) for trial in trials if trial.state.is_finished()],
        best=best.number,
        lead=lead,
        front=[trial.number for trial in study.best_trials],
        importances=_importances([trial for trial in complete if trial is not own]),
        winner=winner,
        folder=str(folder),
        warnings=list(recorded),
    )


def _lead(trial: FrozenTrial, own: FrozenTrial, sign: int) -> Lead:
    leads = sign * np.subtract(trial.user_attrs[RESAMPLED], own.user_attrs[RESAMPLED])
    low, high = np.quantile(leads, [0.025, 0.975]).round(9)
    return Lead(trial=trial.number, value=sign * (trial.values[0] - own.values[0]), low=low, high=high)


def _tested(objective: Objective, best: FrozenTrial, run: Path) -> Record:
    """An earlier call, or another process, may have tested it already."""
    if not (run / RESULT_FILE).is_file():
        objective.search(best.params).save(run)
    return validated(Record, read_json(run / RESULT_FILE), str(run / RESULT_FILE), "a result", RESULT_FORMAT)


def _trial(trial: FrozenTrial, *, lost: bool) -> Trial:
    state: Any = "lost" if lost else "failed" if trial.state == TrialState.FAIL else trial.state.name.lower()
    notes = {
        key: trial.user_attrs[key]
        for key in ("queries", "truncated", "unanswered", "error")
        if key in trial.user_attrs
    }
    values = trial.values if trial.state == TrialState.COMPLETE else None
    return Trial(number=trial.number, state=state, params=trial.params, values=values, **notes)


def _importances(complete: Sequence[FrozenTrial]) -> dict[str, float]:
    """Empty where the trials do not differ, since Optuna would then call all parameters equally important."""
    if len({trial.values[0] for trial in complete}) < 2:
        return {}
    first = optuna.create_study(direction="maximize")
    first.add_trials(
        optuna.trial.create_trial(
            params=trial.params, distributions=trial.distributions, value=trial.values[0]
        )
        for trial in complete
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Of few trials, which the page shows.
        return optuna.importance.get_param_importances(first)
