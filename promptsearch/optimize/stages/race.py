"""The stage that ranks the candidates by successive halving, and lets them breed in any later rounds."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from promptsearch.config.recorded import saved_component
from promptsearch.data.sampling import row_digest
from promptsearch.declarations import declared
from promptsearch.errors import counted, some, warn
from promptsearch.optimize.pool import generator_record
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_TRAINING_ROWS
from promptsearch.rankers.successive_halving import FEWEST_FINALISTS, FEWEST_ROWS_PER_ROUND
from promptsearch.records import Ranked
from promptsearch.registry import build
from promptsearch.runs.record import Record
from promptsearch.scoring.calibration import OWN_INPUTS
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_CHALLENGERS = 4
_IN_A_PAPER = {
    "accuracy": "their score on the training rows",
    "robust": "their score under perturbations",
    "calibrated": "accuracy less calibration error after temperature scaling",
    "fair": "accuracy less the bias gap",
    "information": "mutual information [@sorensen2022] and agreement, without labels",
    **dict.fromkeys(("sensitivity", "zssc"), "sensitivity to keywords, without labels [@chakraborty2023]"),
}


class Race(Stage):
    """Ask the ranker. The first round has half of the texts, and the later ones share the rest."""

    ranker: Any = "accuracy"
    cells: NonNegativeInt = 0
    cells_per_template: PositiveInt = 50
    """Without a budget, the race scores so many cells, each one template on one row, or `cells` if more."""
    for_one_winner: PositiveInt = 1
    """How many times its cells a race for one winner gets, if the ranker ends that once it is decided."""
    exhaustive: bool = False
    rounds: PositiveInt = 1
    refiners: Sequence[Any] = ()
    """The generators of later rounds."""
    fewest_rows: PositiveInt = FEWEST_TRAINING_ROWS
    """With fewer training rows, the baseline is kept."""

    @property
    def depends_on_scores(self) -> bool:  # type: ignore[override]
        return self.rounds > 1 and not self.exhaustive

    @property
    def later_generators(self) -> Sequence[Any]:
        return self.refiners if self.rounds > 1 else ()

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels",) if self.rounds > 1 or not declared(build("ranker", self.ranker)).label_free else ()

    def estimate(self, search: Search) -> float:
        first_round = [template for template in search.candidates if template not in search.pool.rounds]
        return self._texts(search, first_round) if search.problem.recipe.budget is None else math.inf

    def run(self, search: Search) -> None:
        meter, pool, texts = search.scorer.meter, search.pool, self._texts(search, search.candidates)
        end, finalists = meter.asked + texts, max(search.ensembler.top_k, FEWEST_FINALISTS)
        if self.rounds > 1 and len(search.candidates) == 1 and len(search.table) >= self.fewest_rows:
            with meter.limited(texts / 4):
                search.candidates += pool.grow(self.refiners, search.candidates, 1)
        search.ranking = self._first_round(search, (end - meter.asked) / min(self.rounds, 2))
        for number in range(2, self.rounds + 1 if search.ranking else 0):
            with meter.limited((end - meter.asked) / (self.rounds + 1 - number)):
                with meter.limited(meter.left / 2):
                    fresh = pool.grow(
                        self.refiners, [one.template for one in search.ranking[:finalists]], number
                    )
                search.candidates += fresh
                with meter.limited(meter.left - _for_blanks(search, meter.left, fresh)):
                    search.ranking = _challenged(search, fresh, finalists)
        seen = search.table.examples[: max((entry.rows for entry in search.ranking), default=0)]
        search.chosen_on.update(map(row_digest, [*seen, *search.rows.spare.examples]))

    def best_of(self, search: Search, templates: Sequence[Template]) -> Template | None:
        """Race some templates for a generator, on up to half of what is left."""
        if len(templates) < 2 or len(search.table) < self.fewest_rows:
            return templates[0] if templates else None
        ranking = _ranked(
            search,
            search.table,
            templates,
            _for_rows(search, self._texts(search, templates, 0.5), templates),
            1,
        )
        return ranking[0].template if ranking else None

    def describe(self, record: Record) -> str:
        if not record.had_a_race:
            return ""
        by = _IN_A_PAPER.get(self.ranker["name"], f"the ranker {self.ranker['name']}")
        halving = "" if self.exhaustive else ", with successive halving"
        rounds = f", in {self.rounds} rounds that each varied the best so far" if self.rounds > 1 else ""
        return f"The candidates were ranked by {by}{halving}{rounds}."

    def as_table(self) -> dict[str, Any]:
        refiners = list(map(generator_record, self.refiners))
        return super().as_table() | {"ranker": saved_component("ranker", self.ranker), "refiners": refiners}

    def settings(self) -> str:
        return Stage.settings(self.replace(refiners=self.later_generators))

    def _texts(self, search: Search, templates: Sequence[Template], share: float = 1) -> float:
        """Give a share of what a budget has left, or else the texts of the race's cells."""
        if self.exhaustive:
            return math.inf
        if search.scorer.meter.left < math.inf:
            return int(share * search.scorer.meter.left)
        cells = max(self.cells, self.cells_per_template * len(templates)) * declared(search.ranker).passes
        if share == 1 and search.ensembler.top_k == 1 and declared(search.ranker).by_score:
            cells *= self.for_one_winner
        return cells * sum(map(search.table.price, templates)) // max(1, len(templates))

    def _first_round(self, search: Search, texts: float) -> list[Ranked]:
        templates, table, top_k = search.candidates, search.table, search.ensembler.top_k
        if len(templates) < 2:
            if not search.problem.recipe.soft_prompt:
                warn(f"{some(templates) or 'The baseline'} is kept, since there is no other candidate.")
            return []
        if len(table) < self.fewest_rows:
            warn(
                f"The baseline is kept: {counted(len(table), 'usable training row')} cannot tell "
                f"templates apart. A search needs {self.fewest_rows}, and gains from a hundred or more."
            )
            return []
        budget = _for_rows(search, texts, templates)
        ranking = _ranked(search, table, templates, budget, top_k)
        if not ranking:
            warn(f"The baseline is kept: a race of {budget} texts is too small. Raise --budget.")
        elif len(ranking) < len(templates):
            warn(f"The budget reached only {len(ranking)} of the {len(templates)} templates. Raise --budget.")
        elif len(ranking) < top_k and self.rounds == 1:
            warn(f"The ensemble draws on all {len(ranking)} templates, which is fewer than --top-k {top_k}.")
        return ranking


