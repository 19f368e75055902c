"""The test rows under a task's further metrics, and a judge beside the grades that people gave."""

from collections.abc import Sequence
from dataclasses import replace

from promptsearch.data.cells import cell_text
from promptsearch.data.conversations import MESSAGES
from promptsearch.errors import counted, some, warn
from promptsearch.evaluation.metrics import lead_of, require_a_verdict
from promptsearch.evaluation.outcomes import Outcomes
from promptsearch.metrics.intervals import Estimate, wilson_interval
from promptsearch.prediction.losses import warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Example
from promptsearch.runs.record import Agreement, OtherMetric
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import ReplyTable
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.judge import grade_in
from promptsearch.tasks.layout import field_named

_GRADE_COLUMNS, _REPLY_COLUMNS = ("human_grade", "grade"), ("graded_reply", "reply", "response", "output")


def other_metrics(predictor: Predictor, outcomes: Outcomes) -> dict[str, OtherMetric] | None:
    """Judge the same replies by each of them."""
    task, found = predictor.space.task, {}
    for metric in task.other_metrics or ():
        other = replace(task, metric=metric, other_metrics=None)
        assert isinstance(outcomes.table, ReplyTable) and isinstance(outcomes.baseline_table, ReplyTable)  # noqa: PT018
        result = outcomes.table.judged_as(other, predictor.ensemble)
        warn_of_losses("test row", ungraded=result.count_of("ungraded"))
        require_a_verdict(result)
        found[str(metric)] = figures = OtherMetric(score=result.ratio.value)
        if predictor.seed_template:
            baseline = outcomes.baseline_table.judged_as(other, Ensemble({predictor.seed_template: 1.0}))
            figures.baseline = baseline.ratio.value
            if predictor.ensemble.templates != [predictor.seed_template]:
                figures.gain = lead_of(result, baseline)
    return found or None


def judge_agreement(
    predictor: Predictor, scorer: Scorer, outcomes: Outcomes, train: GradedRows | None
) -> Agreement | None:
    """A row's grade is of the reply that the row holds, or on a test row without one of the baseline's."""
    judge = predictor.space.task.model_judge
    if judge is None:
        return None
    replies = [answer.reply for answer in outcomes.baseline or outcomes.result]
    rows = [
        *zip(outcomes.table.examples, replies, strict=True),
        *((row, None) for row in (train.examples if train else ())),
    ]
    graded = _graded(rows)
    verdicts = scorer.helpers.verdicts(judge, [(reply, row) for reply, row, _ in graded])
    pairs = [
        (grade, bool(verdict.score))
        for (_, _, grade), verdict in zip(graded, verdicts, strict=True)
        if verdict
    ]
    warn_of_losses("graded row", ungraded=len(graded) - len(pairs))
    if not pairs:
        return None
    share = sum(grade == verdict for grade, verdict in pairs) / len(pairs)
    low, high = wilson_interval(share, len(pairs))
    return Agreement(
        rows=len(pairs),
        share=Estimate(value=share, low=low, high=high),
        kappa=_kappa(pairs),
        passed_wrongly=pairs.count((False, True)),
        failed_wrongly=pairs.count((True, False)),
    )


def _graded(rows: Sequence[tuple[Example, str | None]]) -> list[tuple[str, Example, bool]]:
    graded, unread = [], []
    for row, written in rows:
        where = f"Row {row.row}"
        if not (given := cell_text(field_named(row.fields, *_GRADE_COLUMNS), where)):
            continue
        reply = cell_text(field_named(row.fields, *_REPLY_COLUMNS), where) or written
        if MESSAGES.find(row.fields) and any(row.answers):  # A conversation's grade is of its last reply.
            reply, row = row.answers[0], replace(row, answers=())
        if (grade := grade_in(given)) is None:
            unread.append(given)
        elif reply:
            graded.append((reply, row, grade))
    if unread:  # On a scale from 1 to 5, a 1 is no pass.
        warn(
            f"The judge is not compared with the grades, since {counted(len(unread), 'row')} of them have "
            f"such as {some(dict.fromkeys(unread))}. Write each as pass or fail."
        )
    return [] if unread else graded


def _kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    from sklearn.metrics import cohen_kappa_score  # The import takes most of a second.

    varies = len({grade for pair in pairs for grade in pair}) > 1
    return float(cohen_kappa_score(*zip(*pairs, strict=True))) if varies else None
