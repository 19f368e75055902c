"""What a reader of any table must also be told, in whatever format the table leaves."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from promptsearch.report.summary import STARTER_CAUTION
from promptsearch.runs.pairing import competing

if TYPE_CHECKING:
    from promptsearch.runs.record import Record


def run_caveats(records: Mapping[str, "Record"]) -> list[str]:
    """Among several runs, each one's own are given under its name."""
    caveats = [
        f"{name}: {line}" if len(records) > 1 else line
        for name, record in records.items()
        for line in _of_one(record)
    ]
    return [*comparison_cautions(records), *caveats]


def _of_one(record: "Record") -> Iterator[str]:
    yield from filter(None, [record.verdict, STARTER_CAUTION * record.recipe.starter_data])
    yield from record.warnings


def comparison_cautions(records: Mapping[str, "Record"]) -> list[str]:
    """Runs of one relation, or of none, are compared directly, which takes the same rows and answers."""
    rows: dict[str | None, set[object]] = {}
    answers: dict[str | None, set[object]] = {}
    metrics: dict[str | None, set[object]] = {
        None: {(record.recipe.metric, record.recipe.rubric) for record in records.values()}
    }
    # A prediction has only the columns that its run's templates name.
    named = [
        {name for row in record.predictions[:1] for name in row.get("columns", ())}
        for record in records.values()
    ]
    shared = set.intersection(*named)
    for record in records.values():
        scored = frozenset(
            (
                row["input"],
                *(text for name, text in row.get("columns", {}).items() if name in shared),
                *row["answers"],
            )
            for row in record.predictions
            if "correct" in row
        )
        rows.setdefault(record.recipe.relation, set()).add(scored)
        answers.setdefault(record.recipe.relation, set()).add(competing(record.recipe))
    differing = {
        "were tested on different rows": rows,
        "chose among different answers": answers,
        "are judged by different metrics": metrics,
    }
    return [
        f"Some of these runs {what}, so their accuracies do not compare."
        for what, groups in differing.items()
        if any(len(group) > 1 for group in groups.values())
    ]
