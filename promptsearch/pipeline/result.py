"""The typed record of a run, which is also the layout of `result.json`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, InstanceOf

from promptsearch.data.files import write_atomically
from promptsearch.data.prompts import format_prompts
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.recipe import Recipe
from promptsearch.pipeline.run_folder import claim_folder, finish_folder
from promptsearch.pipeline.stored_predictor import PREDICTOR_FILE
from promptsearch.records import Answer

if TYPE_CHECKING:
    import pandas as pd

RESULT_FORMAT = 1


class RowCounts(BaseModel):
    """`scored` is every metric's denominator. It includes rows truncated or with unknown tokens."""

    scored: int
    skipped: int
    truncated: int
    with_unknown_tokens: int
    bounded: int | None = None
    """Rows in which a server gave only an upper bound for some answer."""
    undecided: int | None = None
    """Those of them in which that was the best score. They have no prediction, and count as wrong."""
    skip_reasons: dict[str, int]


class Confusion(BaseModel):
    labels: list[Answer]
    counts: list[list[int]]
    """A line for each true label, and a column for each predicted one."""


class Metrics(BaseModel):
    accuracy: float
    macro_accuracy: float
    macro_f1: float | None = None
    confusion: Confusion | None = None
    precision_at_5: float | None = None
    precision_at_10: float | None = None
    mrr: float | None = None
    oracle_accuracy: float | None = None
    """The share of rows that any of the ensemble's templates gets right; on request, any candidate."""
    oracle_templates: int | None = None


class Majority(BaseModel):
    """Always giving one answer."""

    answer: Answer
    accuracy: float
    macro_accuracy: float


class Baselines(BaseModel):
    seed: Metrics | None = None
    seed_adjusted: Metrics | None = None
    """The seed with the result's calibration and label words."""
    majority: Majority | None = None
    test_majority: Majority


class Gain(BaseModel):
    """The accuracy gained over the seed on the test rows, with a paired 95% interval."""

    value: float
    low: float
    high: float


class Prompt(BaseModel):
    template: str
    source: str
    score: float | None
    """The ranker's score in a search, or None if it was not ranked; its accuracy alone in an evaluation."""
    rows: int
    """How many rows `score` rests on."""
    weight: float
    test_accuracy: float | None


class Cost(BaseModel):
    queries: int
    cached: int
    choosing: int
    """The distinct texts asked about before the test rows, cached or not: what the budget limits."""
    seconds: float
    # Of a server, as it counts them.
    requests: int | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Result(BaseModel):
    """What a search or an evaluation found. Accuracies are fractions."""

    format: int = RESULT_FORMAT
    recipe: Recipe
    rows: RowCounts | None = None
    """Like the metrics and baselines, None after a label-free search with no test rows."""
    train_rows: RowCounts | None = None
    metrics: Metrics | None = None
    baselines: Baselines | None = None
    gain: Gain | None = None
    prompts: list[Prompt]
    generation: dict[str, dict[str, int]] | None = None
    ranking: dict[str, int] | None = None
    cost: Cost
    warnings: list[str]
    predictor: InstanceOf[Predictor] = Field(exclude=True, repr=False)
    predictions: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)
    """One for each test row, the skipped ones too."""

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`. A part that does not apply is absent."""
        record = self.model_dump(mode="json", exclude_none=True)
        return record | self.model_dump(mode="json", include={"recipe", "prompts"})

    def to_frame(self) -> "pd.DataFrame":
        """The prompts, best first."""
        import pandas as pd

        return pd.DataFrame([prompt.model_dump() for prompt in self.prompts])

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a run folder, which must be new or empty."""
        with claim_folder(folder) as claimed:
            self.write(claimed)

    def write(self, claimed: Path) -> None:
        self.predictor.save(claimed / PREDICTOR_FILE)
        write_atomically(claimed / "prompts.jsonl", format_prompts(self.predictor.prompts))
        finish_folder(claimed, self.to_dict(), self.predictions)
