"""The stage that lets the cheaper win among finalists that are level."""

from pydantic import Field, PositiveInt

from promptsearch.calls import spending
from promptsearch.declarations import declared
from promptsearch.metrics.intervals import Z_95
from promptsearch.metrics.paired import is_ahead
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.race import finalists_of
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable
from promptsearch.scoring.tokens import tokens_per_row

# A few tokens more or less should not overrule the ranker.
_LEAST_SAVING = 0.1


class WeighCost(Stage):
    """Validation goes by the same rule, between the winner and the baseline."""

    length_penalty: float = Field(default=0, ge=0, le=1)
    """A prompt may trail by this score, times the share of the cost that it saves."""
    max_prompt_tokens: PositiveInt | None = None
    """The stage `generate` lets no longer prompt in."""

    @property
    def is_on(self) -> bool:
        return self.length_penalty > 0 or self.max_prompt_tokens is not None

    def estimate(self, search: Search) -> float:
        return 0

    def run(self, search: Search) -> None:
        if not (search.ranking and self.applies_to(search)):
            return
        leader, *rivals = finalists_of(search.ranking, len(search.ranking))
        table, leading = search.table.of(search.table.first(leader.rows)), Ensemble({leader.template: 1.0})
        level = [one for one in rivals if self.prefers(table, Ensemble({one.template: 1.0}), leading)]
        if level:
            cheapest = min(level, key=lambda one: _cost(table, Ensemble({one.template: 1.0})))
            search.ranking = [cheapest, *(one for one in search.ranking if one is not cheapest)]

    def applies_to(self, search: Search) -> bool:
        """Whether one prompt is chosen, by its score alone."""
        is_by_score = declared(search.ranker).by_score and search.ensembler.top_k == 1
        return self.length_penalty > 0 and is_by_score and not search.problem.recipe.dry_run

    def prefers(self, table: ScoreTable, one: Ensemble, other: Ensemble) -> bool:
        """Tell whether the first is cheaper than the second, and level with it on the table's rows."""
        ours, theirs = table.answers(one).ratio, table.answers(other).ratio
        saving = 1 - _cost(table, one) / _cost(table, other)
        is_near = theirs.value - ours.value <= self.length_penalty * saving
        return saving >= _LEAST_SAVING and is_near and not is_ahead(theirs, ours, Z_95)

    def describe(self, record: Record) -> str:
        bound = f" No prompt had over {self.max_prompt_tokens:,} tokens." if self.max_prompt_tokens else ""
        has_one_winner = (record.recipe.ensemble or {}).get("top_k") == 1 and record.had_a_race
        if not (self.length_penalty and has_one_winner and record.recipe.ranker["name"] == "accuracy"):
            return bound.strip()
        return f"Of prompts that were level, the one with fewer tokens was preferred.{bound}"


def _cost(table: ScoreTable, ensemble: Ensemble) -> float:
    """Give a row's money where the prices are known, and else its tokens."""
    tokens = tokens_per_row(table, ensemble).tokens
    return spending().price_of(tokens) or sum(tokens)
