"""Reading what earlier releases stored. Each function takes a file's content, and gives today's layout.

Nothing that was stored is dropped from a result, and no other module knows an older format.
"""

from collections.abc import Mapping
from typing import Any

_RETIRED_OPTIONS = ("skip_unlisted",)
# The options that each stage took over from the recipe.
_STAGES = {
    "choose-baseline": (),
    "find-label-words": ("words", "word_source"),
    "generate": ("generators", "without_seed"),
    "race": ("ranker", "exhaustive", "rounds", "refiners"),
    "combine": ("ensemble", "prediction_budget"),
    "calibrate": ("calibrate",),
    "validate": ("validation",),
    "tune-soft-prompt": ("soft_prompt",),
    "fit-prior": ("prior",),
    "refit": ("refit", "shares"),
}


def recipe_file(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the keys that never had an effect."""
    return {key: value for key, value in settings.items() if key not in _RETIRED_OPTIONS}


def recorded_recipe(recipe: Any) -> Any:
    """Give a search's recipe of format 1 or 2 its plan. Settings that no option had keep today's defaults."""
    if not isinstance(recipe, Mapping) or not isinstance(recipe.get("ranker"), Mapping) or "plan" in recipe:
        return recipe
    options = {key: value for key, value in recipe.items() if value is not None}
    # Format 1 does not tell which options were defaults. In format 2, a false one was no choice.
    asked = {key: value for key, value in options.items() if value is not False} | (recipe.get("asked") or {})
    for key in options.keys() & {"generators", "refiners"}:
        named = {own if isinstance(own, str) else own["name"] for own in asked.get(key) or ["default"]}
        if "default" in named:
            options[key] = [own if own["name"] in named else own | {"optional": True} for own in options[key]]
    options.setdefault("refit", False)
    plan = [
        {"stage": name} | {key: options[key] for key in keys if key in options}
        for name, keys in _STAGES.items()
    ]
    if recipe["ranker"].get("name") == "calibrated":
        plan.append({"stage": "fit-temperature"})
    known = ["controls", *(key for keys in _STAGES.values() for key in keys)]
    marked = {key: options[key] for key in ("generators", "refiners") if key in options}
    return {**recipe, **marked, "plan": plan, "chosen": [key for key in known if asked.get(key) is not None]}
