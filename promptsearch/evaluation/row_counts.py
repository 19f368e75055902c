"""The rows that were scored, skipped or cut: their counts, and the warnings."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptsearch.config.recipe import Recipe
from promptsearch.data.sampling import row_digest, sample
from promptsearch.data.tables import describe
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.prediction.losses import warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Example
from promptsearch.runs.record import RowCounts
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, grade


def grade_test_rows(test: Sequence[Example], space: Space, recipe: Recipe) -> GradedRows:
    """The sample is drawn before any row is skipped, so that it is the same under every model."""
    graded = grade(sample(test, recipe.limit, recipe.sampling_seed), space, recipe.match, test)
    return reported(graded, space, "test", describe(recipe.train if recipe.test is None else recipe.test))


def warn_if_chosen_on(predictor: Predictor, test: Sequence[Example]) -> None:
    if seen := sum(row_digest(example) in predictor.chosen_on for example in test):
        warn(f"The prompts were chosen on {counted(seen, 'test row')}, so the figures overrate them.")


def reported(graded: GradedRows, space: Space, split: str, needed_of: str | None = None) -> GradedRows:
    """Warn of the rows that were skipped. `needed_of` names a source of which one at least must be left."""
    by_reason: dict[str, list[Example]] = {}
    for example, reason in sorted(graded.skipped, key=lambda skip: skip[0].row):
        by_reason.setdefault(reason, []).append(example)
    total = counted(len(graded.examples) + len(graded.skipped), f"{split} row")
    sentences = [
        f"Skipped {len(examples):,} of {total} for {reason}, such as row {examples[0].row} "
        f"({some([examples[0].input, *examples[0].answers])})."
        for reason, examples in by_reason.items()
    ]
    skips = " ".join([*sentences, *([space.remedy] if space.outside in by_reason else [])])
    if needed_of and not graded.examples:
        raise InputError(f"No {split} row of {needed_of} can be scored. {skips}")
    if skips:
        warn(skips)
    return graded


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
    if not (table.space.task.writes or table.voted):
        return count_rows(graded, [table], "test", answers.unanswered)
    unread = {"unparsed": answers.unanswered} | {
        key: answers.count_of(key) for key in ("outside", "unfinished")
    }
    counts = count_rows(graded, [table], "test").model_copy(update=unread)
    warn_of_losses("test row", **unread)
    return counts


def row_record(example: Example) -> dict[str, Any]:
    relation = {"relation": example.relation} if example.relation else {}
    columns = {"columns": dict(example.columns)} if example.columns else {}
    return {
        "row": example.row,
        **relation,
        "input": example.input,
        **columns,
        "answers": list(example.answers),
    }
