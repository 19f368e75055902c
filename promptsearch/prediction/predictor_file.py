"""The layout of `predictor.json`."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from promptsearch.choices import Calibrate, Combine, Scoring, ShotChoice, ShotOrder, Style
from promptsearch.config.recorded import LabelRecord
from promptsearch.data.files import read_json
from promptsearch.errors import InputError
from promptsearch.records import Answer, Example
from promptsearch.runs.folder import validated
from promptsearch.tasks.demonstrations import Demonstrations, Shots

PREDICTOR_FILE = "predictor.json"
LOADING_OPTIONS = {"dtype", "revision", "style", "shortlist"}
_FORMAT = 2


class StoredPrompt(BaseModel):
    template: str
    weight: float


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
    """2 only where release 0.1 would score the prompts another way, or not know the task's `stop`."""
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
        needed = [] if self.calibrate == "none" else [prompt.template for prompt in self.prompts]
        if any(
            len(self.biases.get(template, ())) != len(self.answers) for template in [*needed, *self.biases]
        ):
            raise ValueError("a prompt lacks a bias for each answer")
        if self.prior is not None and len(self.prior) != len(self.answers):
            raise ValueError("the prior lacks a value for each answer")
        return self


def read_stored(path: Path) -> StoredPredictor:
    file = path / PREDICTOR_FILE if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{path} is not a finished run: there is no {PREDICTOR_FILE}. Check the path.")
    return validated(StoredPredictor, read_json(file), str(file), "a predictor", _FORMAT)
