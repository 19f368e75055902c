"""Original rows against changed ones: each side's score, and the share of it that the change costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from promptsearch.errors import InputError
from promptsearch.metrics.degradation import rate_of, resampled_rate
from promptsearch.metrics.ratios import Ratio
from promptsearch.records import Ints
from promptsearch.runs.estimates import Axes, Measured, difference, measured
from promptsearch.scoring.answers import Answers
from promptsearch.studies.measures import ACCURACY, Measure

CLEAN, PERTURBED, ROD = "Clean", "Perturbed", "RoD"


class Damage(BaseModel):
    """Both scores are on the same `rows`, and are absent if there are none."""

    rows: int
    clean: float | None = None
    score: float | None = None
    rod: float | None = None
    """1 - score / clean, if the clean score is above zero."""
    low: float | None = None
    high: float | None = None

    def lines(self, axes: Axes, left_out: int | None = None) -> list[Measured]:
        values = {CLEAN: self.clean, PERTURBED: self.score, ROD: difference(self.rod, self.low, self.high)}
        return measured(axes, values, rows=self.rows, left_out=left_out)


@dataclass(frozen=True)
class Side:
    """The answers to some rows: those of one system, or of several prompts whose mean counts."""

    answers: Sequence[Answers]
    measure: Measure = ACCURACY
    truths: Sequence[Any] = ()
    """The rows' true answers, for a metric of the user's."""

    def part(self, places: Sequence[int] | Ints) -> "Side":
        truths = [self.truths[place] for place in places] if self.truths else ()
        return replace(self, answers=[own.part(places) for own in self.answers], truths=truths)

    @property
    def scores(self) -> list[float]:
        if self.measure.own:
            return [self.measure.together(list(self.truths), own.outputs) for own in self.answers]
        return [own.ratio.value for own in self.answers]

    @property
    def score(self) -> float:
        if not math.isfinite(value := fmean(self.scores)):
            raise InputError(f"The metric {self.measure.name} gave {value}, which is no score.")
        return value

    @property
    def spread(self) -> float:
        return stdev(self.scores) if len(self.answers) > 1 else 0

    @property
    def ratio(self) -> Ratio:
        ratios = [own.ratio for own in self.answers]
        return Ratio.mean(ratios) if len(ratios) > 1 else ratios[0]

    def mean_on(self, places: Ints) -> float:
        """Give the score of a resample, which may be NaN."""
        return fmean(self.part(places).scores)


def damage(before: Side, after: Side, seed: int = 0, *, paired: bool = True) -> Damage:
    """Compare two sides, which are `paired` if they are the same rows."""
    if not (rows := len(after.answers[0])):
        return Damage(rows=0)
    found = Damage(rows=rows, clean=before.score, score=after.score)
    if before.measure.own:
        units = [side.answers[0].units for side in ([before] if paired else [before, after])]
        rate = resampled_rate(before.mean_on, after.mean_on, units, seed)
    else:
        rate = rate_of(before.ratio, after.ratio, paired=paired, best=before.measure.best)
    return found.model_copy(update={"rod": rate.value, "low": rate.low, "high": rate.high}) if rate else found
