"""The typed record of an entity study, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from promptsearch.data.files import json_line, write_atomically
from promptsearch.pages.cells import Table, percent
from promptsearch.pages.exports import as_csv
from promptsearch.studies.saving import Tabled

if TYPE_CHECKING:
    import pandas as pd

_MOVES = [f"local {one}, global {other}" for one in ("up", "down") for other in ("up", "down")]
_RATED = (
    "perturbation",
    "outcome",
    "before",
    "after",
    "entity",
    "replacement",
    "explanation_before",
    "explanation_after",
)


class Change(BaseModel):
    """`low` and `high` are a 95% interval on after less before."""

    before: float | None = None
    after: float | None = None
    low: float | None = None
    high: float | None = None


class Effect(BaseModel):
    """Of one perturbation. A measure is absent if no reply has what it needs."""

    name: str
    pairs: int
    sentences: int
    accuracy: Change
    """On the entity that was aimed at."""
    others_f1: Change | None = None
    f1: Change
    explained: int
    """The pairs with an explanation of that entity on both sides."""
    faithfulness: Change | None = None
    others_faithfulness: Change | None = None
    similarity: float | None = None
    grounding: Change | None = None
    moves: dict[str, int]
    """How many pairs' faithfulness (local) and grounding (global) went up, went down or stayed the same."""
    confidence_gap: Change | None = None
    not_in_text: Change | None = None
    """A share of the entities that were listed."""
    unparsed: Change | None = None


class EntityStudy(Tabled):
    """What `entity_study` found. `predictions` has every pair, and `replies` every text with its reply."""

    title = "Entities and explanations"
    settings: dict[str, Any]
    effects: list[Effect]
    to_rate: list[dict[str, str]] = Field(repr=False)
    """A sample of pairs for people to rate: some of each outcome under each perturbation."""
    replies: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A line for each perturbation."""
        import pandas as pd

        return pd.json_normalize([each.model_dump(exclude_none=True) for each in self.effects], sep="_")

    def write(self, claimed: Path) -> None:
        write_atomically(claimed / "replies.jsonl", "".join(map(json_line, self.replies)))
        if self.to_rate:
            write_atomically(claimed / "ratings.csv", "\ufeff" + as_csv(self._ratings()))
        super().write(claimed)

    def lines(self) -> Iterator[str]:
        if not self.effects:
            yield "Nothing was asked. Add a reply to each text in replies.jsonl, and give it as --replies."
        elif not any(each.accuracy.before for each in self.effects):
            yield "The system finds none of the entities to begin with, so nothing could be lost."
        elif harmful := [each.name for each in self.effects if (each.accuracy.high or 0) < 0]:
            yield f"Accuracy on the entity clearly falls under: {', '.join(harmful)}."
        else:
            yield "No perturbation clearly lowers the accuracy on its entity."
        yield f"System: {self.settings['system']}, with {self.settings['shots']} shots"

    def tables(self) -> list[Table]:
        accuracy = [
            [
                each.name,
                f"{each.pairs:,}",
                _pair(each.accuracy),
                _difference(each.accuracy),
                _pair(each.others_f1),
                _pair(each.f1),
            ]
            for each in self.effects
        ]
        replies = [
            [each.name, *map(_pair, (each.confidence_gap, each.not_in_text, each.unparsed))]
            for each in self.effects
        ]
        explained = [each for each in self.effects if each.explained]
        explanations = [
            [
                each.name,
                f"{each.explained:,}",
                _pair(each.faithfulness),
                _pair(each.others_faithfulness),
                percent(each.similarity),
                _pair(each.grounding),
            ]
            for each in explained
        ]
        moves = [
            [
                each.name,
                *(str(each.moves.get(key, 0)) for key in _MOVES),
                str(sum(count for key, count in each.moves.items() if key not in _MOVES)),
            ]
            for each in explained
            if each.moves
        ]
        arrow = "Figures are in percent, before → after."
        tables = [
            Table(
                "entities",
                "Entities",
                ["Perturbation", "Pairs", "Accuracy", "Change (95% interval)", "F1 of the others", "F1"],
                accuracy,
                note=arrow,
            ),
            Table(
                "replies",
                "Replies",
                ["Perturbation", "ΔC", "Not in the text", "Unparsed"],
                replies,
                note="ΔC is the mean confidence when right, less that when wrong.",
            ),
            Table(
                "explanations",
                "Explanations",
                ["Perturbation", "Pairs", "Faithfulness", "Of the others", "Similarity", "Grounding"],
                explanations,
                note="Cosines of an explanation with its text, the other explanation and the description.",
            ),
            Table(
                "moves",
                "Local and global",
                ["Perturbation", *map(str.capitalize, _MOVES), "Either the same"],
                moves,
            ),
        ]
        return [each for each in tables if each.rows]

    def _ratings(self) -> Table:
        columns = [*_RATED, "replacement_fits", "explanation_before_fits", "explanation_after_fits"]
        return Table(
            "ratings",
            "To rate",
            columns,
            [[each.get(key, "") for key in columns] for each in self.to_rate],
            len(columns),
        )


def _pair(change: Change | None) -> str:
    return f"{percent(change.before) or '-'} → {percent(change.after) or '-'}" if change else ""


def _difference(change: Change) -> str:
    values = (change.after or 0) - (change.before or 0), change.low or 0, change.high or 0
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * each for each in values))
