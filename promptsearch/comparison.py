"""Stored runs, or results in memory, as a page or as one table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.data.files import as_path, open_text, parse_json, read_json
from promptsearch.errors import InputError, nearest, some, unknown
from promptsearch.report.caveats import run_caveats
from promptsearch.report.cells import Table
from promptsearch.report.exports import EXPORTS
from promptsearch.report.page import runs_page
from promptsearch.report.tables import comparison, relations, run_tables
from promptsearch.runs.folder import PREDICTIONS_FILE, RESULT_FILE, validated
from promptsearch.runs.record import RESULT_FORMAT, Record
from promptsearch.studies.audits.record import Audit
from promptsearch.studies.entities.record import EntityStudy
from promptsearch.studies.probing.record import Probing
from promptsearch.studies.record import Study
from promptsearch.studies.robustness.certificate_record import Certificates
from promptsearch.studies.robustness.protocol_record import Protocol
from promptsearch.studies.robustness.stress_record import Stress
from promptsearch.sweeps.page import sweep_page, sweep_tables
from promptsearch.sweeps.record import Sweep

Opened = Record | Sweep | Study
Run = str | os.PathLike[str] | Opened
_KINDS: dict[str, type[Sweep | Study]] = {
    kind.model_fields["kind"].default: kind
    for kind in (Probing, Stress, Certificates, Protocol, EntityStudy, Audit, Sweep)
}


class _Row(BaseModel):
    row: int
    relation: str = ""
    input: str
    columns: dict[str, str] = {}
    answers: list[str]


class _Skipped(_Row):
    skipped: str


class _Predicted(_Row):
    answers: list[str] = Field(min_length=1)
    prediction: Any
    reply: str = ""
    feedback: str = ""
    confidence: float | None
    correct: bool
    seed_correct: bool = False
    rank: int | None
    truncated: bool


def compare(
    runs: Run | Sequence[Run],
    *,
    format: Literal["html", "csv", "markdown", "latex"] = "html",  # noqa: A002
    table: str | None = None,
) -> str:
    """A page for some runs or results, or for one study or sweep; in another format, one of its tables.

    The default table is `runs`, a study's `models` or a sweep's `trials`.
    """
    if format not in ("html", *EXPORTS):
        raise unknown("format", format, ["html", *EXPORTS])
    if format == "html" and table is not None:
        raise InputError("A page has every table. For one, give --format=csv, markdown or latex.")
    opened = _named(list(runs) if isinstance(runs, list | tuple) else [runs])
    records = {name: record for name, record in opened.items() if isinstance(record, Record)}
    if studies := [study for study in opened.values() if isinstance(study, Study)]:
        if len(opened) > 1:
            raise InputError("A study, a stress test or an audit has a page of its own. Report on it alone.")
        return studies[0].page() if format == "html" else _export(studies[0].noted_tables(), table, format)
    if sweeps := [sweep for sweep in opened.values() if isinstance(sweep, Sweep)]:
        if len(opened) > 1:
            raise InputError(
                "A sweep compares its own trials. Report on it alone, or on its winner's folder."
            )
        return (
            sweep_page(sweeps[0])
            if format == "html"
            else _export(sweep_tables(sweeps[0])[::-1], table, format)
        )
    if format == "html":
        return runs_page(records)
    details = run_tables(next(iter(records.values()))) if len(records) == 1 else []
    tables = [comparison(records), relations(records), *details]
    return _export([table.noting(run_caveats(records)) for table in tables], table, format)


def _export(tables: Sequence[Table], name: str | None, form: str) -> str:
    known = {table.name: table for table in tables if table.rows or table.name == "errors"}
    if name is not None and name not in known:
        raise InputError(
            f"There is no table {name!r} here. Choose from {', '.join(known)}.{nearest(name, known)}"
        )
    if not tables:
        raise InputError("This run has no table to export.")
    return EXPORTS[form](known[name] if name else tables[0])


def _named(runs: Sequence[Any]) -> dict[str, Opened]:
    """A folder goes by its name, or by its path if another has that name too."""
    if not runs:
        raise InputError("Give at least one run.")
    paths = {place: as_path(run) for place, run in enumerate(runs) if isinstance(run, str | os.PathLike)}
    folders = {place: path.parent if path.name == RESULT_FILE else path for place, path in paths.items()}
    names = [folder.resolve().name for folder in folders.values()]
    opened: dict[str, Opened] = {}
    for place, run in enumerate(runs):
        if (folder := folders.get(place)) is not None:
            name = folder.resolve().name
            opened[name if names.count(name) == 1 else str(folder)] = read_folder(folder)
        elif isinstance(run, Opened):
            opened[f"Run {place + 1}"] = run
        else:
            raise InputError(f"A {type(run).__name__} is no run. Give a run folder, a result or a study.")
    return opened


def read_folder(folder: Path) -> Opened:
    if not (folder / RESULT_FILE).is_file():
        raise InputError(f"{folder} is not a finished run: there is no {RESULT_FILE}. Check the path.")
    content = read_json(folder / RESULT_FILE)
    if isinstance(content, dict) and (kind := content.get("kind")) is not None:
        if (layout := _KINDS.get(str(kind))) is None:
            raise InputError(f"{folder} is of the kind {some([kind])}, which is new. Upgrade promptsearch.")
        newest = layout.model_fields["format"].default
        return validated(layout, content, str(folder / RESULT_FILE), f"a result of {kind}", newest)
    record = validated(Record, content, str(folder / RESULT_FILE), "a result", RESULT_FORMAT)
    with open_text(path := folder / PREDICTIONS_FILE) as file:
        for number, line in file.lines():
            if line.strip():
                row = parse_json(line, where := f"{path}, line {number}")
                kind = _Skipped if isinstance(row, dict) and "skipped" in row else _Predicted
                record.predictions.append(
                    validated(kind, row, where, "a prediction").model_dump(exclude_unset=True)
                )
    if record.rows and len(record.predictions) != (rows := record.rows.scored + record.rows.skipped):
        raise InputError(
            f"{path} has {len(record.predictions):,} of the run's {rows:,} test rows. Restore it."
        )
    return record
