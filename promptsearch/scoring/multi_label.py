"""The score table of a classifier that gives each row a list of labels."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from promptsearch.data.cells import NO_LABEL
from promptsearch.records import Floats
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.table import ScoreTable


def chosen_labels(system: System, scores: Floats, confidence: Confidence) -> tuple[list[int], float]:
    """Give the places of a row's labels, the surest first, and the probability that the whole list is right.

    A system's prior holds its thresholds, so it gives every label whose score is above zero. One that has
    none gives its best label. The last place stands for no label, and is never given.
    """
    if system.prior is None:
        best = int(scores.argmax())
        return [] if best == len(scores) - 1 else [best], confidence.among(scores)
    log_odds = scores[:-1].astype(float) / confidence.temperature
    chosen = [int(place) for place in np.argsort(-log_odds, kind="stable") if log_odds[place] > 0]
    return chosen, float(expit(np.abs(log_odds)).prod())


class MultiLabelTable(ScoreTable):
    """It judges by micro-F1. A true label that is not listed counts as missed."""

    def always_the_commonest(self) -> Answers:
        last = len(self.space.answers) - 1
        counts = Counter(place for right in self.right for place in right if 0 <= place < last)
        commonest = max(counts, key=counts.__getitem__, default=0)
        return Answers(self._listed(row, [commonest]) for row in range(len(self)))

    def _judged(self, row: int, system: System, scores: Floats, *, is_first: bool) -> Judged:
        single = super()._judged(row, system, scores, is_first=False)
        if single.output is None:
            return single
        chosen, confidence = chosen_labels(system, scores, self.confidence)
        return self._listed(row, chosen)._replace(
            confidence=None if single.reply else confidence, truncated=single.truncated, reply=single.reply
        )

    def _with_logprobs(self, answer: Judged, row: int, scores: Floats, lines: Sequence[int]) -> Judged:
        return answer

    def _worth(self, row: int, given: int | None, *, correct: bool) -> tuple[float, float]:
        judged = self._listed(row, [] if given in (None, len(self.space.answers) - 1) else [given or 0])
        return judged.gained, judged.possible

    def _listed(self, row: int, chosen: Sequence[int]) -> Judged:
        true = sum(answer != NO_LABEL for answer in self.examples[row].answers)
        found = len(set(chosen) & set(self._right[row]))
        labels = [self.space.answers[place] for place in chosen]
        is_exact = found == true == len(chosen)
        return Judged(labels, 2.0 * found, float(true + len(chosen)), is_exact, unit=self.units[row])
