"""A search's settings as a recipe file or flags give them. Each key is named like its flag."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import ConfigDict, ValidationError

from promptsearch.data.answer_lists import is_label_file
from promptsearch.data.files import as_path, open_text
from promptsearch.data.locate import shipped_folder, starter_folder
from promptsearch.errors import InputError, nearest, refusal, some, warn
from promptsearch.prediction.loading import Loading
from promptsearch.records import (
    Calibrate,
    Combine,
    Controls,
    Match,
    Named,
    Preset,
    Scoring,
    ShotChoice,
    ShotOrder,
    Target,
    WordSource,
    setting_key,
)
from promptsearch.tasks.labels import written_out
from promptsearch.tasks.registry import task_record
from promptsearch.tasks.task import Task
from promptsearch.usage import also_given

_FORMAT = 1
_MOST_CHARACTERS = 1_000_000
_PATHS = ("train", "test", "prompts", "corpus", "answers", "shots_from")
_MODELS = ("model", "word_model", "writer")
PERTURBING = ("perturb", "severity", "target")
_UNSAVED = ("description", "workers", "scheduler")
# What a recipe says of the keys on the right held for its own value of the key on the left.
_OUTDATES = {
    "train": ("test", "input_column", "answer_column"),
    "ensemble": ("top_k", "combine"),
    "model": ("revision", "style", "device", "dtype"),
    "budget": ("exhaustive",),
    "exhaustive": ("budget",),
    "scheduler": ("workers",),
    "labels": ("answers",),
    "answers": ("labels",),
}


class Settings(Loading):
    """None leaves a setting to its default."""

    model_config = ConfigDict(strict=True)

    format: Literal[1] = 1
    description: str | None = None
    task: Any = None
    """A name or a table; from Python, also a `Task`."""
    relation: str | None = None
    template: str | None = None
    labels: str | dict[str | int, str | list[str]] | None = None
    # Paths, or, from Python, rows.
    train: Any = None
    test: Any = None
    prompts: Any = None
    corpus: Any = None
    answers: Any = None
    input_column: str | None = None
    answer_column: str | None = None
    match: Match | None = None
    limit: int | None = None
    seed: int | None = None
    generators: list[Named] | None = None
    paraphrase: Literal["seed", "best", "both"] | None = None
    pivots: list[str] | None = None
    without_seed: bool | None = None
    ranker: Named | None = None
    perturb: list[str] | None = None
    severity: int | None = None
    target: Target | None = None
    budget: int | None = None
    exhaustive: bool | None = None
    ensemble: Named | None = None
    top_k: int | None = None
    combine: Combine | None = None
    calibrate: Calibrate | None = None
    words: int | None = None
    word_source: WordSource | None = None
    word_model: Any = None
    scoring: Scoring | None = None
    shots: int | None = None
    shot_choice: ShotChoice | None = None
    shot_order: ShotOrder | None = None
    shots_from: Any = None
    oracle: bool | None = None
    preset: Preset | None = None
    rounds: int | None = None
    refiners: list[Named] | None = None
    writer: str | None = None
    validation: float | None = None
    prior: bool | None = None
    skip_unlisted: bool | None = None
    controls: Controls | None = None
    dry_run: bool | None = None
    model: Any = None
    sweep: dict[str, Any] | None = None
    """The values that a sweep tries. A search ignores it."""


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((shipped_folder() / "recipes").glob("*.toml"))}


def portable_text(recipe: str) -> str:
    """A recipe whose paths to the starter data hold wherever it is saved."""
    with open_text(find_recipe(recipe)) as file:
        return "".join(file.chunks()).replace(
            '"../corpora', json.dumps(starter_folder().as_posix(), ensure_ascii=False)[:-1]
        )


def read_settings(recipe: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Settings:
    """A recipe's settings under those of `overrides` that are not None."""
    given = {key: value for key, value in overrides.items() if value is not None}
    stored = {} if recipe is None else _read_file(find_recipe(os.fspath(recipe)))
    outdated = {key for name in given if name in stored for key in _OUTDATES.get(name, ())}
    outdated |= {key for name in given.keys() - {"train", "model"} for key in _OUTDATES.get(name, ())}
    kept = {key: value for key, value in stored.items() if key not in outdated}
    if "labels" in given:
        given["labels"] = written_out(given["labels"])
    settings = validated_settings(kept | given, "The settings")
    also_given({key: value for key, value in (kept | given).items() if value is not False})
    return settings


