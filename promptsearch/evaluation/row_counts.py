"""The rows that were scored, skipped or cut: their counts, and the warnings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptsearch.data.cells import NO_LABEL
from promptsearch.data.groups import own_columns
from promptsearch.metrics.units import effective_rows
from promptsearch.prediction.losses import warn_of_losses
from promptsearch.records import Example
from promptsearch.runs.record import RowCounts
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.task import Task


def count_rows(
    graded: GradedRows, tables: Sequence[ScoreTable], split: str, undecided: int | None = None
) -> RowCounts:
    """The tables hold parts of `graded`."""
    truncated = sum(len(table.truncated) for table in tables)
    unknown = sum(len(table.with_unknown_tokens) for table in tables)
    bounded = sum(table.rows_with_bounds for table in tables)
    warn_of_losses(
        f"{split} row", truncated=truncated, unknown=unknown, bounded=bounded, undecided=undecided or 0
    )
    return RowCounts(
        scored=len(graded.examples),
        skipped=len(graded.skipped),
        truncated=truncated,
        with_unknown_tokens=unknown,
        bounded=bounded or None,
        undecided=undecided or None,
        dropped_shots=sum(len(table.dropped_shots) for table in tables) or None,
        skip_reasons=Counter(reason for _, reason in graded.skipped),
    )


def count_test_rows(graded: GradedRows, table: ScoreTable, answers: Answers) -> RowCounts:
    filtered = sum(answer.withheld == "filtered" for answer in answers)
    effective = effective_rows(table.units)
    more: dict[str, Any] = {"filtered": filtered or None}
    more["effective"] = round(effective, 1) if effective < len(answers) else None
    warn_of_losses("test row", filtered=filtered)
    if not (table.space.task.writes or table.voted):
        return count_rows(graded, [table], "test", answers.unanswered - filtered).model_copy(update=more)
    unread = {"unparsed": answers.unanswered - filtered} | {
        key: answers.count_of(key) for key in ("outside", "unfinished")
    }
    unread |= {key: count for key in ("lenient", "ungraded") if (count := answers.count_of(key))}
    counts = count_rows(graded, [table], "test").model_copy(update=unread | more)
    warn_of_losses("test row", **unread)
    return counts


def prediction_record(example: Example, answer: Judged, task: Task) -> dict[str, Any]:
    """Give a row with its outcome, as a line of `predictions.jsonl`."""
    by_rank = task.judged_by_rank
    return (
        row_record(example, multi_label=task.multi_label)
        | {"prediction": answer.output, "confidence": answer.confidence, "correct": answer.correct}
        | {"rank": answer.rank if by_rank else None, "truncated": answer.truncated}
        | ({"logprob": answer.logprob, "top": answer.top} if answer.top else {})
        | ({} if by_rank else {"gained": float(answer.gained), "possible": float(answer.possible)})
        | ({} if answer.reply is None else {"reply": answer.reply})
        | ({"feedback": answer.feedback} if answer.feedback else {})
        | {flag: True for flag in ("withheld", "ungraded", "lenient") if getattr(answer, flag)}
        | ({"fields": fields} if (fields := own_columns(example)) else {})
    )


def row_record(example: Example, *, multi_label: bool = False) -> dict[str, Any]:
    relation = {"relation": example.relation} if example.relation else {}
    columns = {"columns": dict(example.columns)} if example.columns else {}
    return {
        "row": example.row,
        **relation,
        "input": example.input,
        **columns,
        "answers": [] if example.answers == (NO_LABEL,) and multi_label else list(example.answers),
    }
