"""Opening a finished folder of any kind: a run's, a study's or a sweep's."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from promptsearch.data.files import open_text, parse_json, read_json
from promptsearch.errors import InputError, some
from promptsearch.registry import find
from promptsearch.runs.folder import PREDICTIONS_FILE, RESULT_FILE, validated
from promptsearch.runs.record import RESULT_FORMAT, Record


class _Row(BaseModel):
    row: int
    relation: str = ""
    input: str
    columns: dict[str, str] = {}
    answers: list[str]


class _Skipped(_Row):
    skipped: str


class _Predicted(_Row):
    prediction: Any
    reply: str = ""
    feedback: str = ""
    confidence: float | None
    correct: bool
    seed_correct: bool = False
    rank: int | None
    truncated: bool
    logprob: float | None = None
    top: list[list[Any]] = []
    gained: float = 0
    possible: float = 1
    withheld: bool = False
    ungraded: bool = False
    lenient: bool = False
    each: dict[str, dict[str, Any]] = {}
    fields: dict[str, Any] = {}


def read_folder(folder: Path) -> Any:
    """Give a run's `Record`, or the study or sweep that the folder holds."""
    if not (folder / RESULT_FILE).is_file():
        raise InputError(f"{folder} is not a finished run: there is no {RESULT_FILE}. Check the path.")
    content, where, path = (
        read_json(folder / RESULT_FILE),
        str(folder / RESULT_FILE),
        folder / PREDICTIONS_FILE,
    )
    if isinstance(content, dict) and (kind := content.get("kind")) is not None:
        if (layout := find("record", str(kind))) is None:
            raise InputError(f"{folder} is of the kind {some([kind])}, which is new. Upgrade promptsearch.")
        study = validated(layout, content, where, f"a result of {kind}", layout.newest_format)
        if "predictions" in layout.model_fields and path.is_file():
            study.predictions = [row for _, row in _rows(path)]
        return study
    record = validated(Record, content, where, "a result", RESULT_FORMAT)
    for place, row in _rows(path):
        kind = _Skipped if isinstance(row, dict) and "skipped" in row else _Predicted
        record.predictions.append(validated(kind, row, place, "a prediction").model_dump(exclude_unset=True))
    if record.rows and len(record.predictions) != (rows := record.rows.scored + record.rows.skipped):
        raise InputError(
            f"{path} has {len(record.predictions):,} of the run's {rows:,} test rows. Restore it."
        )
    return record


def _rows(path: Path) -> list[tuple[str, Any]]:
    with open_text(path) as file:
        lines = ((f"{path}, line {number}", line) for number, line in file.lines() if line.strip())
        return [(where, parse_json(line, where)) for where, line in lines]
