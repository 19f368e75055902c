"""The typed record of an entity study, which is also the layout of its `result.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.data.files import json_line, write_atomically
from promptsearch.report.cells import Table
from promptsearch.report.charts import Chart
from promptsearch.report.estimates import estimates_as_bars, estimates_table
from promptsearch.report.exports import as_form
from promptsearch.runs.estimates import Measured, difference, measured, of_measures
from promptsearch.studies.record import Study

_MOVES = [f"local {one}, global {other}" for one in ("up", "down") for other in ("up", "down")]
# Each table's measures, with the fields that hold them.
_ACCURACY = {"Accuracy": "accuracy", "F1 of the others": "others_f1", "F1": "f1"}
_REPLIES = {"ΔC": "confidence_gap", "Not in the text": "not_in_text", "Unparsed": "unparsed"}
_EXPLAINED = {
    "Faithfulness": "faithfulness",
    "Of the others": "others_faithfulness",
    "Grounding": "grounding",
}
_CHANGE, _SIMILARITY = "Change in accuracy", "Similarity"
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

    def _estimates(self) -> Iterator[Measured]:
        for effect in self.effects:
            for side in ("before", "after"):
                changes = {name: getattr(effect, key) for name, key in (_ACCURACY | _REPLIES).items()}
                values = {name: getattr(change, side, None) for name, change in changes.items()}
                explained = {
                    name: getattr(getattr(effect, key), side, None) for name, key in _EXPLAINED.items()
                }
                if side == "after":
                    change = effect.accuracy
                    values[_CHANGE] = difference(
                        (change.after or 0) - (change.before or 0), change.low, change.high
                    )
                    explained[_SIMILARITY] = effect.similarity
                axes = {"perturbation": effect.name, "side": side}
                yield from measured(axes, values, rows=effect.pairs)
                yield from measured(axes, explained, rows=effect.explained)

    def tables(self) -> list[Table]:
        def table(title: str, note: str, *measures: str) -> Table:
            lines = of_measures(self.estimates, *measures)
            return estimates_table(title.lower(), title, lines, note, headings={"rows": "Pairs"})

        moves = [
            [
                effect.name,
                *(str(effect.moves.get(key, 0)) for key in _MOVES),
                str(sum(count for key, count in effect.moves.items() if key not in _MOVES)),
            ]
            for effect in self.effects
            if effect.moves
        ]
        cosines = "Cosines of an explanation with its text, the description and the other explanation."
        columns = ["Perturbation", *map(str.capitalize, _MOVES), "Either the same"]
        return [
            table("Entities", "Figures are in percent, with 95% intervals.", *_ACCURACY, _CHANGE),
            table("Replies", "ΔC is the mean confidence when right, less that when wrong.", *_REPLIES),
            table("Explanations", cosines, *_EXPLAINED, _SIMILARITY),
            Table("moves", "Local and global", columns, moves),
        ]

    def charts(self) -> list[Chart]:
        label = "Change in accuracy (points), with its 95% interval"
        return estimates_as_bars("Changes", label, of_measures(self.estimates, _CHANGE))
