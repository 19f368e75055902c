"""One system's answers to the rows of a table."""

from collections.abc import Sequence

import numpy as np

from promptsearch.metrics.classes import confusion_matrix, macro_f1
from promptsearch.metrics.ranks import NO_RANK, best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.metrics.ratios import Ratio, difference_interval
from promptsearch.records import Bools, Floats
from promptsearch.runs.record import Confusion, Gain, Metrics
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


class Tally:
    """One system's rank of the right answer, and its own answer, row by row."""

    def __init__(self, table: ScoreTable, templates: Sequence[Template]) -> None:
        self._table, self._templates = table, templates
        self.ranks: list[int] = []
        self._predicted: list[int] = []

    def add(self, scores: Floats) -> None:
        row = len(self.ranks)
        undecided = self._table.is_undecided(row, self._templates, scores)
        self.ranks.append(NO_RANK if undecided else best_rank(scores, self._table.right[row]))
        self._predicted.append(int(scores.argmax()))

    @property
    def correct(self) -> Bools:
        correct: Bools = np.array(self.ranks) == 1
        return correct

    def metrics(self) -> Metrics:
        ranks, own = np.array(self.ranks), [right[0] for right in self._table.right]
        metrics = Metrics(accuracy=precision_at(ranks, 1), macro_accuracy=macro_accuracy(ranks == 1, own))
        if self._table.classifies:
            # Of several right labels, the one that was predicted counts as the true one.
            true, labels = np.where(ranks == 1, self._predicted, own), list(self._table.space.answers)
            answered = ranks != NO_RANK
            counts = confusion_matrix(true[answered], np.array(self._predicted)[answered], len(labels))
            metrics.macro_f1 = macro_f1(counts, np.bincount(true[~answered], minlength=len(labels)))
            metrics.confusion = Confusion(labels=labels, counts=counts.tolist())
        else:
            metrics.precision_at_5, metrics.precision_at_10 = precision_at(ranks, 5), precision_at(ranks, 10)
            metrics.mrr = mean_reciprocal_rank(ranks)
        return metrics


def gain_of(correct: Bools, baseline: Bools) -> Gain:
    low, high = difference_interval(Ratio.of_rows(correct), Ratio.of_rows(baseline))
    return Gain(value=float(correct.mean() - baseline.mean()), low=low, high=high)
