"""Recipes as TOML files and in run folders."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import tomli_w

from promptsearch import migrations
from promptsearch.calls import current_call, spending
from promptsearch.choices import DATASET, is_a_name, name_of, names_a_dataset, setting_key
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.config.recorded import (
    RecordedRecipe,
    component_record,
    data_record,
    options_from_record,
    require_on_disk,
)
from promptsearch.data.answer_lists import Objects, is_label_file, written_out
from promptsearch.data.files import as_path, open_text, read_json
from promptsearch.data.locate import shipped_folder, starter_folder
from promptsearch.errors import InputError, nearest, require_known_format, some, warn
from promptsearch.redaction import json_without_keys
from promptsearch.registry import BUILT_IN
from promptsearch.tasks.own_metric import OwnMetric, listed_metrics, names_code, only_a_name
from promptsearch.tasks.registry import task_record
from promptsearch.tasks.task import Task

RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | RecordedRecipe
"""A TOML file, a shipped recipe's name, a run folder, a result's `recipe`, or the options themselves."""

_FORMAT = 1
_MOST_CHARACTERS = 1_000_000
_PATHS = (
    "train",
    "test",
    "prompts",
    "corpus",
    "answers",
    "shots_from",
    "unlabelled",
    "template_file",
    "json_schema",
)
_MODELS = ("model", "word_model", "writer", "judge", "teacher")
# To change one of these is to leave a saved plan for the default one.
_CHOOSE_THE_PLAN = (
    "task",
    "ranker",
    "preset",
    "plain",
    "template",
    "template_file",
    "prompts",
    "labels",
    "answers",
    "metric",
    "max_prompt_tokens",
)
_UNSAVED = ("model_fingerprint", "data_digests", "description", "workers", "scheduler")
# What a recipe says of the keys on the right held for its own value of the key on the left.
_OUTDATES = {
    "train": ("test", "input_column", "answer_column"),
    "ensemble": ("top_k", "combine"),
    "model": ("model_fingerprint", "revision", "style", "device", "dtype", "request_fields"),
    "template": ("template_file",),
    "template_file": ("template",),
    "plain": ("ensemble", "top_k", "calibrate", "words", "refit", "demonstrations"),
    "budget": ("exhaustive",),
    "exhaustive": ("budget",),
    "scheduler": ("workers",),
    "labels": ("answers", "shares"),
    "answers": ("labels",),
}


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((shipped_folder() / "recipes").glob("*.toml"))}


def portable_text(recipe: str) -> str:
    """A recipe whose paths to the starter data hold wherever it is saved."""
    with open_text(find_recipe(recipe)) as file:
        return "".join(file.chunks()).replace(
            '"../corpora', json.dumps(starter_folder().as_posix(), ensure_ascii=False)[:-1]
        )


def read_recipe(source: RecipeSource, overrides: Mapping[str, Any]) -> Recipe:
    """Give a recipe's options under those of `overrides` that are not None."""
    given = {key: value for key, value in overrides.items() if value is not None}
    if (ensembler := given.pop("ensembler", None)) and given.setdefault(
        "ensemble", ensembler
    ) is not ensembler:
        raise InputError("ensembler and ensemble are one option. Give one of them.")
    if "labels" in given:
        given["labels"] = written_out(given["labels"])
    stored = _stored(source)
    is_record = "model_settings" in stored
    record, stored = stored, options_from_record(stored) if is_record else stored
    leaves_the_plan = any(_is_another(key, given[key], stored) for key in given.keys() & _CHOOSE_THE_PLAN)
    if is_record and leaves_the_plan:
        stored = options_from_record(record, leaves_the_plan=True)
    outdated = {key for name in given if stored.get(name) is not None for key in _OUTDATES.get(name, ())}
    outdated |= {key for name in given.keys() - {"train", "model"} for key in _OUTDATES.get(name, ())}
    outdated |= {"plan"} if leaves_the_plan else set()
    kept = {key: value for key, value in stored.items() if key not in outdated and key not in given}
    if is_record:
        require_on_disk(kept)
    if not isinstance(source, Mapping):
        refuse_stored_code(kept)
    recipe = checked(Recipe, kept | given)
    current_call().take(recipe.given())
    return recipe


def _is_another(key: str, value: Any, stored: Mapping[str, Any]) -> bool:
    """Tell whether an option differs from the one under which a stored plan was made."""
    if key == "ranker":
        planned = next((table["ranker"] for table in stored.get("plan") or () if "ranker" in table), None)
        return name_of(value) is None or name_of(value) != name_of(planned)
    known = stored.get(key, "standard" if key == "preset" else None)
    if isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110
        return data_record(value) != data_record(known)
    return repr(value) != repr(known)


def refuse_stored_code(options: Mapping[str, Any]) -> None:
    """Refuse a metric that a file would have us import."""
    swept = {setting_key(key): values for key, values in (options.get("sweep") or {}).items()}.get("metric")
    choices = [options.get("metric"), *(swept if isinstance(swept, list) else [])]
    for metric in filter(names_code, (metric for choice in choices for metric in listed_metrics(choice))):
        raise only_a_name(str(metric))


def _stored(source: RecipeSource) -> dict[str, Any]:
    if isinstance(source, RecordedRecipe):
        return source.model_dump(mode="json")
    if hasattr(source, "recipe") and hasattr(source, "to_dict"):
        return _of_a_result(source.to_dict())
    if isinstance(source, Mapping):
        return migrations.recipe_file({setting_key(key): value for key, value in source.items()})
    if (result := as_path(source) / "result.json").is_file() and os.fspath(
        source
    ).lower() not in shipped_recipes():
        recorded = read_json(result)
        if not isinstance(recorded, dict) or not isinstance(recorded.get("recipe"), dict):
            raise InputError(f"{source} is not the folder of a search. For a sweep, give its best.toml.")
        return _of_a_result(recorded)
    return _read_file(find_recipe(os.fspath(source)))


