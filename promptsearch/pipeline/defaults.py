"""What each ranker brings with it, unless it is told otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from promptsearch.pipeline.components import as_table
from promptsearch.pipeline.recipe import component_name
from promptsearch.rankers.base import Ranker, needs_labels
from promptsearch.records import Calibrate, Named

AUGMENTERS: tuple[Named, ...] = (
    {"name": "synonyms", "samples": 8, "most": 8},
    "positioning",
    "subordination",
)


@dataclass(frozen=True)
class Defaults:
    generators: tuple[Named, ...] = ()
    ensemble: Mapping[str, Any] = field(default_factory=lambda: {"name": "learned"})
    calibrate: Calibrate = "none"
    words: int = 1

    def ensembler(self, asked: Named | None) -> dict[str, Any]:
        """Ours with the settings that were asked for, unless another was named."""
        table = as_table(asked or {})
        return {**self.ensemble, **table} if table.get("name") in (None, self.ensemble["name"]) else table


def defaults_for(ranker: Ranker, *, classifies: bool) -> Defaults:
    if not classifies:
        return Defaults()
    if component_name(ranker) == "zssc":
        return Defaults(("synonyms", "positioning", "subordination"), {"name": "weighted"})
    if needs_labels(ranker):
        return Defaults(AUGMENTERS, calibrate="balanced", words=8)
    return Defaults(AUGMENTERS, {"name": "weighted", "top_k": 5, "combine": "log-linear"}, "balanced", 8)
