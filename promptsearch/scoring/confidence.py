"""Temperature scaling (Guo et al. 2017), and when to give no answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from scipy.special import softmax

from promptsearch.errors import warn
from promptsearch.records import Bools, Floats

FEWEST_ROWS_FOR_A_TEMPERATURE = 20
_WIDEST, _EXTREME = math.log(50), 40
_NEVER_SURE = 1e-9


@dataclass(frozen=True)
class Confidence:
    """Above 1, the temperature makes answers less sure. It never changes which is given."""

    temperature: float = 1.0
    threshold: float | None = None
    """Below it, the predictor abstains."""

    def checked(self) -> Self:
        if not 1 / _EXTREME < self.temperature < _EXTREME:
            warn("The temperature is extreme: the training rows are too easy, or confidences mean nothing.")
        return self

    def among(self, scores: Floats) -> float:
        """Of the best answer, from the log scores of all."""
        return float(softmax(scores.astype(float) / self.temperature).max())

    def of_reply(self, confidence: float | None) -> float | None:
        """A written answer has no rivals, so its log-probability is scaled."""
        return None if confidence is None else float(confidence**self.temperature)

    def abstains(self, confidence: float | None) -> bool:
        return self.threshold is not None and confidence is not None and confidence < self.threshold


def temperature_among(scores: list[Floats], right: list[tuple[int, ...]]) -> float:
    shifted = [row - row.max() for row in scores]
    truths = [row[list(places)].astype(float) for row, places in zip(shifted, right, strict=True)]

    def loss(temperature: float) -> float:
        # The loss is so flat near its least that float32's rounding would move that.
        of_all = sum(math.log(np.exp(row.astype(float) / temperature).sum()) for row in shifted)
        return of_all - sum(float(np.logaddexp.reduce(row / temperature)) for row in truths)

    return _least(loss)


def temperature_of_replies(confidence: Floats, correct: Bools) -> float:
    def loss(temperature: float) -> float:
        scaled = confidence**temperature
        return float(-np.log(np.where(correct, scaled, 1 - scaled).clip(_NEVER_SURE)).sum())

    return _least(loss)


def _least(loss: Callable[[float], float]) -> float:
    found = scipy.optimize.minimize_scalar(
        lambda log: loss(math.exp(log)), bounds=(-_WIDEST, _WIDEST), method="bounded"
    )
    # With every row right, the loss is flat long before the bound.
    is_flat = found.fun < _NEVER_SURE and loss(math.exp(-_WIDEST)) < _NEVER_SURE
    return round(math.exp(-_WIDEST if is_flat else found.x), 4)
