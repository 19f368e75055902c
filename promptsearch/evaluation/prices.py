"""What a thousand predictions take, in tokens and in money."""

from promptsearch.backends.base import is_served
from promptsearch.calls import spending
from promptsearch.runs.record import Price
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.table import ScoreTable
from promptsearch.scoring.tokens import tokens_per_row
from promptsearch.spending import Tokens


def price_of(table: ScoreTable, ensemble: Ensemble) -> Price | None:
    """Give it for members that the table has read. A local model that only scores sentences has none."""
    is_chat = all(member.is_chat for member in ensemble.templates)
    if not (is_chat or table.space.task.writes or is_served(table.backend)):
        return None
    per_row, is_estimated = tokens_per_row(table, ensemble)
    tokens = Tokens(1000 * per_row.read, 1000 * per_row.written)
    return Price(
        prompt_tokens=round(tokens.read),
        completion_tokens=round(tokens.written),
        money=(spending().price_of(tokens) or None) if is_served(table.backend) else None,
        estimated=is_estimated or None,
    )
