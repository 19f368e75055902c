"""Temperature scaling (Guo et al. 2017), and when to give no answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp, softmax

from promptsearch.records import Bools, Floats

_WIDEST = math.log(50)
_NEVER_SURE = 1e-9


@dataclass(frozen=True)
class Confidence:
    """Above 1, the temperature makes answers less sure. It never changes which is given."""

    temperature: float = 1.0
    threshold: float | None = None
    """Below it, the predictor abstains."""

    def among(self, scores: Floats) -> float:
        """Of the best answer, from the log scores of all."""
        return float(softmax(scores.astype(float) / self.temperature).max())

    def of_reply(self, confidence: float | None) -> float | None:
        """A written answer has no rivals, so its log-probability is scaled."""
        return None if confidence is None else float(confidence**self.temperature)

    def abstains(self, confidence: float | None) -> bool:
        return self.threshold is not None and confidence is not None and confidence < self.threshold


def temperature_among(scores: list[Floats], right: list[tuple[int, ...]]) -> float:
    def loss(temperature: float) -> float:
        scaled = (log_softmax(score.astype(float) / temperature) for score in scores)
        return -sum(
            float(logsumexp(scores[list(truths)])) for scores, truths in zip(scaled, right, strict=True)
        )

    return _least(loss)


def temperature_of_replies(confidence: Floats, correct: Bools) -> float:
    def loss(temperature: float) -> float:
        scaled = confidence**temperature
        return float(-np.log(np.where(correct, scaled, 1 - scaled).clip(_NEVER_SURE)).sum())

    return _least(loss)


def _least(loss: Callable[[float], float]) -> float:
    found = minimize_scalar(lambda log: loss(math.exp(log)), bounds=(-_WIDEST, _WIDEST), method="bounded")
    return round(math.exp(found.x), 4)
