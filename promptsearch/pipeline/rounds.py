"""A later round: new templates race each other, and their best then meet the finalists so far."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from promptsearch.rankers.base import Ranker
from promptsearch.records import Ranked
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_CHALLENGERS = 4


def challenge(
    scorer: Scorer,
    table: ScoreTable,
    ranker: Ranker,
    ranking: Sequence[Ranked],
    fresh: Sequence[Template],
    finalists: int,
) -> list[Ranked]:
    """The new ranking, for what is left of the budget.

    The finalists so far skip the heats: on so few rows they could lose by luck.
    """
    heats = [Ranked(template, 0, 0) for template in fresh]
    if len(fresh) > _MOST_CHALLENGERS:
        half = None if scorer.left == math.inf else int(scorer.left / 2)
        heats = ranker.rank(table, fresh, budget=half, finalists=_MOST_CHALLENGERS) or heats
    holders = list(ranking[:finalists])
    for count in range(min(_MOST_CHALLENGERS, len(heats)), 0, -1):
        entrants = {each.template: each for each in [*holders, *heats[:count]]}
        rows = _affordable(table, list(entrants.values()), scorer.left)
        if rows >= max(each.rows for each in entrants.values()):
            # The ranker counts the cells that are paid for as well.
            budget = table.load(rows) * sum(map(table.price, entrants))
            final = ranker.rank(table, list(entrants), budget=budget, finalists=len(entrants))
            if len(final) == len(entrants):
                rest = _by_rows([*ranking[finalists:], *heats[count:]])
                return [
                    entrants[each.template].then(each) if entrants[each.template].rows else each
                    for each in final
                ] + rest
    return holders + _by_rows([*ranking[finalists:], *heats])


def _affordable(table: ScoreTable, entrants: Sequence[Ranked], budget: float) -> int:
    def cost(rows: int) -> int:
        return sum(
            table.price(each.template) * max(0, table.load(rows) - table.load(each.rows)) for each in entrants
        )

    return bisect_right(range(len(table) + 1), budget, key=cost) - 1


def _by_rows(ranking: Sequence[Ranked]) -> list[Ranked]:
    return sorted((each for each in ranking if each.rows), key=lambda each: -each.rows)