def _of_a_result(result: Mapping[str, Any]) -> dict[str, Any]:
    """Give its recipe, with the digests of its files."""
    provenance = result.get("provenance") or {}
    caps = migrations.caps_in(provenance.get("command") or "")
    return {**caps, **result["recipe"], "data_digests": provenance.get("data")}


def as_toml(recipe: Recipe) -> str:
    """A recipe that holds wherever it is saved. Rows that are only in memory are left out."""

    def stored(key: str, value: Any) -> Any:
        if key == "request_fields":
            return json_without_keys(value)
        if isinstance(value, Task):
            return task_record(value)
        if key == "metric" and callable(value):
            return OwnMetric.of(value).name
        if key == "json_schema" and isinstance(value, Mapping):
            return dict(value)
        if key in _MODELS and not isinstance(value, str | os.PathLike | list):
            value = value.name
        if is_a_name(key, value) or isinstance(value, Objects):
            return "objects" if isinstance(value, Objects) else str(value)
        if isinstance(value, list):
            items = [
                item if isinstance(item, str) and key != "corpus" else stored(key, item) for item in value
            ]
            return None if None in items else items
        if key in (*_PATHS, *_MODELS):
            is_text = isinstance(value, str) and not os.path.exists(as_path(value))  # noqa: PTH110
            is_path = isinstance(value, str | os.PathLike)
            return value if is_text else str(as_path(value).absolute()) if is_path else None
        if key in ("ranker", "ensemble", "generators", "refiners") and not isinstance(value, str | Mapping):
            return {name: setting for name, setting in component_record(value).items() if setting is not None}
        return json.loads(json.dumps(value, default=str))

    table = {
        key: stored(key, value)
        for key, value in ({"format": _FORMAT} | recipe.given() | spending().caps).items()
        if key not in _UNSAVED
    }
    if missing := [key for key, value in table.items() if value is None]:
        warn(f"The saved recipe lacks {' and '.join(missing)}, since that was given in memory.")
    return tomli_w.dumps({key: value for key, value in table.items() if value is not None})


def find_recipe(recipe: str) -> Path:
    if os.path.exists(path := as_path(recipe)) and not path.is_dir():  # noqa: PTH110
        return path
    shipped = shipped_recipes()
    if recipe.lower() not in shipped:
        names, hint = ", ".join(shipped), nearest(recipe, shipped)
        raise InputError(f"No recipe {recipe!r}. Give a TOML file, a run folder, or one of {names}.{hint}")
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
    require_known_format(path, settings.get("format"), _FORMAT)
    return migrations.recipe_file(settings)


def _read_file(path: Path) -> dict[str, Any]:
    settings = read_toml(path)
    if (study := settings.pop("study", "search")) != "search":
        raise InputError(f"{path} is a recipe for `promptsearch {study}`, not for a search.")
    # A template's file is read only once its path is known.
    labels = checked(Recipe, settings | {"template_file": None}, str(path), strict=True).labels
    if isinstance(labels, dict) and (strays := [key for key in labels if _is_a_setting(key, labels[key])]):
        raise InputError(
            f"{path} has the setting {some(strays)} among its labels. Move it above [labels]. If it is a "
            'label, write them all in one text, as labels = "a=word,b=word".'
        )
    if isinstance(labels, str) and is_label_file(str(beside := path.parent / as_path(labels))):
        settings["labels"] = written_out(beside)
    for key in settings.keys() & {*_PATHS, *_MODELS}:
        settings[key] = located(key, settings[key], path)
    for key, choices in settings.get("sweep", {}).items():
        if (name := setting_key(key)) in (*_PATHS, *_MODELS) and isinstance(choices, list):
            settings["sweep"][key] = [located(name, choice, path) for choice in choices]
    return settings


def _is_a_setting(key: str, value: object) -> bool:
    """TOML puts all that follows [labels] into that table. Yet a label may well be "train" or "budget"."""
    field = Recipe.model_fields.get(setting_key(key))
    if field is None or not isinstance(value, str):
        return field is not None and not isinstance(value, list)
    choices = [
        choice for kind in (field.annotation, *get_args(field.annotation)) for choice in get_args(kind)
    ]
    is_named = value in choices or any(value in names for names in BUILT_IN.values())
    return is_named or "_" in setting_key(key) or bool(re.search(r"\w[./\\]\w|\[[XY]\]|^P\d+$", value))


def located(key: str, value: object, recipe: Path) -> object:
    """A path in a recipe is relative to its file. Prompts and answers may be listed in place instead."""
    listed = isinstance(value, list) and key in ("prompts", "answers", "corpus", "model")
    if isinstance(value, list) and listed and all(isinstance(item, str) for item in value):
        kind = {"corpus": "path", "model": "model"}.get(key)
        return [located(kind, item, recipe) for item in value] if kind else value
    if not isinstance(value, str):
        raise InputError(f"{recipe}: {key} cannot be {value!r}. Write a path, in quotes.")
    path = Path(os.path.normpath(recipe.absolute().parent / as_path(value)))
    if names_a_dataset(value):
        name, mark, split = value.removeprefix(DATASET).rpartition("#")
        beside = os.path.normpath(recipe.absolute().parent / as_path(name))
        return f"{DATASET}{beside}#{split}" if mark and os.path.isdir(beside) else value  # noqa: PTH112
    is_model = key in _MODELS and not os.path.isdir(path)  # noqa: PTH112
    is_name = is_model or (is_a_name(key, value) and (value == "train" or not path.is_file()))
    return value if is_name else str(path) if key in _MODELS else path
