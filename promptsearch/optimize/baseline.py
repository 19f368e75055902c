"""A search with no baseline starts from its task's template that is best on the validation rows."""

from collections.abc import Sequence

from promptsearch.optimize.validation import divide
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template

_MOST_ROWS = 100
_SHARE_OF_THE_BUDGET = 0.25


def best_start(
    scorer: Scorer, space: Space, train: GradedRows, templates: Sequence[Template], share: float, spare: int
) -> Template:
    """Without validation rows, the training rows decide. Without labels or budget, the first is taken."""
    rows = divide(train, share, spare)
    table = open_table(scorer, space, rows.validation if rows.validation.examples else rows.ranking)
    price = sum(map(table.price, templates))
    count = min(_MOST_ROWS, table.affordable(price, _SHARE_OF_THE_BUDGET * scorer.meter.left))
    if len(templates) < 2 or not (count and train.right):
        return templates[0]
    with table.stage("Choosing the baseline", count * price):
        return templates[int(table.outcomes(templates, count).scores.argmax())]
