"""Ranking without labels, by what templates tell of the inputs (Sorensen et al. 2022; Yang et al. 2023)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import entr, softmax

from promptsearch.rankers.probes import labels_of
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


@dataclass(frozen=True)
class Information:
    """Use it without labels, where few inputs hold a label word.

    A template scores by the mutual information between input and prediction, after batch calibration, and by
    its agreement with the other templates. Each counts for half.
    """

    label_free: ClassVar[bool] = True

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        labels_of(table)
        rows = table.on(table.examples)

        def judge(entrants: Sequence[Template], count: int) -> list[tuple[float, ...]]:
            scores = centred(np.stack(list(rows.scores(entrants, count))))
            told = information(scores)
            merits = (told / (told.max() + 1e-9) + agreement(scores, told)) / 2
            # Rounding keeps the noise of batching from deciding between equal templates.
            return [(merit,) for merit in merits.round(4).tolist()]

        return race(rows, templates, judge, budget, finalists)


def centred(scores: Floats) -> Floats:
    """From scores by row, template and label, take out a template's bias and what a row's labels share."""
    calibrated = scores.astype(float) - scores.mean(axis=0)
    plain: Floats = calibrated - calibrated.mean(axis=2, keepdims=True)
    return plain


def information(scores: Floats) -> Floats:
    """Give each template's H(mean p) - mean H(p), in nats."""
    probabilities = softmax(scores, axis=2)
    told: Floats = entr(probabilities.mean(axis=0)).sum(axis=1) - entr(probabilities).sum(axis=2).mean(axis=0)
    return told


def agreement(scores: Floats, trust: Floats) -> Floats:
    """Give each template's covariance with the trust-weighted mean of all, as a share of the largest.

    Under correlation, a clique of timid templates with one wording would agree best.
    """
    covariances = np.einsum("rtl,rl->t", scores, np.einsum("rtl,t->rl", scores, trust))
    shares: Floats = covariances / (np.abs(covariances).max() + 1e-9)
    return shares
