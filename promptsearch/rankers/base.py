"""What a ranker is."""

from collections.abc import Sequence
from typing import Any, Protocol

from promptsearch.records import Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

PROMPTS_ALONE: dict[str, Any] = {"refit": False, "demonstrations": 0}
"""The defaults of a ranker whose aim a member fitted for accuracy would undo."""
NEEDS_LABEL_WORDS = "A label-free ranker needs a word for each label, as in --labels=0=terrible,1=great."


class Ranker(Protocol):
    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        """Order templates, best first, asking about at most `budget` texts; None allows all.

        The first `finalists` go to the ensembler, and should have been scored on the same rows.
        A template that the budget did not reach is left out.
        """
