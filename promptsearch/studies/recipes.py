"""The recipes of studies: TOML files that name their `study`, and whose keys are its arguments."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from promptsearch.calls import INPUT_PATHS, current_call
from promptsearch.choices import setting_key
from promptsearch.config.files import find_recipe, located, read_toml, refuse_stored_code
from promptsearch.data.answer_lists import is_label_file
from promptsearch.errors import InputError
from promptsearch.spending import CAPS

_PATHS = INPUT_PATHS - {"answers", "run"}
_BY_NAME = ("benchmark", "recipes")


def study_settings(
    recipe: str | os.PathLike[str] | None, study: str, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """A recipe's settings under those of `overrides` that are not None."""
    given = {key: value for key, value in overrides.items() if value is not None}
    if recipe is None:
        return given
    stored = read_toml(path := find_recipe(os.fspath(recipe)))
    if (kind := stored.pop("study", "search")) != study:
        raise InputError(f"{path} is a recipe for `promptsearch {kind}`, not for `promptsearch {study}`.")
    kept = {key: value for key, value in stored.items() if key not in ("format", "description")}
    if "test" in given or "predictions" in given:
        # The recipe's other files went with its own test rows.
        kept = {key: value for key, value in kept.items() if key not in _PATHS or key == "prompts"}
    refuse_stored_code({key: value for key, value in kept.items() if key not in given})
    for named in (kept[key] for key in _BY_NAME if isinstance(kept.get(key), dict)):
        for table in (table for table in named.values() if isinstance(table, dict)):
            refuse_stored_code({setting_key(key): value for key, value in table.items()})
    settings = _with_paths(kept, path) | given
    current_call().take(settings)
    return {key: value for key, value in settings.items() if key not in CAPS}


def _with_paths(table: Mapping[str, Any], recipe: Path) -> dict[str, Any]:
    def resolved(key: str, value: Any) -> Any:
        if key in _BY_NAME and isinstance(value, dict):
            return {
                name: _with_paths(item, recipe) if isinstance(item, dict) else resolved(key, item)
                for name, item in value.items()
            }
        if key in _BY_NAME and isinstance(value, list):
            return [resolved(key, item) for item in value]
        if key in (*_BY_NAME, "data_folder"):
            is_name = key in _BY_NAME and isinstance(value, str) and not re.search(r"[./\\]", value)
            return value if is_name else str(located("test", value, recipe))
        if key == "sets" and isinstance(value, list):
            return [_with_paths(item, recipe) if isinstance(item, dict) else item for item in value]
        if key == "labels" and isinstance(value, str) and is_label_file(beside := str(recipe.parent / value)):
            return beside
        if key == "models" and isinstance(value, dict):
            return {name: resolved("model", model) for name, model in value.items()}
        if key == "models" and isinstance(value, str):
            return [resolved("model", value)]
        if isinstance(value, list) and key in (*_PATHS, "models") and key != "prompts":
            return [resolved("model" if key == "models" else key, item) for item in value]
        return (
            located(key, value, recipe)
            if key in (*_PATHS, "model", "run", "answers", "template_file")
            else value
        )

    plain = {setting_key(key): value for key, value in table.items()}
    return {key: resolved(key, value) for key, value in plain.items()}
