"""The lines of a sweep's `result.json`, and the objectives that it knows by name."""

from typing import Any, Literal

from pydantic import BaseModel

from promptsearch.metrics.intervals import Estimate
from promptsearch.report.tables import METRIC_HEADINGS

SWEEP_FORMAT = 2
Direction = Literal["maximize", "minimize"]
OBJECTIVES = METRIC_HEADINGS | {
    "robust_accuracy": "Robust accuracy",
    "probe_accuracy": "Probe accuracy",
    "calibration_error": "ECE",
    "bias_gap": "Bias gap",
    "prompts": "Prompts",
}
"""Each with its heading."""


def direction_of(objective: str) -> Direction:
    return "minimize" if objective in ("calibration_error", "bias_gap", "prompts") else "maximize"


def is_fraction(objective: str) -> bool:
    """Tell whether it is shown in percent. A function of the user's may give any number."""
    return objective in OBJECTIVES and objective != "prompts"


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

    @property
    def settings(self) -> str:
        shown = (
            f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"
            for name, value in sorted(self.params.items())
        )
        return ", ".join(shown) or "the recipe's own settings"


class Lead(Estimate):
    """Of the best trial over the recipe's own settings, in the first objective, with its 95% interval."""

    trial: int
