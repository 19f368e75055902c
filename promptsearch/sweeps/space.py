"""A recipe's [sweep] table: which values may vary, and the settings that one trial's values make."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from optuna.trial import BaseTrial
from pydantic import BaseModel, ConfigDict, ValidationError, create_model, model_validator

from promptsearch.choices import as_table, name_of
from promptsearch.config.options import Section, checked
from promptsearch.config.recipe import Recipe
from promptsearch.ensemblers.learned import Learned
from promptsearch.errors import InputError, nearest
from promptsearch.redaction import json_without_keys
from promptsearch.spending import CAPS

# Trials are compared on the same rows and answers, by the same rule.
_FIXED = {
    *(
        "format",
        "description",
        "sweep",
        "plan",
        "task",
        "relation",
        "train",
        "test",
        "answers",
        "input_column",
    ),
    *("answer_column", "match", "limit", "seed", "oracle", "controls", "dry_run", "workers", "scheduler"),
    "by",
    *CAPS,
}
_LISTS, _SINGLES = ("generators", "refiners"), ("ranker", "ensemble")
# A number that is out of its range fails only the trials that draw it.
_OPTIONS: dict[str, Any] = {key: (field.annotation, None) for key, field in Recipe.model_fields.items()}
_TYPES = create_model("Types", __base__=Section, **_OPTIONS)


class Range(BaseModel):
    """Of whole numbers if both ends are whole."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and with log it must be above 0")
        return self

    def suggest(self, trial: BaseTrial, name: str) -> float:
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(name, self.low, self.high, log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)


@dataclass(frozen=True)
class Choices:
    """Optuna stores only plain values, so each choice goes by a label."""

    by_label: dict[Any, Any]

    def suggest(self, trial: BaseTrial, name: str) -> Any:
        return self.by_label[trial.suggest_categorical(name, list(self.by_label))]


class SweepSpace:
    """A name is a recipe's key, or a component's name and setting, as in `learned.sparsity`."""

    def __init__(self, base: Recipe, fixed: Collection[str]) -> None:
        """`fixed` are the settings that flags gave, which then do not vary."""
        self.base = base
        self._written = {name: _axis(name, given) for name, given in _flat(base.sweep or {})}
        for fields in dict(_flat(base.sweep or {})).get("request_fields", ()):
            if json_without_keys(text := fields if isinstance(fields, str) else json.dumps(fields)) != text:
                raise InputError("A study stores the request_fields that it tries, so give JSON with no key.")
        self.axes = {name: axis for name, axis in self._written.items() if name not in fixed}
        if not self.axes:
            raise InputError(
                "There is nothing to sweep. Give the recipe a [sweep] table, as in top_k = [3, 8]."
            )
        keys = [name for name in self._written if "." not in name]
        for key in keys:
            if key in _FIXED and key not in fixed:
                raise InputError(f"{key} cannot be swept, since all trials must share it.")
            for value in self._extremes(key):
                checked(_TYPES, {key: value}, "[sweep]", strict=True)
        in_use = _component_names(base).union(
            *(
                _component_names(checked(Recipe, {key: value}, ""))
                for key in set(keys) & {*_LISTS, *_SINGLES}
                for value in self._extremes(key)
            )
        )
        for component in {name.partition(".")[0] for name in self.axes.keys() - keys} - in_use:
            raise InputError(
                f"[sweep] has a setting of {component!r}, which no generator, refiner, ranker or ensemble of "
                f"the recipe is named. Name it there, or among the choices.{nearest(component, in_use)}"
            )

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        """A value that would have no effect is not asked for, so that the sampler does not learn from it."""
        values: dict[str, Any] = dict.fromkeys((*_SINGLES, *_LISTS)) | self.base.given()
        for key in sorted((name for name in self.axes if "." not in name), key=lambda key: key == "top_k"):
            if key != "top_k" or name_of(values["ensemble"]) != "top-1":
                value = self.axes[key].suggest(trial, key)
                is_own = key in _SINGLES and value == name_of(values[key])  # Which keeps its settings.
                values[key] = values[key] if is_own else value
        if name_of(values["ensemble"]) == "top-1":
            values["top_k"] = None
        if "generators" in self.axes and "mining" not in map(name_of, values["generators"]):
            values["corpus"] = None
        for key in _SINGLES:
            values[key] = values[key] and self._tuned(values[key], trial)
        for key in _LISTS:
            values[key] = values[key] and [self._tuned(component, trial) for component in values[key]]
        return values | {"sweep": None}

    def shared_race(self) -> dict[str, Any]:
        """Give the settings of `accuracy` under which every ensemble of the space has the same race."""
        if self.axes.keys().isdisjoint(("ensemble", "top_k")):
            return {}
        ensembles, sizes = (
            self._extremes(key) if key in self.axes else [getattr(self.base, key)]
            for key in ("ensemble", "top_k")
        )
        return {
            "teamwork": any(name_of(ensemble) in (None, "learned") for ensemble in ensembles),
            "finalists": max(size or Learned().top_k for size in sizes),
        }

    def _tuned(self, component: Any, trial: BaseTrial) -> Any:
        prefix = f"{name_of(component)}."
        settings = {
            name.removeprefix(prefix): axis.suggest(trial, name)
            for name, axis in self.axes.items()
            if name.startswith(prefix)
        }
        return as_table(component) | settings if settings else component

    def _extremes(self, key: str) -> list[Any]:
        axis = self._written[key]
        return [axis.low, axis.high] if isinstance(axis, Range) else list(axis.by_label.values())


def _flat(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads a dotted key as a table."""
    for key, value in table.items():
        component, dot, setting = key.lower().partition(".")
        if dot:
            yield f"{component}.{setting.replace('-', '_')}", value
        elif (
            isinstance(value, dict)
            and value
            and all(isinstance(item, dict | list) for item in value.values())
        ):
            yield from _flat({f"{key}.{name}": item for name, item in value.items()})
        else:
            yield component.replace("-", "_"), value


def _axis(name: str, given: object) -> Range | Choices:
    if isinstance(given, list) and given:
        if len(labels := set(map(_label, given))) < len(given):
            raise InputError(f"[sweep] {name} has {len(labels)} different names for {len(given)} choices.")
        return Choices({_label(choice): choice for choice in given})
    try:
        return Range.model_validate(given)
    except ValidationError as error:
        raise InputError(
            f"[sweep] {name} cannot be {given!r} ({error.errors()[0]['msg']}). "
            "Write a list of choices, or a range such as { low = 1, high = 8 }."
        ) from None


def _label(choice: object) -> Any:
    """A file goes by its name, which is the same on every host."""
    if isinstance(choice, str | int | float):
        return choice
    return choice.name if isinstance(choice, Path) else json.dumps(choice, default=_label_of_other)


def _label_of_other(value: object) -> str:
    return value.name if isinstance(value, Path) else str(value)


def _component_names(settings: Recipe) -> set[str]:
    named = [*(settings.generators or ()), *(settings.refiners or ()), settings.ranker, settings.ensemble]
    return set(filter(None, map(name_of, named)))
