"""What a stage is, and the loop that runs a plan's stages under one budget.

To add a stage, write a subclass `DropLong` of `Stage` in a file `drop_long.py` here, and put
`stages.DropLong()` into a plan in `optimize/plans/`. One that changes the ensemble belongs after `combine`.
If it comes before `validate`, its change is tested against the baseline.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from promptsearch.config.options import Section
from promptsearch.config.recorded import component_name
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record, StageRun
from promptsearch.scoring.ensemble import System

Share = Annotated[float, Field(ge=0, lt=1)]
Need = Literal[
    "labels",
    "scores",
    "logprobs",
    "label words",
    "vectors",
    "a tunable model",
    "log-linear members",
    "no other demonstrations",
]


class Stage(Section):
    """One step of a search. Its fields are its settings: they are checked, printed and saved with the run.

    A field that has the name of a recipe's option is set by that option.
    """

    share: Share = 0
    """Of a budget: what earlier stages must leave for this one, unless its `estimate` is less."""

    rung: ClassVar[str] = ""
    """The name under which the test shows the result as this stage left it."""
    depends_on_scores: ClassVar[bool] = False
    """Whether its cost does, so that a dry run, which makes the scores up, must go by its `estimate`."""

    @property
    def name(self) -> str:
        return component_name(self)

    @property
    def is_on(self) -> bool:
        """Whether its settings ask for any work. One that an option switches on is off by default."""
        return True

    @property
    def needs(self) -> Sequence[Need]:
        """What the problem must offer. Otherwise the stage is left out, and the run says so."""
        return ()

    def estimate(self, search: Search) -> float:
        """Give the most texts that it expects to ask about."""
        return math.inf

    def kept(self, search: Search, share: int) -> float:
        """Give the texts that earlier stages must leave for it, whose share of the budget is so many."""
        return min(share, self.estimate(search))

    def run(self, search: Search) -> None:
        """Change the search. `search.scorer.meter.left` tells how many more texts it may ask about."""
        raise NotImplementedError

    def describe(self, record: Record) -> str:
        """Say what it did in a run, for the methods paragraph of a paper. Cite as in [@jiang2020]."""
        return ""

    def as_table(self) -> dict[str, Any]:
        """Give it as it is saved."""
        return {"stage": self.name, **self.model_dump()}

    def settings(self) -> str:
        """Give those that are set, on one line."""
        told = {
            key: value for key, value in self.as_table().items() if key not in ("stage", "share", "stages")
        }
        return ", ".join(f"{key}={_briefly(value)}" for key, value in told.items() if value)


def _briefly(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(_briefly, value))
    if not isinstance(value, Mapping) or "name" not in value:
        return str(value)
    return f"{value['name']}({value['top_k']})" if "top_k" in value else str(value["name"])


def run_stages(search: Search, stages: Sequence[Stage]) -> Search:
    """Run those that are on. Each may spend what is left of the budget, less what is kept for later ones."""
    stages, meter = [stage for stage in stages if stage.is_on], search.scorer.meter
    shares = _shares_of(meter.left, stages)
    for place, stage in enumerate(stages):
        later = zip(stages[place + 1 :], shares[place + 1 :], strict=True)
        allowed = meter.left - sum(other.kept(search, share) for other, share in later if share)
        entry = StageRun(stage=stage.name, settings=stage.settings(), share=stage.share)
        before, logged = meter.asked, len(search.log)
        search.log.append(entry)
        entry.left_out = "the budget stopped it"
        with meter.within_budget(f"stage {stage.name}", allowed):
            stage.run(search)
            entry.left_out = None
        if stage.rung:
            _note_rung(search, stage.rung)
        entry.texts = meter.asked - before - sum(inner.texts for inner in search.log[logged + 1 :])
        if search.problem.recipe.dry_run and stage.depends_on_scores:
            entry.texts = max(entry.texts, int(min(allowed, stage.estimate(search))))
            meter.pretend(f"{logged} {text}".encode() for text in range(before + entry.texts - meter.asked))
    return search


def _note_rung(search: Search, name: str) -> None:
    last = next(reversed(search.ladder.values()), None)
    if (
        last is None
        or name in search.ladder
        or last.ensemble != search.ensemble
        or last.prior is not search.prior
    ):
        search.ladder[name] = System(search.ensemble, search.prior)


def _shares_of(budget: float, stages: Sequence[Stage]) -> list[int]:
    """Give each stage its share of what the later ones leave, so that the shares never exceed the budget."""
    shares: list[int] = []
    for stage in reversed(stages):
        shares.insert(0, 0 if budget == math.inf else int(stage.share * (budget - sum(shares))))
    return shares
