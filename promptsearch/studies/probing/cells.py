"""Running one cell of a study. A search is kept in a run folder, from which a later call takes it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

from promptsearch.backends.base import Backend
from promptsearch.calls import INPUT_PATHS, note_paths, part_of_the_run
from promptsearch.choices import names_a_dataset
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.config.shorthands import expanded
from promptsearch.data.answer_lists import is_label_file, read_labels
from promptsearch.data.columnar import named_dataset
from promptsearch.data.files import as_path
from promptsearch.data.tables import Part, is_path
from promptsearch.errors import (
    InputError,
    PromptsearchError,
    StorageError,
    muting_warnings,
    withholding_warnings,
)
from promptsearch.evaluation.evaluate import run_evaluation
from promptsearch.idle import excusing
from promptsearch.optimize.search import run_search
from promptsearch.problem.relations import with_data
from promptsearch.records import Progress
from promptsearch.runs.folder import CELLS_FOLDER, RESULT_FILE
from promptsearch.runs.own_code import is_own_code, own_code_digest
from promptsearch.runs.provenance import path_digest
from promptsearch.runs.record import Cost, Record
from promptsearch.runs.stored import read_folder
from promptsearch.studies.probing.grid import Cell
from promptsearch.tasks.own_metric import OwnMetric, names_code

_MOST_CHARACTERS_OF_A_NAME = 100
# The study fills these options in for every cell, and so judges them itself.
_OF_THE_STUDY = ("controls", "relation", "seed", "test_seed", "train")


@dataclass(frozen=True)
class CellRunner:
    """For one model, or for the several of one classifier."""

    backends: Sequence[Backend]
    name: str
    folder: Path | None
    cache: Mapping[str, Any]
    progress: Progress

    def run(self, cell: Cell, place: str) -> tuple[Record, Cost, str | None]:
        """Give its record, what it cost in this call, and its folder within the study's."""
        with self.within(cell, place) as (options, run_options):
            if not cell.recipe.searches:
                return (result := self.tested(options, run_options)), result.cost, None
            recipe = self.recipe(options)
            kept = self.folder and self.folder / self._folder_name(cell, recipe)
            if kept and (kept / RESULT_FILE).is_file():
                record: Record = read_folder(kept)
                cost = Cost(
                    queries=0,
                    cached=record.cost.queries + record.cost.cached,
                    choosing=record.cost.choosing,
                    seconds=0,
                )
            else:
                record = found = run_search(recipe, **run_options)
                cost = found.cost
                if kept:
                    found.write(_made(kept), with_page=False)
            return record, cost, f"{CELLS_FOLDER}/{kept.name}" if kept else None

    @contextmanager
    def within(self, cell: Cell, place: str) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Give its options and those of its run. An error or a stage is told with the cell's name."""
        about = f"{Path(self.name).name}, {cell}"

        def progress(stage: str, done: int, total: int | None) -> None:
            self.progress(f"{place}{about}: {stage}", done, total)

        with _naming(about), part_of_the_run(), withholding_warnings(), excusing(_OF_THE_STUDY):
            note_paths(options := cell.options())
            yield options, {**self.cache, "progress": progress}

    def recipe(self, options: dict[str, Any]) -> Recipe:
        return with_data(checked(Recipe, options | {"model": list(self.backends)}))

    def tested(self, options: dict[str, Any], run_options: dict[str, Any]) -> Record:
        if len(self.backends) > 1:
            raise InputError(
                "Several models make one classifier only in a search. Give the study each model alone."
            )
        return run_evaluation(self.backends[0], options | run_options, needs_an_answer=False)

    def _folder_name(self, cell: Cell, recipe: Recipe) -> str:
        """Its digest changes with anything that could change the result."""
        described = {key: _identity(key, value) for key, value in sorted(recipe.given().items())}
        text = json.dumps([version("promptsearch"), described], default=repr)
        name = re.sub(r"\W+", "-", f"{Path(self.name).name} {cell}")[-_MOST_CHARACTERS_OF_A_NAME:]
        return f"{CELLS_FOLDER}/{name}-{xxhash.xxh3_64_hexdigest(text.encode())[:10]}"


def check(cell: Cell) -> None:
    """Refuse a search whose options or files are amiss, before any model has worked."""
    with _naming(str(cell)), muting_warnings():
        expanded(with_data(checked(Recipe, cell.options())))


@contextmanager
def _naming(cell: str) -> Iterator[None]:
    try:
        yield
    except PromptsearchError as error:
        error.args = (f"In the cell {cell}: {error.args[0]}",)
        raise


def _identity(key: str, value: Any) -> Any:
    if isinstance(value, Part):
        return _identity(key, value.whole), sorted(value.places)
    if hasattr(value, "fingerprint"):
        return value.fingerprint(), {
            name: setting for name, setting in value.settings().items() if name != "device"
        }
    if isinstance(value, list | tuple):
        return value if key == "answers" else [_identity(key, item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): _identity(name, item) for name, item in value.items()}
    if key == "labels" and is_label_file(value):
        return read_labels(value)
    if names_a_dataset(value):
        return named_dataset(str(value)).to_dict()
    if key in INPUT_PATHS and is_path(value):
        return _digest_if_there(value) or str(value)
    if key in INPUT_PATHS and hasattr(value, "to_dict"):  # A frame or a data set.
        return value.to_dict()
    if isinstance(value, OwnMetric):
        return own_code_digest(value.function)
    if key == "metric" and names_code(value) and not callable(value):
        return own_code_digest(OwnMetric.of(value).function)
    if is_own_code(value):
        return own_code_digest(value)
    if is_dataclass(value):
        return type(value).__name__, _identity(
            key, {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
        )
    return value


def _digest_if_there(path: Any) -> str:
    try:
        return path_digest(as_path(path))
    except (OSError, ValueError):  # A row's text, which is no path.
        return ""


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot write to {folder}: {error.strerror}. Free some space.") from error
    return folder
