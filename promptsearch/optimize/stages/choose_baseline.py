"""The stage that picks the baseline among a task's own templates."""

from pydantic import PositiveInt

from promptsearch.optimize.stages.base import Stage
from promptsearch.optimize.state import Search
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import open_table

_MOST_OF_THE_BUDGET = 0.25


class ChooseBaseline(Stage):
    """Take the best of them, uncalibrated, on the validation rows if there are any. Else the first stays."""

    rows: PositiveInt = 100

    def run(self, search: Search) -> None:
        templates, held = search.candidates, search.rows.validation
        table = open_table(search.scorer, search.table.space, held if held.examples else search.rows.ranking)
        price = sum(map(table.price, templates))
        rows = min(self.rows, table.affordable(price, _MOST_OF_THE_BUDGET * table.meter.left))
        if len(templates) > 1 and rows and table.is_labelled:
            with table.stage("Choosing the baseline", rows * price):
                search.baseline = templates[int(table.outcomes(templates, rows).scores.argmax())]
            search.ensemble = Ensemble({search.baseline: 1.0})
