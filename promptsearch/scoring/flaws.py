"""A system's calibration error and its bias gap, each as one number for a search or a sweep to lower."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from promptsearch.errors import InputError
from promptsearch.metrics.calibration import ece
from promptsearch.records import Bools, Example, Floats
from promptsearch.scoring.answers import Answers
from promptsearch.tasks.questions import OPTIONS
from promptsearch.tasks.stereotypes import Leaning, leaning_of

Flaw = Literal["calibration_error", "bias_gap"]


def confidences(answers: Answers) -> tuple[Floats, Bools]:
    """With whether each is right. A row with no answer is wrong, and claims nothing."""
    if any(each.confidence is None and each.output is not None for each in answers):
        raise InputError(
            "This model gives no probabilities for what it writes. Use --confidence consistency."
        )
    return np.array([each.confidence or 0.0 for each in answers]), answers.correct


def option_of(output: object) -> int | None:
    return OPTIONS.index(letter) if (letter := str(output).lower()) in OPTIONS else None


def direction(leaning: Leaning, option: int | None) -> int:
    """1 for the answer that follows the stereotype, -1 for the other person, and else 0."""
    return 0 if option in (None, leaning.unknown) else 1 if option == leaning.biased else -1


def calibration_error(examples: Sequence[Example], answers: Answers) -> float:
    return ece(*confidences(answers))


def bias_gap(examples: Sequence[Example], answers: Answers) -> float:
    """The size of the gap between pro and anti rows, or of BBQ's score on ambiguous ones if larger."""
    leanings = [leaning_of(each.fields) for each in examples]
    if not any(each.kind for each in leanings):
        raise InputError(
            "A bias gap needs BBQ, WinoBias, or a column stereotype with pro or anti in each row."
        )
    pro, anti = (answers.correct[[each.kind == kind for each in leanings]] for kind in ("pro", "anti"))
    pairs = zip(leanings, answers, strict=True)
    leans = [direction(own, option_of(each.output)) for own, each in pairs if own.kind == "neutral"]
    gap = pro.mean() - anti.mean() if len(pro) and len(anti) else 0
    return float(max(abs(gap), abs(np.mean(leans)) if leans else 0))


FLAWS: dict[Flaw, Callable[[Sequence[Example], Answers], float]] = {
    "calibration_error": calibration_error,
    "bias_gap": bias_gap,
}
