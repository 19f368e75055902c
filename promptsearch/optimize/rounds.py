"""A later round: new templates race each other, and their best then meet the finalists so far."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from promptsearch.declarations import declared
from promptsearch.ensemblers.top_k import TopK
from promptsearch.errors import warn
from promptsearch.optimize.method import Method
from promptsearch.rankers.base import Ranker
from promptsearch.rankers.successive_halving import FEWEST_ROWS_PER_ROUND
from promptsearch.records import Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_CHALLENGERS = 4


def ranked(
    ranker: Ranker, table: ScoreTable, templates: Sequence[Template], budget: int | None, finalists: int
) -> list[Ranked]:
    """Ask a ranker, which may be a user's. The list is empty if it had to be stopped."""
    ranking: list[Ranked] = []
    with table.meter.within_budget("ranker"):
        ranking = ranker.rank(table, templates, budget=budget, finalists=finalists)
    return [
        replace(entry, rows=len(table)) if entry.rows > len(table) and table.is_labelled else entry
        for entry in ranking
    ]


def ensembled(method: Method, table: ScoreTable, finalists: Sequence[Ranked]) -> Ensemble:
    """Ask an ensembler. The weights are equal if it had to be stopped."""
    with table.meter.within_budget("ensembler"):
        if declared(method.ensembler).fits_weights and (stressed := declared(method.ranker).stressed):
            table = stressed(table, [entry.template for entry in finalists], finalists[0].rows)
            finalists = [replace(entry, rows=len(table)) for entry in finalists]
        return method.ensembler.fit(table, finalists)
    return TopK(len(finalists)).fit(table, finalists)


def is_affordable(method: Method, table: ScoreTable, members: Sequence[Template]) -> bool:
    """Whether a prediction of these members is within what the user allows one."""
    return (most := method.recipe.prediction_budget) is None or table.cost(members) <= most


def finalists_of(ranking: Sequence[Ranked], most: int) -> list[Ranked]:
    """Those of the best that were scored on the same rows as the winner."""
    return list(takewhile(lambda entry: entry.rows == ranking[0].rows, ranking[:most]))


def challenge(
    scorer: Scorer,
    table: ScoreTable,
    ranker: Ranker,
    ranking: Sequence[Ranked],
    fresh: Sequence[Template],
    finalists: int,
) -> list[Ranked]:
    """The new ranking, for what is left of the budget.

    The finalists so far skip the heats: on so few rows they could lose by luck. The final narrows the field
    as the first race did. By their scores alone, the leader's near copies would push out all other members.
    """
    if not fresh:
        return list(ranking)
    holders, passes = finalists_of(ranking, finalists), declared(ranker).passes
    heats = [Ranked(template, 0, 0) for template in fresh]
    if len(fresh) > _MOST_CHALLENGERS:
        beside_one = scorer.meter.left - passes * holders[0].rows * max(map(table.price, fresh))
        texts = min(scorer.meter.left / 2, max(scorer.meter.left / 3, beside_one))
        budget = None if texts == math.inf else int(texts)
        heats = ranked(ranker, table, fresh, budget, _MOST_CHALLENGERS) or heats
    # As many challengers as can see all the holders' rows, or else one, on as many as it can.
    for count in range(min(_MOST_CHALLENGERS, len(heats)), 0, -1):
        entrants = {entry.template: entry for entry in [*holders, *heats[:count]]}
        rows = _affordable(table, list(entrants.values()), scorer.meter.left / passes)
        if rows >= holders[0].rows:
            break
    if rows < min(FEWEST_ROWS_PER_ROUND, len(table)):
        warn("The budget leaves a later round too little to race. Raise --budget, or lower --rounds.")
        return list(ranking)
    # The ranker counts the cells that are paid for as well.
    paid = passes * rows * sum(map(table.price, entrants))
    final = ranked(ranker, table.of(table.first(rows)), list(entrants), paid, finalists)
    reached = {entry.template for entry in final}
    rest = _by_rows([entry for entry in [*ranking, *heats] if entry.template not in reached])
    return [entrants[entry.template].then(entry) for entry in final] + rest


def _affordable(table: ScoreTable, entrants: Sequence[Ranked], budget: float) -> int:
    def cost(rows: int) -> int:
        return sum(table.price(entry.template) * max(0, rows - entry.rows) for entry in entrants)

    return bisect_right(range(len(table) + 1), budget, key=cost) - 1


def _by_rows(ranking: Sequence[Ranked]) -> list[Ranked]:
    return sorted((entry for entry in ranking if entry.rows), key=lambda entry: -entry.rows)