def finalists_of(ranking: Sequence[Ranked], most: int) -> list[Ranked]:
    """Give those of the best that were scored on the same rows as the winner."""
    return list(takewhile(lambda entry: entry.rows == ranking[0].rows, ranking[:most]))


def affordable_rows(
    search: Search, templates: Sequence[Template], known: Sequence[Ranked] = (), passes: int = 1
) -> int:
    """Give how many of the first rows the budget covers for all these templates. Those raced on are free."""
    # A ranker without labels may have raced on texts of its own making.
    raced = {entry.template: entry.rows for entry in [*search.ranking, *known] if search.table.is_labelled}

    def cost(rows: int) -> int:
        return passes * sum(search.table.price(one) * max(0, rows - raced.get(one, 0)) for one in templates)

    return bisect_right(range(len(search.table) + 1), max(0, search.scorer.meter.left), key=cost) - 1


def _ranked(
    search: Search, table: ScoreTable, templates: Sequence[Template], budget: int | None, finalists: int
) -> list[Ranked]:
    """Ask the ranker, which may be a user's. The list is empty if it had to be stopped."""
    ranking: list[Ranked] = []
    with table.meter.within_budget("ranker"):
        ranking = search.ranker.rank(table, templates, budget=budget, finalists=finalists)
    return [
        replace(entry, rows=len(table)) if entry.rows > len(table) and table.is_labelled else entry
        for entry in ranking
    ]


def _challenged(search: Search, fresh: Sequence[Template], finalists: int) -> list[Ranked]:
    """Race the new templates, and then their best against the finalists so far.

    Those skip the heats, since on so few rows they could lose by luck.
    """
    ranking, table, meter = search.ranking, search.table, search.scorer.meter
    if not fresh:
        return ranking
    holders, passes = finalists_of(ranking, finalists), declared(search.ranker).passes
    heats = [Ranked(template, 0, 0) for template in fresh]
    if len(fresh) > _MOST_CHALLENGERS:
        beside_one = meter.left - passes * holders[0].rows * max(map(table.price, fresh))
        texts = min(meter.left / 2, max(meter.left / 3, beside_one))
        budget = None if texts == math.inf else int(texts)
        heats = _ranked(search, table, fresh, budget, _MOST_CHALLENGERS) or heats
    # As many challengers as can see all the holders' rows, or else one, on as many as it can.
    for count in range(min(_MOST_CHALLENGERS, len(heats)), 0, -1):
        entrants = {entry.template: entry for entry in [*holders, *heats[:count]]}
        rows = affordable_rows(search, list(entrants), heats, passes)
        if rows >= holders[0].rows:
            break
    if rows < min(FEWEST_ROWS_PER_ROUND, len(table)):
        warn("The budget leaves a later round too little to race. Raise --budget, or lower --rounds.")
        return ranking
    # The ranker counts the cells that are paid for as well.
    paid = passes * rows * sum(map(table.price, entrants))
    final = _ranked(search, table.of(table.first(rows)), list(entrants), paid, finalists)
    reached = {entry.template for entry in final}
    rest = [entry for entry in [*ranking, *heats] if entry.rows and entry.template not in reached]
    return [entrants[entry.template].then(entry) for entry in final] + sorted(
        rest, key=lambda entry: -entry.rows
    )


def _for_rows(search: Search, texts: float, templates: Sequence[Template]) -> int | None:
    return None if texts == math.inf else max(int(texts) - _for_blanks(search, texts, templates), 0)


def _for_blanks(search: Search, texts: float, templates: Sequence[Template]) -> int:
    """Give what a race asks besides its rows, where calibration blanks or replaces the input.

    Only the templates that enter are calibrated, and each of those reads a first round's rows.
    """
    method = str(search.table.calibrate)
    blanks = 1 if method == "debias" else len(OWN_INPUTS.get(method, ()))
    is_uncalibrated = method == "background" and declared(search.ranker).label_free
    if not blanks or is_uncalibrated or search.scorer.meter.left == math.inf:
        return 0
    at_first = min(blanks, FEWEST_ROWS_PER_ROUND)
    share = at_first / (at_first + min(len(search.table), FEWEST_ROWS_PER_ROUND))
    return min(blanks * sum(map(search.table.price, templates)), math.ceil(share * texts))
