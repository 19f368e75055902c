"""From per-row outcomes to a system's metrics, and to its lead over another."""

import numpy as np

from promptsearch.metrics.classes import confusion_matrix, macro_f1
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.ranks import macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.metrics.ratios import Ratio, difference_interval
from promptsearch.runs.record import Confusion, Metrics
from promptsearch.scoring.answers import Answers
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace


def metrics_of(answers: Answers, rows: GradedRows, space: Space) -> Metrics:
    """Where accuracy is not the task's metric, it is the share of rows that are wholly right."""
    task, accuracy = space.task, float(answers.correct.mean())
    if not task.judged_by_rank:
        exact = {"exact_match": accuracy} if task.writes and not task.marker else {}
        return Metrics.model_validate({"accuracy": accuracy, **exact, task.scored_by: answers.ratio.value})
    true_answers = np.array([right[0] for right in rows.right])
    metrics = Metrics(
        accuracy=accuracy, macro_accuracy=macro_accuracy(answers.correct, true_answers.tolist())
    )
    if isinstance(space, LabelSpace):
        unlisted = {
            right[0]: row.answers[0]
            for row, right in zip(rows.examples, rows.right, strict=True)
            if right[0] < 0
        }
        labels = [*space.answers, *(unlisted[place] for place in sorted(unlisted))]
        answered = np.array([output is not None for output in answers.outputs])
        predicted = np.array([0 if output is None else labels.index(output) for output in answers.outputs])
        # Of several right labels, the one that was predicted counts as the true one.
        true = np.where(answers.correct, predicted, true_answers % len(labels))
        counts = confusion_matrix(true[answered], predicted[answered], len(labels))
        metrics.macro_f1 = macro_f1(counts, np.bincount(true[~answered], minlength=len(labels)))
        metrics.confusion = Confusion(labels=labels, counts=counts.tolist())
    elif all(answer.reply is None for answer in answers):
        ranks = answers.ranks
        metrics.precision_at_5, metrics.precision_at_10 = precision_at(ranks, 5), precision_at(ranks, 10)
        metrics.mrr = mean_reciprocal_rank(ranks)
    return metrics


def lead_of(answers: Answers, rival: Answers, among: int = 1) -> Estimate:
    """Give the difference on the same rows, with its paired 95% confidence interval."""
    one: Ratio = answers.ratio
    low, high = difference_interval(one, rival.ratio, among=among)
    return Estimate(value=one.value - rival.ratio.value, low=low, high=high)
