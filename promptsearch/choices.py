"""The values that options choose among. It imports little, so that the command line starts at once."""

from collections.abc import Mapping
from typing import Any, Literal

Match = Literal["row", "any"]
Combine = Literal["log-linear", "linear"]
Scoring = Literal["slot", "sentence", "reply"]
Style = Literal["auto", "cloze", "instruction"]
ShotChoice = Literal["random", "balanced", "nearest"]
ShotOrder = Literal["random", "nearest-last", "nearest-first", "by-answer"]
Calibrate = Literal["none", "null", "batch", "balanced", "debias"]
Preset = Literal["quick", "standard", "thorough"]
Controls = Literal["none", "cheap", "all"]
WordSource = Literal["model", "embeddings", "wordnet"]
Target = Literal["input", "prompt"]
Named = str | Mapping[str, Any]
"""A component's name, or a mapping of its `name` and settings."""
DEFAULT = "default"
"""In a list of generators, it stands for those that the task and the preset would choose."""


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
