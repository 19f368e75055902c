"""The stage that weighs the race's finalists into one ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import PositiveInt

from promptsearch.config.recorded import saved_component
from promptsearch.declarations import declared
from promptsearch.ensemblers.top_k import TopK
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.stages.race import affordable_rows, finalists_of
from promptsearch.optimize.state import Search
from promptsearch.records import Ranked
from promptsearch.registry import build
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_IN_A_PAPER = {
    "learned": "learned weights [@jiang2020]",
    "weighted": "weights by their scores",
    "top-k": "equal weights",
}


class Combine(Stage):
    """Ask the ensembler. While a prediction is over its budget, drop the lightest member and ask again."""

    share: Share = 0.08
    ensemble: Any = "top-1"
    prediction_budget: PositiveInt | None = None
    rung = "wordings"

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels", "scores") if declared(build("ensembler", self.ensemble)).fits_weights else ()

    def estimate(self, search: Search) -> float:
        """A baseline that drops out of the race may have to catch up with the finalists."""
        may_drop_out = len(search.candidates) > search.ensembler.top_k
        if may_drop_out and _leans_on_the_baseline(search):
            return len(search.table) * search.table.price(search.baseline)
        return 0

    def run(self, search: Search) -> None:
        if not search.ranking:
            is_forced = len(search.candidates) == 1 or search.pool.baseline_is_too_long
            lone = search.candidates[0] if is_forced else search.baseline
            search.ensemble = Ensemble({lone: 1.0})
            return
        finalists = finalists_of(search.ranking, search.ensembler.top_k)
        if _leans_on_the_baseline(search) and search.baseline not in (one.template for one in finalists):
            rows = min(finalists[0].rows, affordable_rows(search, [search.baseline]))
            finalists += [Ranked(search.baseline, 0, rows)] if rows else []
        ensemble = weighed(search, search.table, finalists)
        while not self.affords(search, ensemble.templates):
            heavier = sorted(ensemble.weights, key=lambda member: -ensemble.weights[member])[:-1]
            ensemble = weighed(search, search.table, [one for one in finalists if one.template in heavier])
        search.ensemble = ensemble

    def affords(self, search: Search, members: Sequence[Template]) -> bool:
        """Tell whether a prediction of these members is within what the user allows one."""
        return self.prediction_budget is None or search.table.cost(members) <= self.prediction_budget

    def describe(self, record: Record) -> str:
        name, size = self.ensemble["name"], self.ensemble.get("top_k", 0)
        if size < 2 or not record.had_a_race:
            return ""
        pull = ", pulled towards the baseline" if self.ensemble.get("caution") else ""
        return f"Up to {size} were combined with {_IN_A_PAPER.get(name, f'the ensembler {name}')}{pull}."

    def as_table(self) -> dict[str, Any]:
        return super().as_table() | {"ensemble": saved_component("ensembler", self.ensemble)}


def _leans_on_the_baseline(search: Search) -> bool:
    ensembler = search.ensembler
    return declared(ensembler).caution > 0 and ensembler.top_k > 1 and search.baseline in search.candidates


def weighed(search: Search, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
    """Ask the ensembler, which may be a user's. The weights are equal if it had to be stopped."""
    with table.meter.within_budget("ensembler"):
        if declared(search.ensembler).fits_weights and (stressed := declared(search.ranker).stressed):
            table = stressed(table, [entry.template for entry in finalists], finalists[0].rows)
            finalists = [replace(entry, rows=len(table)) for entry in finalists]
        table.baseline = search.baseline
        return search.ensembler.fit(table, finalists)
    return TopK(len(finalists)).fit(table, finalists)
