"""The stage in which training rows that chose nothing decide whether the result beats the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from promptsearch.data.sampling import row_digest
from promptsearch.declarations import declared
from promptsearch.errors import warn
from promptsearch.metrics.ranks import mean_reciprocal_rank
from promptsearch.optimize.evidence import has_ranks, leads
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.stages.combine import weighed
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race, affordable_rows
from promptsearch.optimize.stages.weigh_cost import WeighCost
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_VALIDATION_ROWS
from promptsearch.runs.record import Record, Validation
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template

MOST_ROWS = 400
_CAUTION_ON_SEEN_ROWS = 3


class Validate(Stage):
    """Keep the ensemble if it leads there, and weigh it again with those rows. Else keep the baseline."""

    share: Share = 0.25
    validation: float = Field(default=0, ge=0, le=0.5)
    """The share of the training rows that is held back, for this stage and for those after it."""
    rows: int = Field(default=MOST_ROWS, ge=FEWEST_VALIDATION_ROWS)
    """The most of them that are read, unless a budget or an exhaustive race allows more."""
    depends_on_scores = True
    rung = "wordings"

    @property
    def is_on(self) -> bool:
        return self.validation > 0

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels",)

    def estimate(self, search: Search) -> float:
        return self._most_rows(search) * search.texts_per_row * _passes(search)

    def _most_rows(self, search: Search) -> int:
        is_unlimited = search.problem.recipe.budget or search.stage(Race).exhaustive
        return min(MOST_ROWS if is_unlimited else self.rows, len(search.rows.validation.examples))

    def run(self, search: Search) -> None:
        found, meter, held = search.ensemble, search.scorer.meter, search.rows.validation
        rivals = list(dict.fromkeys([*found.templates, search.baseline]))
        price = sum(map(search.table.price, rivals)) * _passes(search)
        # Without a race, no rows have been scored that a prior could be fitted on.
        texts = meter.left if search.ranking else meter.left / 2
        held = held.part(range(min(self._most_rows(search), search.table.of(held).affordable(price, texts))))
        if len(held.examples) >= FEWEST_VALIDATION_ROWS:
            search.validated_on = search.calibrated(held)
        if len(rivals) == 1 or search.stage(Generate).without_seed or search.pool.baseline_is_too_long:
            return
        table, caution = search.validated_on, declared(search.ensembler).caution
        # An ensemble that leaves the baseline no weight must lead clearly.
        standard_errors = 0 if search.baseline in found.weights else caution
        if table is None:
            warn("There are too few training rows, or too little budget, to validate on other rows.")
            # It must still beat the baseline on the rows that ranked both. Those flatter it, so by more.
            table = search.calibrated(_raced_rows(search, rivals))
            standard_errors = _CAUTION_ON_SEEN_ROWS * caution
        if not len(table):
            return
        with table.stage("Validating", len(table) * price):
            search.findings["validation"] = validation = _tested(search, table, standard_errors)
        search.chosen_on.update(map(row_digest, table.examples))
        if not validation.beats_seed:
            search.ensemble = Ensemble({search.baseline: 1.0}, found.combine)
        elif validation.held_out and len(found.templates) > 1:
            whole = search.calibrated(fitting_rows(search) + held)
            members = [
                replace(one, rows=len(whole)) for one in search.ranking if one.template in found.weights
            ]
            search.ensemble = weighed(search, whole, members)

    def describe(self, record: Record) -> str:
        if not (record.validation and record.validation.held_out):
            return ""
        return f"The result had to beat the baseline on {record.validation.rows:,} other training rows."


def _tested(search: Search, table: ScoreTable, standard_errors: float) -> Validation:
    """Test the ensemble against the baseline, by what the ranker goes by."""
    traits, sides = declared(search.ranker), [search.ensemble, Ensemble({search.baseline: 1.0})]
    is_held_out, rows = table is search.validated_on, len(table)
    if traits.stressed:
        table = traits.stressed(table, [*search.ensemble.templates, search.baseline], rows)
    new, old = table.answers_of(list(map(System, sides)))
    scores, is_better = (new.ratio.value, old.ratio.value), leads(new, old, table.examples, standard_errors)
    if (cost := search.stage(WeighCost)).applies_to(search):
        # Validation rows alone are too few to tell a loss of a few points from none.
        raced = _raced_rows(search, [*search.ensemble.templates, search.baseline])
        all_rows = search.calibrated(raced + table.first()) if is_held_out else table
        is_level_and_cheaper = cost.prefers(all_rows, *sides)
        is_better = is_level_and_cheaper or (is_better and not cost.prefers(table, *reversed(sides)))
    if traits.merit:
        scores = traits.merit(table, sides[0]), traits.merit(table, sides[1])
        is_better = scores[0] > scores[1]
    is_ranked = not traits.merit and has_ranks(new)
    return Validation(
        rows=len(table),
        held_out=is_held_out,
        accuracy=scores[0],
        seed_accuracy=scores[1],
        mrr=mean_reciprocal_rank(new.ranks) if is_ranked else None,
        seed_mrr=mean_reciprocal_rank(old.ranks) if is_ranked else None,
        beats_seed=is_better,
        share=float(is_better),
    )


def _raced_rows(search: Search, templates: Sequence[Template]) -> GradedRows:
    """Give the rows that the race has read under all of these."""
    raced = {entry.template: entry.rows for entry in search.ranking}
    return search.table.first(min(raced.get(template, 0) for template in templates))


def fitting_rows(search: Search) -> GradedRows:
    """Give the rows that the finalists were ranked on, as far as the budget covers the other members."""
    members = search.prompts_by_model[0].templates
    rows = max((entry.rows for entry in search.ranking if entry.template in members), default=MOST_ROWS)
    return search.table.first(min(rows, affordable_rows(search, members)))


def _passes(search: Search) -> int:
    """Give how often validation asks about each row."""
    traits = declared(search.ranker)
    return traits.passes if traits.stressed else 1
