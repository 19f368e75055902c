"""What a result says of a prompt that is to be shipped: its changes, its judge and its tokens."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptsearch.errors import counted
from promptsearch.report.cells import amount, percent, points

if TYPE_CHECKING:
    from promptsearch.runs.record import Agreement, Changes, Cost, Forecast, Price, Record


def judging_lines(record: "Record") -> Iterator[str]:
    """Give the result under its other metrics, and how far a judge can be trusted."""
    for name, other in (record.other_metrics or {}).items():
        beside = f", and the baseline {percent(other.baseline)}" if other.baseline is not None else ""
        gain = f", a gain of {points(other.gain)}" if other.gain else ""
        yield f"By {name} it scores {percent(other.score)}{beside}{gain}."
    if record.recipe.rubric and record.metrics:
        yield _agreement_line(record.judge_agreement)


def change_lines(changes: "Changes") -> Iterator[str]:
    for verb, sentences, shown in (
        ("Removed", changes.removed, changes.demonstrations_removed),
        ("Added", changes.added, changes.demonstrations_added),
    ):
        parts = [f"“{sentence}”" for sentence in sentences] + (
            [counted(shown, "demonstration")] if shown else []
        )
        if parts:
            yield f"{verb}: {' '.join(parts)}"
    for sentence, role in changes.moved.items():
        yield f"Moved to the message of the {role}: “{sentence}”"


def _agreement_line(agreement: "Agreement | None") -> str:
    if agreement is None:
        return "The judge is unchecked. To check it, give some rows a reply and its grade, as pass or fail."
    kappa = "" if agreement.kappa is None else f"; kappa {agreement.kappa:.2f}"
    share = agreement.share
    return (
        f"The judge agrees with {percent(share.value)}% of {counted(agreement.rows, 'grade')} (95% interval "
        f"{percent(share.low)} to {percent(share.high)}{kappa}). It passed {agreement.passed_wrongly:,} that "
        f"were graded fail, and failed {agreement.failed_wrongly:,} that were graded pass."
    )


def price_line(ours: "Price", baseline: "Price | None") -> str:
    def told(price: "Price") -> str:
        return ("about " if price.estimated else "") + token_line(price)

    beside = f"; the baseline takes {told(baseline)}" if baseline and baseline != ours else ""
    return f"A thousand predictions take {told(ours)}{beside}."


def token_line(cost: "Cost | Forecast | Price") -> str:
    if not cost.prompt_tokens:
        return ""
    money = f", which cost {amount(cost.money)} at your prices" if cost.money else ""
    return f"{cost.prompt_tokens:,} tokens read and {cost.completion_tokens or 0:,} written{money}"
