"""Predictions that any system recorded in a file."""

from collections.abc import Sequence
from typing import Any

from promptsearch.data.columns import Column, Row
from promptsearch.data.examples import answers_in, cell_text, share_in
from promptsearch.data.tables import Request, describe, read_rows
from promptsearch.errors import InputError, some
from promptsearch.metrics.answers import exact_match
from promptsearch.studies.audits.settings import Common
from promptsearch.tasks.labels import label_key

CONFIDENCE = Column("confidence", ("confidence", "probability", "prob"))
_CORRECT = Column("correct", ("correct", "is_correct"))
_ANSWER = ("answers", "answer", "label", "gold")
_TRUTHS = {
    **dict.fromkeys(("1", "true", "yes", "y", "t"), True),
    **dict.fromkeys(("0", "false", "no", "n", "f"), False),
}


class Recorded:
    """`told` are the columns that the facet needs, by which a header is found."""

    def __init__(self, settings: Common, *told: Column) -> None:
        self.name = ", ".join(map(describe, settings.predictions))
        names = (
            [settings.prediction_column]
            if settings.prediction_column
            else ["prediction", "predicted", "pred"]
        )
        self._prediction = Column("prediction", tuple(names), "Name it with --prediction-column")
        self._answer = Column("answer", (settings.answer_column,) if settings.answer_column else _ANSWER)
        request = Request(told, [_CORRECT, self._prediction, self._answer])
        self.rows = [row for each in settings.predictions for row in read_rows(each, request)]
        self.skipped = 0
        if not self.rows:
            raise InputError(f"{self.name} has no rows. Check that it is the right file.")

    def prediction(self, row: Row) -> str:
        return cell_text(cell(row, self._prediction), row.where)

    def said(self, row: Row) -> str:
        """The prediction, where the file has one."""
        return self.prediction(row) if self._prediction.find(row.fields) else ""

    def answers(self, row: Row) -> Sequence[str]:
        return answers_in(cell(row, self._answer), row.where)

    def is_correct(self, row: Row) -> bool:
        """As the column `correct` says, or else by comparing the prediction with the answer."""
        if not _CORRECT.find(row.fields) and self._prediction.find(row.fields):
            given = self.prediction(row)
            return bool(given) and (
                label_key(given) in map(label_key, self.answers(row)) or is_match(given, self.answers(row))
            )
        given = label_key(cell_text(cell(row, _CORRECT), row.where))
        if given not in _TRUTHS:
            raise InputError(f"{row.where}: correct must be 1 or 0, or true or false, not {some([given])}.")
        return _TRUTHS[given]


def is_match(answer: str, true: Sequence[str]) -> bool:
    """An option's letter must not vanish as an article, nor a number's sign as punctuation."""
    return len(answer) > 2 and exact_match(answer, true)


def cell(row: Row, column: Column) -> Any:
    return row.fields[column.require(row.fields, row.where)]


def confidence_in(row: Row) -> float:
    if (value := share_in(text := cell_text(cell(row, CONFIDENCE), row.where))) is None:
        raise InputError(f"{row.where}: a confidence is from 0 to 1, unlike {some([text])}. Mend the row.")
    return value
