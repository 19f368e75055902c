"""What each ranker and each preset brings with it, unless it is told otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from promptsearch.optimize.registry import as_table
from promptsearch.rankers.base import Ranker, needs_labels
from promptsearch.records import Calibrate, Controls, Named, Preset
from promptsearch.runs.recipe import component_name
from promptsearch.tasks.task import Task

AUGMENTERS: tuple[Named, ...] = (
    {"name": "synonyms", "samples": 8, "most": 8},
    "positioning",
    "subordination",
)
# Learned weights would fit the likelihood on clean rows alone, and undo what these rankers chose for.
_BEYOND_LIKELIHOOD: dict[str, dict[str, Any]] = {
    "robust": {"name": "top-k"},
    # A second member would bring back the flaw that these two penalise.
    "calibrated": {"name": "top-k", "top_k": 1},
    "fair": {"name": "top-k", "top_k": 1},
}


@dataclass(frozen=True)
class Defaults:
    generators: tuple[Named, ...] = ()
    ensemble: Mapping[str, Any] = field(default_factory=lambda: {"name": "learned"})
    calibrate: Calibrate = "none"
    words: int = 1

    def ensembler(self, asked: Named | None, effort: "Effort") -> dict[str, Any]:
        """Ours with the settings that were asked for, unless another was named."""
        table = as_table(asked or {})
        if table.get("name") in (None, self.ensemble["name"]):
            table = {**self.ensemble, **table}
        return as_table({"top_k": effort.top_k}) | table if table["name"] == "learned" else table


def defaults_for(ranker: Ranker, task: Task | None, *, classifies: bool) -> Defaults:
    own = _BEYOND_LIKELIHOOD.get(component_name(ranker))
    if task and needs_labels(ranker):
        # An instruction names its label words, and is too long to vary word by word.
        usual = {"name": "weighted" if task.writes else "learned"}
        # A null class is rightly the commonest, so its lead is no bias.
        calibrate: Calibrate = "none" if task.writes or task.null else "balanced"
        return Defaults(({"name": "edits", "parents": 1, "most": 9},), own or usual, calibrate)
    if own:
        plain = Defaults(AUGMENTERS, calibrate="balanced", words=8) if classifies else Defaults()
        return replace(plain, ensemble=own)
    if not classifies:
        return Defaults()
    if component_name(ranker) == "zssc":
        return Defaults(("synonyms", "positioning", "subordination"), {"name": "weighted"})
    if needs_labels(ranker):
        return Defaults(AUGMENTERS, calibrate="balanced", words=8)
    return Defaults(AUGMENTERS, {"name": "weighted", "top_k": 5, "combine": "log-linear"}, "balanced", 8)


@dataclass(frozen=True)
class Effort:
    """What a preset stands for. The races get `cells` of the score table, or so many for each template."""

    cells: int
    cells_per_template: int
    rounds: int = 1
    top_k: int | None = None
    """The size of a learned ensemble."""
    controls: Controls = "cheap"
    refiners: tuple[Named, ...] = ("edits", "crossing")


PRESETS: dict[Preset, Effort] = {
    "quick": Effort(600, 25, top_k=4),
    "standard": Effort(2000, 50),
    "thorough": Effort(12_000, 300, rounds=3, top_k=10, controls="all"),
}
