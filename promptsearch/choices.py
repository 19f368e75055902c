"""The values that options choose among. It imports little, so that the command line starts at once."""

import os
from collections.abc import Mapping
from typing import Any, Literal

Match = Literal["row", "any", "aliases"]
Combine = Literal["log-linear", "linear"]
Scoring = Literal["slot", "sentence", "reply"]
Style = Literal["auto", "cloze", "instruction"]
ShotChoice = Literal["random", "balanced", "nearest", "similar"]
ShotOrder = Literal["random", "nearest-last", "nearest-first", "by-answer"]
Calibrate = Literal["none", "null", "background", "batch", "balanced", "debias"]
Preset = Literal["quick", "standard", "thorough"]
Controls = Literal["none", "cheap", "all"]
Meaning = Literal["same", "narrower", "other"]
Wording = Literal["same", "narrower", "any"]
WordSource = Literal["model", "embeddings", "wordnet"]
Target = Literal["input", "prompt"]
Named = str | Mapping[str, Any]
"""A component's name, or a mapping of its `name` and settings."""
DEFAULT = "default"
"""In a list of generators, it stands for those that the task and the preset would choose."""
DATASET = "dataset:"
"""It opens the name of a set for the library datasets, which stands where a path may."""
RELATION = "{relation}"
"""In a path of a probing study, it stands for each relation's name."""


def names_a_dataset(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.fspath(value).startswith(DATASET)


def names_the_objects(answers: object) -> bool:
    """A file of that name is still a list of answers."""
    return isinstance(answers, str) and answers == "objects" and not os.path.isfile(answers)  # noqa: PTH113


def is_a_name(option: str, value: object) -> bool:
    """Tell whether an option that takes a path has a name instead."""
    is_word = (
        option == "answers" and isinstance(value, str) and (value == "train" or names_the_objects(value))
    )
    return is_word or names_a_dataset(value)


def setting_key(name: object) -> str:
    """Spell a recipe's key in one way: top_k for Top-K."""
    return str(name).lower().replace("-", "_")


def as_table(named: Named) -> dict[str, Any]:
    """Give the name and settings, without those that are None and so keep their defaults."""
    table = {"name": named} if isinstance(named, str) else named
    return {key.replace("-", "_"): value for key, value in table.items() if value is not None}


def name_of(component: object) -> str | None:
    """Give the name of a component that is named, and None for one that is made already."""
    return as_table(component).get("name") if isinstance(component, str | Mapping) else None
