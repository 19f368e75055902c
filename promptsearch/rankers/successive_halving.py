"""Successive halving: many templates on a few rows, then ever fewer on ever more."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from promptsearch.records import Floats, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

Judge = Callable[[Sequence[Template], int], list[tuple[float, ...]]]
"""For templates and a number of rows, each one's score followed by its tie-breaks. Higher is better."""
Merit = Callable[[Sequence[Template], int], Floats]

FEWEST_ROWS_PER_ROUND = 10
# Even when only the winner is wanted, early rounds are too noisy to go below this.
FEWEST_FINALISTS = 4


@dataclass(frozen=True)
class Round:
    templates: int
    rows: int


def race(
    table: ScoreTable,
    templates: Sequence[Template],
    judge: Judge,
    budget: int | None,
    finalists: int,
    merit: Merit | None = None,
    *,
    passes: int = 1,
    is_decided: Callable[[Sequence[Template], int], bool] = lambda best_first, rows: False,
) -> list[Ranked]:
    """Finalists first, then the others by how long they lasted. Full ties keep the order given.

    With `merit`, that decides who goes on, and the judge only orders the finalists. `passes` is how often
    the judge asks about each row. The race ends early at a stage after which it `is_decided`.
    """
    prices = [passes * table.price(template) for template in templates]
    rounds = plan(prices, len(table), budget, finalists)
    if not rounds:
        return []
    running = list(templates[: rounds[0].templates])
    ranking: list[Ranked] = []
    with table.stage("Ranking", cost(rounds, prices)):
        for stage in rounds:
            entrants = running[: stage.templates]
            # Merit comes first, since the judge then need not read the scores again.
            weighed = merit(entrants, stage.rows) if merit and stage is not rounds[-1] else None
            merits = {} if weighed is None else dict(zip(entrants, weighed.tolist(), strict=True))
            scores = dict(zip(entrants, judge(entrants, stage.rows), strict=True))
            if merits:
                # Near copies share their merit, so the best of all could drop out with them.
                merits[max(scores, key=scores.__getitem__)] = math.inf
            judged = sorted(scores.items(), key=lambda pair: (merits.get(pair[0], 0), pair[1]), reverse=True)
            running = [template for template, _ in judged]
            before = {entry.template: entry for entry in ranking}
            now = (Ranked(template, own[0], stage.rows) for template, own in judged)
            ranking[: len(judged)] = [before.get(entry.template, entry).then(entry) for entry in now]
            if stage is not rounds[-1] and is_decided(running, stage.rows):
                break
    return ranking


def plan(prices: Sequence[int], rows: int, budget: int | None, finalists: int) -> list[Round]:
    """The rounds that use most of the budget, for templates that take `prices` texts a row.

    Each round scores about as many cells as any other. If the first would be too short to mean
    anything, the last templates do not enter; if not even two can, there is no race.
    """
    if budget is None:
        return [Round(len(prices), rows)]
    for entrants in range(len(prices), 1, -1):
        rounds = _longest_rounds(prices[:entrants], rows, budget, finalists)
        if rounds[0].rows >= min(rows, FEWEST_ROWS_PER_ROUND):
            return rounds
    return []


def cost(rounds: Sequence[Round], prices: Sequence[int]) -> int:
    """The most texts that the rounds can take, were the dearest templates to survive."""
    dearest = sorted(prices[: rounds[0].templates], reverse=True)
    rows_before = [0, *(stage.rows for stage in rounds)]
    return sum(
        sum(dearest[: stage.templates]) * (stage.rows - before)
        for stage, before in zip(rounds, rows_before, strict=False)
    )


def _longest_rounds(prices: Sequence[int], rows: int, budget: int, finalists: int) -> list[Round]:
    last = min(len(prices), max(finalists, FEWEST_FINALISTS))
    halvings = math.ceil(math.log2(len(prices) / last))
    sizes = [round(len(prices) * (last / len(prices)) ** (step / halvings)) for step in range(halvings)] + [
        last
    ]

    def rounds(cells: int) -> list[Round]:
        return [Round(size, min(rows, cells // size)) for size in sizes]

    affordable = bisect_right(
        range(len(prices) * rows + 1), budget, key=lambda cells: cost(rounds(cells), prices)
    )
    return rounds(max(affordable - 1, 0))
