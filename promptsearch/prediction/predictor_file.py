"""The layout of `predictor.json`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, model_validator
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from promptsearch import migrations
from promptsearch.backends.base import Backend
from promptsearch.choices import Calibrate, Combine, Scoring, ShotChoice, ShotOrder, Style
from promptsearch.config.recorded import LabelRecord
from promptsearch.data.files import read_json, write_atomically
from promptsearch.errors import InputError
from promptsearch.records import Answer, Example
from promptsearch.runs.folder import validated
from promptsearch.scoring.ensemble import check_weights
from promptsearch.scoring.members import KINDS, as_member
from promptsearch.tasks.demonstrations import Demonstrations, Shots
from promptsearch.template import Template
from promptsearch.variables import Variables

PREDICTOR_FILE = "predictor.json"
_FORMAT = 3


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


class StoredPrompt(BaseModel):
    template: str
    weight: float
    kind: str = ""
    """Of a member that is no plain prompt."""
    vectors: str | None = None
    """Of a soft prompt or a head: their digest, which names them in the safetensors file beside this one."""
    model: str | None = None
    fingerprint: str | None = None
    """Both only of a member on another model than the predictor's own."""
    contrast: FiniteFloat | None = None
    shots: StoredShots | None = None

    @classmethod
    def of(cls, template: Template, weight: float) -> Self:
        member = as_member(template)
        return cls(
            template=str(template),
            weight=weight,
            kind=member.kind,
            vectors=member.digest,
            model=member.model,
            fingerprint=member.backend.fingerprint() if member.backend else None,
            contrast=member.contrast or None,
            shots=StoredShots.of(member.shown) if member.shown else None,
        )


class StoredPredictor(BaseModel):
    format: int = _FORMAT
    release: str | None = None
    """The one that wrote the file. Releases before 0.3 left it out."""
    model: str
    back_end: str | None = None
    """The class of a user's own, which the name does not load."""
    dtype: str | None = None
    revision: str | None = None
    style: Style | None = None
    shortlist: int | None = None
    request_fields: str | None = None
    scoring: Scoring | None = None
    max_tokens: PositiveInt | None = None
    """Of a reply that an answer is read from, unless a `task` tells."""
    fingerprint: str
    seed_template: str | None
    combine: Combine
    prompts: list[StoredPrompt]
    answers: list[Answer]
    task: dict[str, Any] | None = None
    labels: list[LabelRecord] | None = None
    none_label: str | None = None
    multi_label: bool = False
    calibrate: Calibrate = "none"
    biases: dict[str, list[FiniteFloat]] = {}
    prior: list[FiniteFloat] | None = None
    temperature: FiniteFloat = Field(default=1, gt=0)
    threshold: FiniteFloat | None = None
    shots: StoredShots | None = None
    chosen_on: list[str] = []
    named_columns: dict[str, str] = {}
    variables: Variables = "f-string"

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


def read_stored(path: Path) -> StoredPredictor:
    if not (file := _file_in(path)).is_file():
        raise InputError(f"{path} is not a finished run: there is no {PREDICTOR_FILE}. Check the path.")
    stored = validated(
        StoredPredictor, migrations.predictor(read_json(file)), str(file), "a predictor", _FORMAT
    )
    check_weights([prompt.weight for prompt in stored.prompts])  # Before a model loads.
    return stored


def read_member(prompt: StoredPrompt, path: Path, other_models: Mapping[str, Backend]) -> Template:
    """Give a member with its model and its vectors, if it has any."""
    if not (prompt.kind or prompt.model):
        return Template(prompt.template)
    if prompt.kind not in KINDS:
        raise InputError(f"{path} has a member of the new kind {prompt.kind!r}. Upgrade promptsearch.")
    file, vectors = _vectors_file(_file_in(path)), None
    with suppress(OSError, SafetensorError, KeyError):
        vectors = load_file(file)[prompt.vectors] if prompt.vectors else None
    text, backend = prompt.template.rpartition(" ⟨")[0], other_models.get(prompt.model or "")
    member = KINDS[prompt.kind](
        text, vectors, backend, prompt.contrast or 0, prompt.shots.opened() if prompt.shots else None
    )
    if member.digest != prompt.vectors:
        raise InputError(f"A member's vectors belong in {file}, which is missing or has others. Restore it.")
    return member


def write_stored(stored: StoredPredictor, members: Sequence[Template], path: Path) -> None:
    tensors: dict[Any, Any] = {own.digest: own.vectors for own in map(as_member, members) if own.digest}
    if tensors:
        write_atomically(
            _vectors_file(path), save({name: np.ascontiguousarray(value) for name, value in tensors.items()})
        )
    write_atomically(
        path, json.dumps(stored.model_dump() | {"release": version("promptsearch")}, indent=1) + "\n"
    )


def _file_in(path: Path) -> Path:
    return path / PREDICTOR_FILE if path.is_dir() else path


def _vectors_file(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.json')}.safetensors")
