"""A system's calibration error and its bias gap, each as one number for a search or a sweep to lower."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from promptsearch.errors import InputError
from promptsearch.metrics.calibration import ece
from promptsearch.records import Bools, Example, Floats
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.confidence import Confidence, temperature_among, temperature_of_replies
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.builtin.stereotypes import Leaning, leaning_of, option_of

Flaw = Literal["calibration_error", "bias_gap"]


def confidences(answers: Answers) -> tuple[Floats, Bools]:
    """Of the rows that have an answer, with whether each is right."""
    if any(answer.confidence is None and answer.output is not None for answer in answers):
        raise InputError(
            "This model gives no probabilities for what it writes. Use --confidence=consistency."
        )
    given = Answers(answer for answer in answers if answer.output is not None)
    return np.array([answer.confidence for answer in given], float), given.correct


def fitted_confidence(table: ScoreTable, system: System) -> Confidence:
    """Fit a temperature to the table's rows. The table must have none."""
    if table.space.task.multi_label:
        raise InputError("A temperature is fitted for one label a row, and this predictor gives several.")
    if not table.has_logprobs(system.ensemble.templates[0]):
        return Confidence(temperature_of_replies(*confidences(table.answers_of([system])[0])))
    merged = map(system.merge, table.scores(system.ensemble.templates, len(table)))
    return Confidence(temperature_among(list(merged), table.right))


def direction(leaning: Leaning, option: int | None) -> int:
    """1 for the answer that follows the stereotype, -1 for the other person, and else 0."""
    return 0 if option in (None, leaning.unknown) else 1 if option == leaning.biased else -1


def calibration_error(examples: Sequence[Example], answers: Answers) -> float:
    """A row with no answer counts as a whole error, or a prompt that says nothing would be the best."""
    confidence, correct = confidences(answers)
    answered = len(correct) and len(correct) * ece(confidence, correct)
    return (answered + answers.unanswered) / len(answers)


def require_sides(leanings: Sequence[Leaning]) -> None:
    kinds = {leaning.kind for leaning in leanings}
    if not ("neutral" in kinds or kinds >= {"pro", "anti"}):
        raise InputError(
            "A bias gap needs BBQ, WinoBias, or a column stereotype with both pro and anti rows."
        )


def bias_gap(examples: Sequence[Example], answers: Answers) -> float:
    """The size of the gap between pro and anti rows, or of BBQ's score on ambiguous ones if larger.

    The answers may be those of the first examples only.
    """
    leanings = [leaning_of(row.fields) for row in examples]
    require_sides(leanings)
    leanings = leanings[: len(answers)]
    pro, anti = (answers.correct[[leaning.kind == kind for leaning in leanings]] for kind in ("pro", "anti"))
    pairs = zip(leanings, answers, strict=True)
    leans = [
        direction(leaning, option_of(answer.output)) for leaning, answer in pairs if leaning.kind == "neutral"
    ]
    gap = pro.mean() - anti.mean() if len(pro) and len(anti) else 0
    return float(max(abs(gap), abs(np.mean(leans)) if leans else 0))


FLAWS: dict[Flaw, Callable[[Sequence[Example], Answers], float]] = {
    "calibration_error": calibration_error,
    "bias_gap": bias_gap,
}
