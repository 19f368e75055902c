"""A trial's objectives: on its validation rows, and on bootstrap samples of them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from promptsearch.errors import PromptsearchError, some
from promptsearch.evaluation.metrics import metrics_of
from promptsearch.evaluation.row_counts import prediction_record
from promptsearch.metrics.ratios import Ratio
from promptsearch.metrics.units import Bootstrap
from promptsearch.prediction.predictor import Predictor
from promptsearch.rankers.robust import Robust
from promptsearch.records import Floats, Ints
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.flaws import FLAWS
from promptsearch.tasks.builtin.stereotypes import leaning_of
from promptsearch.tasks.grading import GradedRows

_RESAMPLES = 200
OwnObjective = Callable[[list[dict[str, Any]]], float]
"""From a trial's predictions on the validation rows to a number, of which more is better."""


@dataclass(frozen=True)
class Judgement:
    rows: GradedRows
    answers: Answers
    versions: list[Ratio]
    """Of the clean rows, and then of each perturbation."""
    predictor: Predictor
    robust: Robust | None
    functions: Mapping[str, OwnObjective]

    def figure(self, name: str) -> float:
        """An objective that gives no number would do so in every trial, so it ends the sweep."""
        value = self._on(name, np.arange(len(self.answers)))
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
        remedy = (
            "Let it return a number." if name in self.functions else "This task lacks it, so choose another."
        )
        raise PromptsearchError(f"The objective {name} is {some([value])} on the validation rows. {remedy}")

    def resampled(self, name: str) -> list[float]:
        """All trials draw the same rows, so that any two are paired. A bias gap's sides keep their sizes."""
        sides = np.array(
            [str(name == "bias_gap" and leaning_of(row.fields).kind) for row in self.rows.examples]
        )
        random, draws, whole = np.random.default_rng(0), [], self.figure(name)
        for group in (np.flatnonzero(sides == side) for side in np.unique(sides)):
            sample = Bootstrap(self.answers.part(group).units)
            draws.append([group[sample.draw(random)] for _ in range(_RESAMPLES)])
        values = np.array([self._on(name, np.hstack(places)) for places in zip(*draws, strict=True)], float)
        # A sample may lack the rows that an objective is about.
        return [float(f"{value:.6g}") for value in np.where(np.isfinite(values), values, whole)]

    def _on(self, name: str, places: Ints) -> Any:
        if name in self.functions:
            return self.functions[name]([dict(self._predictions[place]) for place in places])
        if flaw := next((flaw for aim, flaw in FLAWS.items() if aim == name), None):
            return flaw([self.rows.examples[place] for place in places], self.answers.part(places))
        if name == "macro_accuracy":
            return self._macro_scores[places].mean()
        if name == "prompts":
            return len(self.predictor.prompts)
        scores = [Ratio(version.gained[places], version.possible[places]).value for version in self.versions]
        if self.robust and name == "robust_accuracy":
            return self.robust.summary(np.array(scores))
        if name in ("accuracy", "probe_accuracy"):
            return scores[0]
        return getattr(
            metrics_of(self.answers.part(places), self.rows.part(places), self.predictor.space), name
        )

    @cached_property
    def _macro_scores(self) -> Floats:
        return macro_shares(self.rows) * self.answers.correct

    @cached_property
    def _predictions(self) -> list[dict[str, Any]]:
        pairs = zip(self.rows.examples, self.answers, strict=True)
        return [prediction_record(row, answer, self.predictor.space.task) for row, answer in pairs]


def macro_shares(rows: GradedRows) -> Floats:
    """Under these, the mean over rows is the mean over answers."""
    counts = Counter(right[0] for right in rows.right)
    return np.array([len(rows.right) / len(counts) / counts[right[0]] for right in rows.right])
