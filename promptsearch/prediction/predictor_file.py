"""The layout of `predictor.json`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from promptsearch.backends.soft import SoftTemplate
from promptsearch.choices import Calibrate, Combine, Scoring, ShotChoice, ShotOrder, Style
from promptsearch.config.recorded import LabelRecord
from promptsearch.data.files import read_json, write_atomically
from promptsearch.errors import InputError
from promptsearch.records import Answer, Example
from promptsearch.runs.folder import validated
from promptsearch.tasks.demonstrations import Demonstrations, Shots
from promptsearch.template import SOFT_MARK, Template

PREDICTOR_FILE = "predictor.json"
LOADING_OPTIONS = {"dtype", "revision", "style", "shortlist"}
_FORMAT = 2


class StoredPrompt(BaseModel):
    template: str
    weight: float
    vectors: str | None = None
    """Of a soft prompt: their digest, which is their name in the safetensors file beside this one."""


class StoredRow(BaseModel):
    input: str
    answer: str
    columns: dict[str, str]


class StoredShots(BaseModel):
    k: int
    choice: ShotChoice
    order: ShotOrder | None
    separator: str
    seed: int
    pool: list[StoredRow] = Field(min_length=1)

    @classmethod
    def of(cls, shown: Demonstrations) -> Self:
        pool = [
            StoredRow(input=row.input, answer=row.answers[0], columns=dict(row.columns)) for row in shown.pool
        ]
        shots = shown.shots
        return cls(
            k=shots.k,
            choice=shots.choice,
            order=shots.order,
            separator=shots.separator,
            seed=shown.seed,
            pool=pool,
        )

    def opened(self) -> Demonstrations:
        shots = Shots(self.k, choice=self.choice, order=self.order, separator=self.separator)
        return Demonstrations(
            shots, [Example(row.input, (row.answer,), columns=row.columns) for row in self.pool], self.seed
        )


class StoredPredictor(BaseModel):
    format: Literal[1, 2]
    """2 only where release 0.1 would score the prompts another way, or lack what they need."""
    model: str
    back_end: str | None = None
    """The class of a user's own, which the name does not load."""
    dtype: str | None = None
    revision: str | None = None
    style: Style | None = None
    shortlist: int | None = None
    scoring: Scoring | None = None
    fingerprint: str
    seed_template: str | None
    combine: Combine
    prompts: list[StoredPrompt]
    answers: list[Answer]
    task: dict[str, Any] | None = None
    labels: list[LabelRecord] | None = None
    calibrate: Calibrate = "none"
    biases: dict[str, list[FiniteFloat]] = {}
    prior: list[FiniteFloat] | None = None
    temperature: FiniteFloat = Field(default=1, gt=0)
    threshold: FiniteFloat | None = None
    shots: StoredShots | None = None
    chosen_on: list[str] = []
    named_columns: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_biases(self) -> Self:
        needed = [] if self.calibrate in ("none", "debias") else [prompt.template for prompt in self.prompts]
        if any(
            len(self.biases.get(template, ())) != len(self.answers) for template in [*needed, *self.biases]
        ):
            raise ValueError("a prompt lacks a bias for each answer")
        if self.prior is not None and len(self.prior) != len(self.answers):
            raise ValueError("the prior lacks a value for each answer")
        return self


def read_stored(path: Path) -> tuple[StoredPredictor, dict[str, Template]]:
    """Also give the members by their stored names, and any soft one with its vectors."""
    file = path / PREDICTOR_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path} is not a finished run: there is no {PREDICTOR_FILE}. Check the path.")
    stored = validated(StoredPredictor, read_json(file), str(file), "a predictor", _FORMAT)
    return stored, {
        prompt.template: _soft(prompt, _vectors_file(file)) if prompt.vectors else Template(prompt.template)
        for prompt in stored.prompts
    }


def write_stored(stored: StoredPredictor, soft: Sequence[SoftTemplate], path: Path) -> None:
    if soft:
        write_atomically(_vectors_file(path), save({template.digest: template.vectors for template in soft}))
    write_atomically(path, json.dumps(stored.model_dump(), indent=1) + "\n")


def _vectors_file(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.json')}.safetensors")


def _soft(prompt: StoredPrompt, file: Path) -> SoftTemplate:
    with suppress(OSError, SafetensorError, KeyError):
        soft = SoftTemplate(prompt.template.removesuffix(SOFT_MARK), load_file(file)[str(prompt.vectors)])
        if soft.digest == prompt.vectors:
            return soft
    raise InputError(
        f"The soft prompt's vectors belong in {file}, which is missing or has others. Restore it."
    )
