"""A stored run's answers to the rows at hand: as a baseline, or as a teacher's."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptsearch.data.files import as_path
from promptsearch.errors import InputError
from promptsearch.evaluation.result import Result
from promptsearch.records import Example
from promptsearch.runs.folder import RESULT_FILE
from promptsearch.runs.pairing import Prediction
from promptsearch.scoring.answers import Answers, Judged


def stored_run(given: object) -> Result | None:
    """Open a run's folder, or take a result. Give None for anything else, such as a prompt or a model."""
    if isinstance(given, Result):
        return given
    if not (isinstance(given, str | os.PathLike) and os.path.isfile(Path(as_path(given), RESULT_FILE))):  # noqa: PTH113
        return None
    if not isinstance(run := Result.load(given), Result):
        raise InputError(f"{given} holds a study or a sweep. Give the folder of a search or an evaluation.")
    return run


def predictions_for(run: Result, rows: Sequence[Example]) -> list[Prediction | None]:
    """Find each row among the run's test rows, by its input and the variables that both prompts have."""
    by_input: dict[str, list[Prediction]] = defaultdict(list)
    for prediction in run.predictions:
        if "correct" in prediction:
            by_input[prediction["input"]].append(prediction)

    def found(row: Example) -> Prediction | None:
        alike = [own for own in by_input[row.input] if _agree(own.get("columns", {}), row.columns)]
        return max(alike, key=lambda own: own["answers"] == list(row.answers), default=None)

    return list(map(found, rows))


def as_answers(predictions: Sequence[Prediction], rows: Sequence[Example]) -> Answers:
    return Answers(
        Judged(
            stored["prediction"],
            stored.get("gained", float(stored["correct"])),
            stored.get("possible", 1.0),
            stored["correct"],
            reply=stored.get("reply"),
            rank=stored["rank"],
            unit=row.unit,
            withheld="filtered" if stored.get("withheld") else None,
            ungraded=stored.get("ungraded", False),
        )
        for stored, row in zip(predictions, rows, strict=True)
    )


def _agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(one[name] == other[name] for name in one.keys() & other.keys())
