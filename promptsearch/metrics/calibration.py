"""How well confidences tell which answers are right."""

from typing import NamedTuple

import numpy as np

from promptsearch.records import Bools, Floats

BINS = 10


class Bin(NamedTuple):
    confidence: float
    accuracy: float
    rows: int


def reliability(confidence: Floats, correct: Bools) -> list[Bin]:
    """Those of ten equal bins that have rows. Each holds its upper edge, and the first holds 0 too."""
    places = np.searchsorted(np.arange(1, BINS) / BINS, confidence)
    members = (places == place for place in np.unique(places))
    return [
        Bin(float(confidence[member].mean()), float(correct[member].mean()), int(member.sum()))
        for member in members
    ]


def ece(confidence: Floats, correct: Bools) -> float:
    bins = reliability(confidence, correct)
    return sum(group.rows * abs(group.accuracy - group.confidence) for group in bins) / len(correct)


def brier(confidence: Floats, correct: Bools) -> float:
    return float(np.mean((confidence - correct) ** 2))


def selective_accuracy(confidence: Floats, correct: Bools, coverage: float) -> float:
    """Of the most confident rows. Those that tie at the edge count by their mean."""
    kept = max(1, round(coverage * len(correct)))
    edge = np.sort(confidence)[-kept]
    above = confidence > edge
    return float((correct[above].sum() + (kept - above.sum()) * correct[confidence == edge].mean()) / kept)


def lowest_threshold(confidence: Floats, correct: Bools, accuracy: float, fewest: int) -> float | None:
    """The least confidence at and above which at least `fewest` rows have this accuracy."""
    for threshold in np.unique(confidence).tolist():
        kept = correct[confidence >= threshold]
        if len(kept) >= fewest and kept.mean() >= accuracy:
            return float(threshold)
    return None


def auroc(higher: Floats, lower: Floats) -> float:
    """The chance that a value of the first kind exceeds one of the second. A tie counts as half."""
    from scipy.stats import mannwhitneyu

    return float(mannwhitneyu(higher, lower, method="asymptotic").statistic / (len(higher) * len(lower)))
