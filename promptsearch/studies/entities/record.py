"""The typed record of an entity study, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.data.files import json_line, write_atomically
from promptsearch.metrics.intervals import Estimate
from promptsearch.report.cells import Table, percent, points
from promptsearch.report.exports import as_form
from promptsearch.studies.record import Study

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
    "replacement_fits",
    "explanation_before_fits",
    "explanation_after_fits",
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


class EntityStudy(Study):
    """What `entity_study` found. `predictions` has every pair, and `replies` every text with its reply."""

    title = "Entities and explanations"
    method = (
        "One entity or word of each sentence was changed, and the predictions and explanations were "
        "compared before and after."
    )

    kind: Literal["entities"] = "entities"
    settings: dict[str, Any]
    effects: list[Effect]
    to_rate: list[dict[str, str]] = Field(repr=False)
    """A sample of pairs for people to rate: some of each outcome under each perturbation."""
    replies: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)

    def _main_rows(self) -> list[Effect]:
        return self.effects

    def write(self, claimed: Path) -> None:
        # A loaded study has no replies, and its copied files may have been filled in.
        if self.replies or not (claimed / "replies.jsonl").exists():
            write_atomically(claimed / "replies.jsonl", "".join(map(json_line, self.replies)))
        if self.to_rate and (self.replies or not (claimed / "ratings.csv").exists()):
            ratings = [{key: row.get(key, "") for key in _RATED} for row in self.to_rate]
            write_atomically(claimed / "ratings.csv", as_form(ratings))
        super().write(claimed)

    def _finding(self) -> str:
        if not self.effects:
            return "Nothing was asked. Add a reply to each text in replies.jsonl, and give it as --replies."
        if not any(effect.accuracy.before for effect in self.effects):
            return "The system finds none of the entities to begin with, so nothing could be lost."
        if harmful := [effect.name for effect in self.effects if (effect.accuracy.high or 0) < 0]:
            return f"Accuracy on the entity clearly falls under: {', '.join(harmful)}."
        return "No perturbation clearly lowers the accuracy on its entity."

    def lines(self) -> Iterator[str]:
        yield f"System: {self.settings['system']}, with {self.settings['shots']} shots"

    def tables(self) -> list[Table]:
        accuracy = [
            [
                effect.name,
                f"{effect.pairs:,}",
                _pair(effect.accuracy),
                _difference(effect.accuracy),
                _pair(effect.others_f1),
                _pair(effect.f1),
            ]
            for effect in self.effects
        ]
        replies = [
            [effect.name, *map(_pair, (effect.confidence_gap, effect.not_in_text, effect.unparsed))]
            for effect in self.effects
        ]
        explained = [effect for effect in self.effects if effect.explained]
        explanations = [
            [
                effect.name,
                f"{effect.explained:,}",
                _pair(effect.faithfulness),
                _pair(effect.others_faithfulness),
                percent(effect.similarity),
                _pair(effect.grounding),
            ]
            for effect in explained
        ]
        moves = [
            [
                effect.name,
                *(str(effect.moves.get(key, 0)) for key in _MOVES),
                str(sum(count for key, count in effect.moves.items() if key not in _MOVES)),
            ]
            for effect in explained
            if effect.moves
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
        return [table for table in tables if table.rows]


def _pair(change: Change | None) -> str:
    return f"{percent(change.before) or '-'} → {percent(change.after) or '-'}" if change else ""


def _difference(change: Change) -> str:
    value = (change.after or 0) - (change.before or 0)
    return points(Estimate(value=value, low=change.low or 0, high=change.high or 0))
