"""From per-row outcomes to a system's metrics, and to its lead over another."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from promptsearch.data.cells import NO_LABEL, label_key
from promptsearch.errors import ModelError
from promptsearch.metrics.classes import confusion_matrix
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.ranks import macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.metrics.ratios import Ratio, difference_interval
from promptsearch.records import Answer, Ints
from promptsearch.runs.record import Confusion, LabelScores, Metrics
from promptsearch.scoring.answers import Answers
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace

# The matrix grows with the square of the labels, and the predictions hold the same pairs.
_MOST_LABELS_OF_A_MATRIX = 100


def require_a_verdict(answers: Answers) -> None:
    if all(answer.ungraded for answer in answers):
        raise ModelError(
            "None of the judge's verdicts could be read, so there is no score. Name another --judge."
        )


def metrics_of(answers: Answers, rows: GradedRows, space: Space) -> Metrics:
    """Where accuracy is not the task's metric, it is the share of rows that are wholly right."""
    require_a_verdict(answers)
    graded = [answer.correct for answer in answers if not answer.ungraded]
    task, accuracy = space.task, float(np.mean(graded))
    if task.multi_label:
        return _of_several_labels(answers, rows, space)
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
        occurring = np.bincount(true, minlength=len(labels))
        metrics.by_label = _by_label(labels, counts.diagonal(), occurring, counts.sum(axis=0))
        metrics.macro_f1 = fmean(label.f1 for label in metrics.by_label)
        if task.none_label is not None:
            is_out = true == len(space.answers) - 1
            if not is_out.all():
                metrics.in_scope_accuracy = float(answers.correct[~is_out].mean())
            if is_out.any():
                metrics.out_of_scope_recall = float(answers.correct[is_out].mean())
        if len(labels) <= _MOST_LABELS_OF_A_MATRIX:
            metrics.confusion = Confusion(labels=labels, counts=counts.tolist())
    elif all(answer.reply is None for answer in answers):
        ranks = answers.ranks
        metrics.precision_at_5, metrics.precision_at_10 = precision_at(ranks, 5), precision_at(ranks, 10)
        metrics.mrr = mean_reciprocal_rank(ranks)
    return metrics


def _of_several_labels(answers: Answers, rows: GradedRows, space: Space) -> Metrics:
    names = {label_key(label): label for label in space.answers}
    found, occurring, predicted = Counter[str](), Counter[str](), Counter[str]()
    for row, output in zip(rows.examples, answers.outputs, strict=True):
        true = {label_key(label): label for label in row.answers if label != NO_LABEL}
        names |= {key: label for key, label in true.items() if key not in names}
        given = set(map(label_key, output or ()))
        found.update(given & true.keys())
        occurring.update(true.keys())
        predicted.update(given)
    counts = (np.array([counter[key] for key in names]) for counter in (found, occurring, predicted))
    by_label = _by_label(list(names.values()), *counts)
    return Metrics(
        accuracy=float(answers.correct.mean()),
        f1=answers.ratio.value,
        macro_f1=fmean(label.f1 for label in by_label) if by_label else None,
        by_label=by_label,
    )


def _by_label(labels: Sequence[Answer], found: Ints, occurring: Ints, predicted: Ints) -> list[LabelScores]:
    """Give the scores of the labels that occur or are predicted."""
    return [
        LabelScores(
            label=label,
            rows=rows,
            predicted=given,
            precision=right / given if given else None,
            recall=right / rows if rows else None,
            f1=2 * right / (rows + given),
        )
        for label, right, rows, given in zip(
            labels, found.tolist(), occurring.tolist(), predicted.tolist(), strict=True
        )
        if rows or given
    ]


def lead_of(answers: Answers, rival: Answers, among: int = 1) -> Estimate:
    """Give the difference on the same rows, with its paired 95% confidence interval."""
    one: Ratio = answers.ratio
    low, high = difference_interval(one, rival.ratio, among=among)
    return Estimate(value=one.value - rival.ratio.value, low=low, high=high)