def as_toml(settings: Settings) -> str:
    """A recipe that holds wherever it is saved. Rows that are only in memory are left out."""

    def stored(key: str, value: Any) -> Any:
        if isinstance(value, Task):
            return task_record(value)
        if key in _MODELS and not isinstance(value, str | os.PathLike):
            value = value.name
        if key == "answers" and isinstance(value, str) and value == "train":
            return value
        if isinstance(value, list):
            own = [each if isinstance(each, str) and key != "corpus" else stored(key, each) for each in value]
            return None if None in own else own
        if key in (*_PATHS, *_MODELS):
            is_text = isinstance(value, str) and not os.path.exists(as_path(value))  # noqa: PTH110
            is_path = isinstance(value, str | os.PathLike)
            return value if is_text else str(as_path(value).absolute()) if is_path else None
        return json.loads(json.dumps(value, default=str))

    table = {key: stored(key, value) for key, value in settings if value is not None and key not in _UNSAVED}
    if missing := [key for key, value in table.items() if value is None]:
        warn(f"The saved recipe lacks {' and '.join(missing)}, since that was given in memory.")
    return tomli_w.dumps({key: value for key, value in table.items() if value is not None})


def find_recipe(recipe: str) -> Path:
    if os.path.exists(path := as_path(recipe)) and not path.is_dir():  # noqa: PTH110
        return path
    shipped = shipped_recipes()
    if recipe.lower() not in shipped:
        hint = nearest(recipe, shipped)
        raise InputError(f"No recipe {recipe!r}. Give a TOML file, or one of {', '.join(shipped)}.{hint}")
    return shipped[recipe.lower()]


def read_toml(path: Path) -> dict[str, Any]:
    """Of any kind of recipe, with its keys in one spelling."""
    with open_text(path) as file:
        text = file.head(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{path} is no recipe: it has over {_MOST_CHARACTERS:,} characters.")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}). Mend it.") from error
    settings = {setting_key(key): value for key, value in table.items()}
    if len(settings) < len(table):
        raise InputError(f"{path} has one key in two spellings. Remove one.")
    if "scheduler" in settings:
        raise InputError(
            f"{path} names a scheduler, which can run code on this host. Pass --scheduler instead."
        )
    if isinstance(version := settings.get("format"), int) and version > _FORMAT:
        raise InputError(
            f"{path} has format {version}; this release reads up to {_FORMAT}. Upgrade promptsearch."
        )
    return settings


def _read_file(path: Path) -> dict[str, Any]:
    settings = read_toml(path)
    if (study := settings.pop("study", "search")) != "search":
        raise InputError(f"{path} is a recipe for `promptsearch {study}`, not for a search.")
    labels = validated_settings(settings, str(path)).labels
    if isinstance(labels, dict) and (strays := [key for key in labels if key in Settings.model_fields]):
        warn(f"{path} has {some(strays)} among its labels. If that is a setting, move it above [labels].")
    if isinstance(labels, str) and is_label_file(str(beside := path.parent / as_path(labels))):
        settings["labels"] = written_out(beside)
    for key in settings.keys() & {*_PATHS, *_MODELS}:
        settings[key] = located(key, settings[key], path)
    for key, choices in settings.get("sweep", {}).items():
        if (name := setting_key(key)) in (*_PATHS, *_MODELS) and isinstance(choices, list):
            settings["sweep"][key] = [located(name, each, path) for each in choices]
    return settings


def located(key: str, value: object, recipe: Path) -> object:
    """A path in a recipe is relative to its file. Prompts and answers may be listed in place instead."""
    listed = isinstance(value, list) and key in ("prompts", "answers", "corpus")
    if isinstance(value, list) and listed and all(isinstance(each, str) for each in value):
        return [located("path", each, recipe) for each in value] if key == "corpus" else value
    if not isinstance(value, str):
        raise InputError(f"{recipe}: {key} cannot be {value!r}. Write a path, in quotes.")
    path = Path(os.path.normpath(recipe.absolute().parent / as_path(value)))
    is_name = (key == "answers" and value == "train") or (key in _MODELS and not os.path.isdir(path))  # noqa: PTH112
    return value if is_name else str(path) if key in _MODELS else path


def validated_settings(settings: Mapping[str, Any], where: str) -> Settings:
    if unknown := [key for key in settings if key not in Settings.model_fields]:
        raise InputError(f"{where}: unknown key {unknown[0]!r}.{nearest(unknown[0], Settings.model_fields)}")
    try:
        return Settings(**settings)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        raise refusal(f"{where}: {key}", settings[key], problem["msg"]) from None
