"""Templates with demonstrations written into them, so that their choice and order can be raced."""

import random
from collections import Counter
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from pydantic import Field

from promptsearch.data.sampling import in_turns
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, counted, warn
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate, Example
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template, is_literal
from promptsearch.usage import used

_Count = Annotated[int, Field(ge=1, le=64)]
_ROWS_PER_SHOT = 3


@dataclass(frozen=True)
class Demonstrations(Settings):
    """The first template so far, after `k` labelled rows: `sets` draws of them, each in some `orders`.

    The draws take the answers in turn, from training rows that are kept out of the ranking.
    """

    k: _Count = 4
    _: KW_ONLY
    sets: _Count = 6
    orders: _Count = 3

    @property
    def spare_rows(self) -> int:
        return self.k * _ROWS_PER_SHOT

    def generate(self, state: SearchState) -> list[Candidate]:
        _, table = state.searching("demonstrations", with_labels=True)
        used("seed")
        parent, draw = next(iter(state.pool)), random.Random(state.seed)
        shown = [pair for row in state.spare if (pair := _written(parent, row, table))]
        counts = Counter(rows_with_placeholders=len(state.spare) - len(shown), too_long=0)
        if len(shown) < self.k:
            raise InputError(
                f"{self.k} demonstrations need as many labelled rows to spare, but the training rows leave "
                f"{len(shown)}. Give more rows, or lower k."
            )
        families = []
        for _ in range(self.sets):
            by_answer: dict[str, list[str]] = {}
            for text, answer in draw.sample(shown, len(shown)):
                by_answer.setdefault(answer, []).append(text)
            chosen = in_turns(list(by_answer.values()))[: self.k]
            texts = ["\n\n".join([*draw.sample(chosen, self.k), parent.text]) for _ in range(self.orders)]
            families.append([text for text in texts if _fits(Template(text), table)])
            counts["too_long"] += len(texts) - len(families[-1])
        state.counts.update(counts)
        if counts["too_long"]:
            warn(f"Dropped {counted(counts['too_long'], 'candidate')} whose demonstrations are too long.")
        return [
            replace(state.derive(parent, text, "demonstrations"), shows_rows=True)
            for text in in_turns(families)
        ]


def _written(template: Template, row: Example, table: ScoreTable) -> tuple[str, str] | None:
    """The row in the template, and its answer; None if some of that would be taken for a slot."""
    cloze, answer = template.fill(row.input, row.columns), table.space.written(row.answers[0]) or ""
    text = cloze.before + answer + cloze.after
    return (text, answer) if answer and is_literal(text) else None


def _fits(template: Template, table: ScoreTable) -> bool:
    try:
        table.price(template)
    except InputError:
        return False
    return True
