"""The recipe as a result keeps it: resolved, with what the run found out about its model and answers."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from promptsearch import migrations
from promptsearch.calls import spending
from promptsearch.choices import DEFAULT, as_table, name_of
from promptsearch.config.recipe import PLAN_OPTIONS, Caps, Method, Prompting, Recipe, Rows
from promptsearch.data.answer_lists import Objects
from promptsearch.data.files import as_path
from promptsearch.data.locate import is_starter
from promptsearch.data.tables import describe, is_path
from promptsearch.errors import InputError
from promptsearch.records import Answer
from promptsearch.redaction import json_without_keys
from promptsearch.registry import build, find
from promptsearch.tasks.demonstrations import Shots
from promptsearch.tasks.schema_metric import JsonSchema

STORED_LOADING = frozenset({"dtype", "revision", "style", "shortlist", "request_fields"})
"""The options of `load_model` that change scores, and so are kept with a run."""
IN_MEMORY = "an object in memory"
_IN_MEMORY = re.compile(r"an? \w+ in memory|a given list")
_PART_OF_A_FILE = re.compile(r"a part of .*")
_OWN_WORDS = (
    "plan",
    "template",
    "labels",
    "relation",
    "shares",
    "input_column",
    "answer_column",
    "none_label",
    "by",
    "rubric",
    "json_schema",
    "protect",
)
_NAMED_ANSWERS = {"the training answers": "train", Objects.SOURCE: "objects"}


class LabelRecord(BaseModel):
    label: Answer
    words: list[str] = Field(min_length=1)
    found: list[str]
    """The words that a search added to those given."""


class AnswerSummary(BaseModel):
    source: str
    size: int
    digest: str
    """Equal digests mean that two runs compared the same answers."""


class Findings(BaseModel):
    """What a run finds out. None of it is an option."""

    metric: Literal["accuracy", "f1", "exact_match", "score"] = "accuracy"
    metric_name: str | None = None
    """Of a `score` that is not the task's own."""
    label_free: bool = False
    baseline: str | None = None
    """The template over which an evaluation measures the gain."""
    baseline_run: str | None = None
    """The folder of a stored run that it is measured over instead."""
    min_score: float | None = None
    model_settings: dict[str, str] = {}
    model_fingerprint: str | None = None
    starter_data: bool = False
    chosen: list[str] | None = None
    """The options of a search's method that the user gave. The others follow a change of ranker or preset."""
    as_given: dict[str, tuple[Any, Any]] | None = None
    """For an input that is only described here, or that the run filled in: that value, and the given one."""


class RecordedRecipe(Findings, Caps, Method, Prompting, Rows):
    """Data that came from memory is described, and a component is its `name` with its settings."""

    model_config = ConfigDict(extra="allow")  # The keys of earlier releases are kept.

    model: str | None = None
    task: str = "facts"
    rounds: int = 1
    answers: AnswerSummary | None = None
    labels: list[LabelRecord] | None = None

    _migrated = model_validator(mode="before")(staticmethod(migrations.recorded_recipe))


def record_recipe(recipe: Recipe, **found: Any) -> RecordedRecipe:
    """`found` has the findings, and the options as the run resolved them."""
    described = {
        **{key: data_record(getattr(recipe, key)) for key in ("train", "test", "prompts", "unlabelled")},
        "word_model": getattr(recipe.word_model, "name", recipe.word_model),
        "json_schema": None
        if recipe.json_schema is None
        else json.loads(JsonSchema.of(recipe.json_schema).schema),
        "starter_data": any(is_starter(getattr(rows, "whole", rows)) for rows in (recipe.train, recipe.test)),
        **dict.fromkeys(("model", "task", "answers", "labels", "shots", "metric", "judge")),
    }
    kept = {key: value for key, value in recipe if key in RecordedRecipe.model_fields} | described | found
    kept |= spending().caps
    return RecordedRecipe(**{key: value for key, value in kept.items() if value is not None})


