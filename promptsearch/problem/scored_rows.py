"""Which rows are scored, with a warning of those that are skipped."""

from collections.abc import Container, Sequence

from promptsearch.config.recipe import Recipe
from promptsearch.data.sampling import row_digest, sample
from promptsearch.data.tables import describe
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.records import Example
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.tasks.labels import Classification
from promptsearch.tasks.task import Task

_SEEN = "being a row on which the prompts were chosen"


def grade_test_rows(
    test: Sequence[Example],
    space: Space,
    recipe: Recipe,
    *,
    keep_unlisted: bool = False,
    chosen_on: Container[str] = (),
) -> GradedRows:
    """The sample is drawn before any row is skipped, so that it is the same under every model."""
    drawn = sample(test, recipe.limit, recipe.sampling_seed)
    graded = unseen(grade(drawn, space, recipe.match, test, keep_unlisted=keep_unlisted), chosen_on)
    return reported(graded, space, "test", describe(recipe.train if recipe.test is None else recipe.test))


def unseen(graded: GradedRows, chosen_on: Container[str]) -> GradedRows:
    """Skip the rows on which a predictor's prompts were chosen, since they would overrate it."""
    return graded.skipping(lambda row: bool(chosen_on) and row_digest(row) in chosen_on, _SEEN)


def answers_are_learned(task: Task, labels: object, answers: object) -> bool:
    """Tell whether the answers that compete come from training rows, and not from a list of the user's.

    Only the user's own list may leave test rows out. A class that training lacks is an error of the result.
    """
    if isinstance(answers, str) and answers == "train":
        return True
    return isinstance(task, Classification) and labels is None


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
    if unlisted := [
        row.answers[0] for row, right in zip(graded.examples, graded.right, strict=False) if right[0] < 0
    ]:
        if len(unlisted) == len(graded.examples):
            raise InputError(
                f"No {split} row has an answer that competes, unlike {some(dict.fromkeys(unlisted))}."
            )
        warn(
            f"In {counted(len(unlisted), f'{split} row')} the answer is one that training lacks, such as "
            f"{some(dict.fromkeys(unlisted))}. They count as wrong."
        )
    if needed_of and not graded.examples:
        raise InputError(f"No {split} row of {needed_of} can be scored. {skips}")
    if skips:
        warn(skips)
    return graded
