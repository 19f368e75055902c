"""The stage in which training rows that chose nothing decide whether the result beats the baseline."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from promptsearch.data.sampling import row_digest
from promptsearch.declarations import declared
from promptsearch.errors import warn
from promptsearch.optimize.evidence import weigh
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.stages.combine import Combine, weighed
from promptsearch.optimize.stages.generate import Generate
from promptsearch.optimize.stages.race import Race, affordable_rows
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_VALIDATION_ROWS
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.tasks.grading import GradedRows

MOST_ROWS = 400
_CAUTION_ON_SEEN_ROWS = 3


class Validate(Stage):
    """Keep the ensemble if it leads there, and weigh it again with those rows. Else keep the baseline."""

    share: float = 0.25
    validation: float = Field(default=0, ge=0, le=0.5)
    """The share of the training rows that is held back, for this stage and for those after it."""
    rows: int = MOST_ROWS
    """The most of them that are read, unless a budget or an exhaustive race allows more."""

    @property
    def is_on(self) -> bool:
        return self.validation > 0

    @property
    def needs(self) -> Sequence[Need]:
        return ("labels",)

    def estimate(self, search: Search) -> float:
        return min(MOST_ROWS, len(search.rows.validation.examples)) * search.texts_per_row * _passes(search)

    def run(self, search: Search) -> None:
        found, meter, held = search.ensemble, search.scorer.meter, search.rows.validation
        rivals = list(dict.fromkeys([*found.templates, search.baseline]))
        price = sum(map(search.table.price, rivals)) * _passes(search)
        most = MOST_ROWS if search.problem.recipe.budget or search.stage(Race).exhaustive else self.rows
        # Without a race, no rows have been scored that a prior could be fitted on.
        texts = meter.left if search.ranking else meter.left / 2
        held = held.part(range(min(most, search.table.of(held).affordable(price, texts))))
        if len(held.examples) >= FEWEST_VALIDATION_ROWS:
            search.validated_on = search.calibrated(held)
        if len(rivals) == 1 or search.stage(Generate).without_seed:
            return
        table, caution = search.validated_on, declared(search.ensembler).caution
        if not search.stage(Combine).affords(search, rivals):
            caution = 0  # A prediction cannot afford both sides, so the better one takes all.
        if table is None:
            warn("There are too few training rows, or too little budget, to validate on other rows.")
            # It must still beat the baseline on the rows that ranked both, and those flatter it.
            raced = {entry.template: entry.rows for entry in search.ranking}
            table = search.calibrated(search.table.first(min(raced.get(template, 0) for template in rivals)))
            caution *= _CAUTION_ON_SEEN_ROWS
        if not len(table):
            return
        start, stressed = Ensemble({search.baseline: 1.0}, found.combine), declared(search.ranker).stressed
        with table.stage("Validating", len(table) * price):
            tried = stressed(table, rivals, len(table)) if stressed else table
            validation = weigh(
                tried, start, found, search.ranker, caution, held_out=table is search.validated_on
            )
        if validation.held_out and validation.beats_seed and len(found.templates) > 1:
            whole = search.calibrated(fitting_rows(search) + held)
            members = [
                replace(one, rows=len(whole)) for one in search.ranking if one.template in found.weights
            ]
            found = weighed(search, whole, members)
        search.ensemble, search.findings["validation"] = (
            start.towards(found, validation.share or 0),
            validation,
        )
        search.chosen_on.update(map(row_digest, table.examples))

    def describe(self, record: Record) -> str:
        if not (record.validation and record.validation.held_out):
            return ""
        return f"The result had to beat the baseline on {record.validation.rows:,} other training rows."


def fitting_rows(search: Search) -> GradedRows:
    """Give the rows that the finalists were ranked on, as far as the budget covers the other members."""
    members = search.prompts_by_model[0].templates
    rows = max((entry.rows for entry in search.ranking if entry.template in members), default=MOST_ROWS)
    return search.table.first(min(rows, affordable_rows(search, members)))


def _passes(search: Search) -> int:
    """Give how often validation asks about each row."""
    traits = declared(search.ranker)
    return traits.passes if traits.stressed else 1
