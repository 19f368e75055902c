"""The tokens that a prompt takes: as a server counted them, by the model's tokenizer, or else estimated."""

import math
from typing import NamedTuple

from promptsearch.backends.base import Backend, is_served
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.cloze import Cloze
from promptsearch.records import Example
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import as_member
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.spending import Tokens
from promptsearch.template import INPUT, Template, columns_of

CHARACTERS_PER_TOKEN = 4
# Enough for a mean, where each row must be tokenised again.
_MOST_ROWS_COUNTED = 500


class Counted(NamedTuple):
    tokens: Tokens
    is_estimated: bool


def tokens_per_row(table: ScoreTable, ensemble: Ensemble) -> Counted:
    """Give the mean over the first rows, which the table has read under these members."""
    places = range(len(table))[:_MOST_ROWS_COUNTED]
    cells = [
        _of_a_cell(table, member, row)
        for member, weight in ensemble.weights.items()
        if weight and not as_member(member).is_head
        for row in places
    ]
    read = sum(cell.tokens.read for cell in cells) / len(places)
    written = sum(cell.tokens.written for cell in cells) / len(places)
    return Counted(Tokens(read, written), any(cell.is_estimated for cell in cells))


def prompt_length(scorer: Scorer, table: ScoreTable, template: Template) -> int:
    """Give a prompt's tokens with each variable's name in place of a row. A server is asked, once."""
    row = Example(INPUT, columns={name: name for name in columns_of([template])})
    [cloze] = scorer.clozes([template], [row], table.space.written)
    usage = None
    if is_served(scorer.backend):
        usage = scorer.backend.generate([cloze], Decoding(1), scorer.helpers.side_meter)[0].usage
    return int(usage.read if usage else _counted(scorer.backend, cloze, None).tokens.read)


def _of_a_cell(table: ScoreTable, template: Template, row: int) -> Counted:
    usage, reply = table.exchange(template, row)
    if usage:
        return Counted(usage, is_estimated=False)
    return _counted(table.backend, table.request(template, table.examples[row])[0], reply)


def _counted(backend: Backend, cloze: Cloze, reply: Completion | None) -> Counted:
    read = backend.count_tokens(cloze) if isinstance(backend, Backend) else None
    written = 0 if reply is None else _estimated(reply.thought)
    if reply is not None:
        written += _estimated(reply.text) if reply.tokens is None else len(reply.tokens)
    if read is None:
        return Counted(Tokens(_estimated(cloze.before), written), is_estimated=True)
    return Counted(Tokens(read, written), is_estimated=False)


def _estimated(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)
