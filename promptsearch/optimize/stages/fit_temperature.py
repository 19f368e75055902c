"""The stage that scales the result's confidences to fit the training rows."""

from promptsearch.data.sampling import row_digest
from promptsearch.errors import warn
from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.stages.validate import fitting_rows
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Record
from promptsearch.scoring.confidence import FEWEST_ROWS_FOR_A_TEMPERATURE
from promptsearch.scoring.flaws import fitted_confidence
from promptsearch.tasks.grading import GradedRows


class FitTemperature(Stage):
    """Fit one temperature to the rows that every model's members have been scored on."""

    def run(self, search: Search) -> None:
        rows = _scored_rows(search)
        for other in search.others:
            theirs = set(map(row_digest, _scored_rows(other).examples))
            rows = rows.part(place for place, row in enumerate(rows.examples) if row_digest(row) in theirs)
        if len(rows.examples) < FEWEST_ROWS_FOR_A_TEMPERATURE:
            warn(f"No temperature is fitted, since that takes {FEWEST_ROWS_FOR_A_TEMPERATURE} scored rows.")
            return
        search.confidence = fitted_confidence(search.calibrated(rows), search.predictor.system).checked()
        search.chosen_on.update(map(row_digest, rows.examples))

    def describe(self, record: Record) -> str:
        return "Confidences were scaled by a temperature that was fitted on training rows."


def _scored_rows(search: Search) -> GradedRows:
    rows = fitting_rows(search)
    return (
        rows + search.validated_on.first()
        if search.validated_on and "validation" in search.findings
        else rows
    )
