"""What one call of the library holds while it runs: its score cache, progress, warnings and cost."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypedDict

from promptsearch.backends.base import Backend, with_revision
from promptsearch.calls import current_call, keeping, spending
from promptsearch.errors import recording_warnings
from promptsearch.records import Progress, no_progress
from promptsearch.runs.provenance import provenance
from promptsearch.runs.record import Cost
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.scorer import Scorer
from promptsearch.spending import Tokens


class RunOptions(TypedDict, total=False):
    """The keywords that every run takes. None of them changes its result."""

    cache_dir: str | os.PathLike[str] | None
    cache_gb: float | None
    progress: Progress


@dataclass
class Run:
    cache: ScoreCache
    progress: Progress
    warnings: list[str]
    started: float = field(default_factory=time.monotonic)
    meters: list[Meter] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    _within: Counter[str] = field(default_factory=Counter)
    _money_within: float = 0

    def scorer(self, backend: Backend, kind: type[Scorer] = Scorer, **settings: Any) -> Scorer:
        """Make a scorer whose queries count towards the run's cost."""
        scorer = kind(backend, self.cache, settings.pop("progress", self.progress), **settings)
        self.meters.append(scorer.meter)
        self.note(backend)
        return scorer

    def meter(self) -> Meter:
        """Make a meter for a model that helps, whose queries count towards the run's cost."""
        self.meters.append(meter := Meter(self.cache))
        return meter

    def add(self, cost: Cost) -> None:
        """Count what a run within this one has spent."""
        self._within.update(cost.model_dump(exclude={"choosing", "seconds", "money"}, exclude_none=True))
        self._money_within += cost.money or 0

    def note(self, backend: Backend) -> None:
        """Keep which revision of a model was asked."""
        if (name := with_revision(backend)) not in self.models:
            commit = getattr(backend, "commit", None)
            self.models[name] = f"commit {commit}" if commit else f"fingerprint {backend.fingerprint()}"

    def report(self, choosing: int = 0) -> dict[str, Any]:
        """Give the `cost`, `warnings` and `provenance` of a result. Call it once the run is closed."""
        spent = Counter(queries=0, cached=0)
        for meter in self.meters:
            spent.update(meter.spent)
        read = spent["prompt_tokens"] + spent.pop("assumed_read", 0)
        written = spent["completion_tokens"] + spent.pop("assumed_written", 0)
        money = spending().price_of(Tokens(read, written)) + self._money_within or None
        spent.update(self._within)
        seconds = round(time.monotonic() - self.started, 2)
        return {
            "cost": Cost(**spent, choosing=choosing, seconds=seconds, money=money),
            "warnings": self.warnings,
            "provenance": provenance(self.models),
        }


@contextmanager
def open_run(
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
) -> Iterator[Run]:
    with (
        keeping(current_call()),
        recording_warnings() as warnings,
        ScoreCache(cache_dir, cache_gb) as cache,
    ):
        yield Run(cache, progress, warnings)
        spending().warn_if_idle()


def take_run_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the `RunOptions` out of a call's other keywords."""
    return {name: options.pop(name) for name in RunOptions.__annotations__ if name in options}
