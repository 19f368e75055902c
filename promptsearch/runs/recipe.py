"""The validated settings of a run, which its result keeps."""

import dataclasses
import os
import re
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from promptsearch.data.files import as_path
from promptsearch.data.tables import describe, is_path
from promptsearch.errors import InputError, nearest, refusal
from promptsearch.records import Answer, Calibrate, Controls, Match, Preset, Scoring, WordSource
from promptsearch.tasks.base import Space
from promptsearch.tasks.labels import LabelSpace

MOST_WORDS_PER_LABEL = 50
MOST_ROUNDS = 20

Checked = TypeVar("Checked", bound=BaseModel)
Component = dict[str, Any]
"""A generator's, ranker's or ensembler's `name`, with its settings."""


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


class Recipe(BaseModel):
    """Data that came from memory is described, not kept."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    task: str = "facts"
    metric: Literal["accuracy", "f1", "exact_match", "score"] = "accuracy"
    relation: str | None = None
    template: str | None = None
    """A search's seed, or the one template of an evaluation."""
    baseline: str | None = None
    prompts: str | None = None
    train: str | None = None
    test: str | None = None
    """None where test rows were held out of `train`."""
    input_column: str | None = None
    answer_column: str | None = None
    match: Match = "row"
    limit: int | None = Field(default=None, ge=1)
    seed: int = 0
    generators: list[Component] | None = None
    ranker: Component | None = None
    ensemble: Component | None = None
    label_free: bool = False
    calibrate: Calibrate | None = None
    words: int | None = Field(default=None, ge=1, le=MOST_WORDS_PER_LABEL)
    word_source: WordSource = "model"
    word_model: str | None = None
    scoring: Scoring | None = None
    shots: Component | None = None
    budget: int | None = Field(default=None, ge=1)
    exhaustive: bool = False
    without_seed: bool = False
    oracle: bool = False
    preset: Preset | None = None
    rounds: int = Field(default=1, ge=1, le=MOST_ROUNDS)
    refiners: list[Component] | None = None
    validation: float | None = Field(default=None, ge=0, le=0.5)
    prior: bool = False
    skip_unlisted: bool = False
    controls: Controls | None = None
    # The rest is resolved as the run starts.
    model: str | None = None
    model_settings: dict[str, str] = {}
    model_fingerprint: str | None = None
    answers: AnswerSummary | None = None
    labels: list[LabelRecord] | None = None
    starter_data: bool = False


def checked(layout: type[Checked], **settings: Any) -> Checked:
    """A setting that does not suit is refused by its name."""
    try:
        return layout(**settings)
    except ValidationError as error:
        problem = error.errors()[0]
        # After the keys, the place names the member of a union that failed.
        first, *rest = map(str, problem["loc"])
        key = [first, *(each for each in rest if not re.fullmatch(r"\d+|str|int|.*\[.*", each))][-1]
        if problem["type"] == "extra_forbidden":
            raise InputError(f"Unknown setting {key!r}.{nearest(key, layout.model_fields)}") from None
        if problem["type"] == "missing":
            raise InputError(f"The setting {key} is missing. Add it.") from None
        raise refusal(key, problem["input"], problem["msg"]) from None


def plain_settings(settings: BaseModel) -> dict[str, Any]:
    """For a record. Rows and models in memory are described, not kept."""

    def plain(value: object) -> Any:
        if isinstance(value, BaseModel):
            return plain_settings(value)
        if isinstance(value, list) and not any(isinstance(each, dict) for each in value):
            return list(map(plain, value))
        if isinstance(value, dict):
            return {str(key): plain(each) for key, each in value.items()}
        return (
            describe(value)
            if isinstance(value, list)
            else _setting(value if is_path(value) else getattr(value, "name", value))
        )

    return {key: plain(value) for key, value in settings if value is not None}


def make_recipe(**settings: Any) -> Recipe:
    recipe = checked(Recipe, **settings)
    if recipe.exhaustive and recipe.budget is not None:
        raise InputError("An exhaustive ranking has no budget. Give --exhaustive or --budget, not both.")
    return recipe


def label_records(space: Space) -> list[LabelRecord] | None:
    if not isinstance(space, LabelSpace):
        return None
    return [
        LabelRecord(label=each.value, words=list(each.given), found=list(each.found)) for each in space.labels
    ]


def data_record(data: object) -> str | None:
    if isinstance(data, str | os.PathLike):
        return str(as_path(data).absolute())
    return None if data is None else describe(data)


def component_name(component: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", type(component).__name__).lower()


def component_record(component: object) -> Component:
    """Its name and, for a dataclass, the settings that show in its repr."""
    fields = dataclasses.fields(component) if dataclasses.is_dataclass(component) else ()
    return {"name": component_name(component)} | {
        field.name: _setting(getattr(component, field.name)) for field in fields if field.repr
    }


def _setting(value: object) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple) and len(value) <= 100:
        return [_setting(each) for each in value]
    return data_record(value) if is_path(value) else describe(value)
