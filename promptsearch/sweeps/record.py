"""The typed record of a sweep, which is also the layout of its `result.json`."""

import json
import os
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, Field

from promptsearch.data.files import write_atomically
from promptsearch.metrics.intervals import Estimate
from promptsearch.runs.copies import Loadable
from promptsearch.runs.folder import RESULT_FILE, claim_folder
from promptsearch.runs.record import Record

if TYPE_CHECKING:
    import pandas as pd

SWEEP_FORMAT = 1
Direction = Literal["maximize", "minimize"]


class Aim(NamedTuple):
    title: str
    direction: Direction


AimName = Literal[
    "accuracy",
    "macro_accuracy",
    "robust_accuracy",
    "probe_accuracy",
    "calibration_error",
    "bias_gap",
    "prompts",
]
AIMS: dict[AimName, Aim] = {
    "accuracy": Aim("Accuracy", "maximize"),
    "macro_accuracy": Aim("Macro", "maximize"),
    "robust_accuracy": Aim("Robust accuracy", "maximize"),
    "probe_accuracy": Aim("Probe accuracy", "maximize"),
    "calibration_error": Aim("ECE", "minimize"),
    "bias_gap": Aim("Bias gap", "minimize"),
    "prompts": Aim("Prompts", "minimize"),
}


class Trial(BaseModel):
    number: int
    state: Literal["complete", "pruned", "failed", "lost"]
    """A lost trial's process died, and another trial has its values."""
    params: dict[str, Any]
    """Empty for the trial with the recipe's own settings."""
    values: list[float] | None = None
    """On the validation rows, one for each objective."""
    queries: int = 0
    truncated: int = 0
    unanswered: int = 0
    error: str | None = None


class Lead(Estimate):
    """Of the best trial over the recipe's own settings, in the first objective, with its 95% interval."""

    trial: int


class Sweep(Loadable):
    """What a sweep tried, and the test of its winner. Accuracies are fractions."""

    newest_format: ClassVar[int] = SWEEP_FORMAT

    format: int = SWEEP_FORMAT
    kind: Literal["sweep"] = "sweep"
    study: str
    storage: str
    """Without its password."""
    objectives: list[AimName] = Field(min_length=1)
    validation_rows: int
    validation_rows_skipped: int
    trials: list[Trial] = Field(repr=False)
    best: int
    """The winner's number."""
    lead: Lead | None = None
    front: list[int]
    """The trials that no other beats in one objective without losing in another."""
    importances: dict[str, float]
    """Each parameter's share in the first objective's spread."""
    winner: Record = Field(repr=False)
    """Its search on all training rows, which has the test figures."""
    folder: str
    warnings: list[str]

    def __str__(self) -> str:
        return f"Trial {self.best} won among {len(self.trials):,}: {self.winner}"

    def __repr__(self) -> str:
        return f"<Sweep {self.study}. {str(self).splitlines()[0]}>"

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return self.model_dump(mode="json", exclude_none=True) | {"winner": self.winner.to_dict()}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copy its folder to one that is new or empty."""
        with claim_folder(folder) as claimed:
            self.copy_files(claimed)
            write_atomically(claimed / RESULT_FILE, json.dumps(self.to_dict(), indent=2) + "\n")

    def to_frame(self) -> "pd.DataFrame":
        """A line for each trial."""
        import pandas as pd

        return pd.DataFrame(
            trial.model_dump(include={"number", "state", "queries"})
            | dict(zip(self.objectives, trial.values or (), strict=False))
            | trial.params
            for trial in self.trials
        )
