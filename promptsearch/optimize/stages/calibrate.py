"""The stage that fits what calibration subtracts from the scores of each member and of the baseline."""

from collections.abc import Sequence

from pydantic import PositiveInt

from promptsearch import choices
from promptsearch.errors import InputError
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.stages.race import affordable_rows
from promptsearch.optimize.stages.validate import Validate
from promptsearch.optimize.state import Search
from promptsearch.optimize.texts import affordable
from promptsearch.problem.splits import FEWEST_TRAINING_ROWS
from promptsearch.runs.record import Record
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.scoring.table import CALIBRATION_ROWS

_IN_A_PAPER = {
    "null": "contextual calibration [@zhao2021]",
    "background": "subtracting their mean on texts of other domains",
    "batch": "batch calibration [@zhou2024]",
    "balanced": "a calibration that balances the predicted labels",
    "debias": "debiasing at the slot's vector [@xu2024]",
}


class Calibrate(Stage):
    """The race goes by the same method, fitted afresh on the rows that it has read."""

    share: Share = 1 / 3
    calibrate: choices.Calibrate = "none"
    rows: PositiveInt = CALIBRATION_ROWS

    @property
    def is_on(self) -> bool:
        return self.calibrate != "none"

    @property
    def needs(self) -> Sequence[Need]:
        return "scores", "logprobs"

    def estimate(self, search: Search) -> float:
        return min(self.rows, search.table.calibration_rows) * search.texts_per_row

    def kept(self, search: Search, share: int) -> float:
        """For its fewest rows, it may keep twice its share."""
        fewest = min(2 * share, FEWEST_TRAINING_ROWS * search.texts_per_row)
        return min(max(share, fewest), self.estimate(search))

    def run(self, search: Search) -> None:
        table, templates = search.table, search.ensemble.templates
        # A further model's baseline is no part of the result, and only validation reads it.
        if search.scorer.backend not in search.problem.models[1:] or search.stage(Validate).is_on:
            templates = list(
                dict.fromkeys([*templates, search.baseline, search.compared_with or search.baseline])
            )
        rows = min(self.rows, table.calibration_rows)
        fewest = min(rows, FEWEST_TRAINING_ROWS)
        if self.calibrate in ON_INPUTS:
            rows = min(rows, affordable_rows(search, templates))
        elif self.calibrate == "background":
            rows = affordable(search, templates, rows, 1)
        if rows < fewest:
            raise InputError(
                "The budget leaves too little for calibration. Raise --budget, or pass --calibrate=none."
            )
        search.biases, search.calibration_rows = table.fit_biases(templates, rows), rows

    def describe(self, record: Record) -> str:
        method = _IN_A_PAPER.get(record.recipe.calibrate or "")
        return f"Scores were adjusted by {method}." if method else ""