def options_from_record(record: Mapping[str, Any], *, leaves_the_plan: bool = False) -> dict[str, Any]:
    """Give the options that run a recorded search again. What was in memory stays a description."""
    if not (record := migrations.recorded_recipe(record)).get("plan"):
        raise InputError("This is the record of an evaluation or a study. Only a search can be run again.")
    options = {key: value for key, value in record.items() if key in Recipe.model_fields.keys() - {"metric"}}
    planned = {key: value for table in record["plan"] for key, value in table.items()}
    for key in (*PLAN_OPTIONS, "controls"):
        # The record shows the ranker with the settings that it took from the search.
        is_as_planned = (
            name_of(options.get(key)) == name_of(planned[key])
            if key == "ranker"
            else options.get(key) == planned.get(key, options.get(key))
        )
        if is_as_planned:
            options[key] = planned.get(key, options.get(key)) if key in record["chosen"] else None
    if leaves_the_plan:  # Its default generators give way to the new plan's.
        for key in filter(options.get, ("generators", "refiners")):
            named = [generator for generator in options[key] if not generator.get("optional")]
            options[key] = [*named, DEFAULT] if key == "generators" and named != options[key] else named
    source, labels, shots = (
        (record.get("answers") or {}).get("source", ""),
        record.get("labels"),
        record.get("shots"),
    )
    is_listed = source and not source.startswith("the ")
    loaded = record.get("model_settings", {})
    options |= {
        "answers": _NAMED_ANSWERS.get(source, source if is_listed else None),
        "labels": labels and {label["label"]: label["words"] for label in labels},
        "shots": shots and Shots(**shots),
        **{key: loaded[key] for key in STORED_LOADING if key in loaded},
    }
    options |= {"model": IN_MEMORY} if "back_end" in loaded else {}
    given = record.get("as_given") or {}
    return options | {key: value for key, (recorded, value) in given.items() if record.get(key) == recorded}


def require_on_disk(options: Mapping[str, Any]) -> None:
    """Refuse options from a record that only describe what was in memory."""

    def was_in_memory(value: Any) -> bool:
        if isinstance(value, Shots | Mapping):
            value = [value.rows] if isinstance(value, Shots) else list(value.values())
        if isinstance(value, list):
            return any(map(was_in_memory, value))
        return isinstance(value, str) and _IN_MEMORY.fullmatch(value) is not None

    missing = [key for key, value in options.items() if key not in _OWN_WORDS and was_in_memory(value)]
    missing += [key for key in ("train", "test") if _PART_OF_A_FILE.fullmatch(str(options.get(key)))]
    if missing:
        raise InputError(f"The recorded run had its {' and '.join(missing)} in memory. Give that again.")


def data_record(data: object) -> str | None:
    if is_path(data):
        return str(as_path(str(data)).absolute())
    return None if data is None else describe(data)


def component_name(component: object) -> str:
    """Give the name that results know it by: top-k for TopK."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", type(component).__name__).lower()


def is_registered(kind: str, component: object) -> bool:
    """Tell whether its recorded name would make one of its class again, and not a namesake."""
    return find(kind, component_name(component)) is type(component)


def saved_component(kind: str, component: Any) -> dict[str, Any]:
    """Give a component of a plan with all its settings, under a name that makes it again if there is one."""
    record: dict[str, Any] = component_record(made := build(kind, component))
    if is_registered(kind, made):
        return record
    return component_record(as_table(component)) if name_of(component) else record | {"made": IN_MEMORY}


def component_record(component: object) -> Any:
    """Give its name and, for a dataclass, the settings that show in its repr."""
    if component is None or isinstance(component, str):
        return component
    if isinstance(component, Mapping):
        return {key: _setting(value) for key, value in component.items()}
    if isinstance(component, list | tuple):
        return list(map(component_record, component))
    fields = dataclasses.fields(component) if dataclasses.is_dataclass(component) else ()
    return {"name": component_name(component)} | {
        field.name: _setting(getattr(component, field.name)) for field in fields if field.repr
    }


def plain_settings(settings: BaseModel) -> dict[str, Any]:
    """Describe a study's settings for its record. Rows and models in memory are not kept."""

    def plain(value: object) -> Any:
        if isinstance(value, BaseModel):
            return plain_settings(value)
        if isinstance(value, list):
            return (
                describe(value) if any(isinstance(item, dict) for item in value) else list(map(plain, value))
            )
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        return _setting(value if is_path(value) else getattr(value, "name", value))

    described = {key: plain(value) for key, value in settings if value is not None}
    if "request_fields" in described:
        described["request_fields"] = json_without_keys(described["request_fields"])
    return described


def _setting(value: object) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple) and len(value) <= 100:
        return [_setting(item) for item in value]
    return data_record(value)
