"""Predictions that any system recorded in a file."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from promptsearch.data.cells import answers_in, cell_text, flags_in, share_in
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.tables import describe, read_table
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.metrics.answers import exact_match, normalised_with_signs
from promptsearch.records import unit_of
from promptsearch.scoring.answers import Judged
from promptsearch.studies.audits.settings import Common
from promptsearch.tasks.labels import label_key
from promptsearch.tasks.layout import field_named

CONFIDENCE = Column("confidence", ("confidence", "probability", "prob"))
_CORRECT = Column("correct", ("correct", "is_correct"))
_ANSWER = ("answers", "answer", "label", "gold")
_MOST_COMPARED = 100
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
        self.rows = [row for prediction in settings.predictions for row in read_table(prediction, request)]
        self.skipped = self.unanswered = 0
        self._needs_confidence = CONFIDENCE in told
        self._compared, self._labels = set[str](), set[str]()
        self._is_named = bool(settings.prediction_column or settings.answer_column)
        if not self.rows:
            raise InputError(f"{self.name} has no rows. Check that it is the right file.")
        for named, column in (
            (settings.prediction_column, self._prediction),
            (settings.answer_column, self._answer),
        ):
            if named:
                cell(self.rows[0], column)

    def prediction(self, row: Row) -> str:
        return cell_text(cell(row, self._prediction), row.where)

    def answers(self, row: Row) -> Sequence[str]:
        given = cell(row, self._answer)
        if (flags := flags_in(given)) and sum(flags) == 1:
            return [str(flags.index(True))]  # It is one-hot.
        return answers_in(given, row.where)

    def judged(self, row: Row, *, is_graded: bool = True) -> Judged | None:
        """None if its truth is blank. A row with a blank prediction, or that abstained, has no answer."""
        said = self.prediction(row) if self._prediction.find(row.fields) else None
        if (correct := is_graded and self._is_correct(row, said)) is None:
            self.skipped += 1
            return None
        if said == "" or has_abstained(row):
            self.unanswered += 1
            return Judged(None, 0, unit=unit_in(row))
        is_given = CONFIDENCE.find(row.fields) and (
            self._needs_confidence or cell(row, CONFIDENCE) is not None
        )
        confidence = confidence_in(row) if is_given else None
        return Judged(said or "", float(correct), 1, correct, confidence, unit=unit_in(row))

    def warn_of_doubts(self) -> None:
        if self.skipped:
            warn(f"Skipped {self.skipped:,} of {counted(len(self.rows), 'recorded row')}.")
        if self._compared and not any(is_match(said, self._labels) for said in self._compared):
            warn(f"No prediction is a label, such as {some(sorted(self._labels))}. Check their spelling.")

    def _is_correct(self, row: Row, said: str | None) -> bool | None:
        """As the column `correct` says, unless others were named; else by prediction and answer."""
        if said is not None and (self._is_named or not _CORRECT.find(row.fields)):
            true = self.answers(row)
            if len(self._labels) < _MOST_COMPARED and len(self._compared) < _MOST_COMPARED:
                self._labels.update(true)
                self._compared.update(filter(None, [said]))
            return is_match(said, true) if true else None
        given = label_key(cell_text(cell(row, _CORRECT), row.where))
        if given and given not in _TRUTHS:
            raise InputError(f"{row.where}: correct must be 1 or 0, or true or false, not {some([given])}.")
        return _TRUTHS.get(given)


def unit_in(row: Row) -> Hashable:
    """Give what a recorded row asks, if it has that."""
    asked = [field_named(row.fields, name) for name in ("input", "text", "context", "sentence", "question")]
    return unit_of(str(text) for text in asked if text) or None


def has_abstained(row: Row) -> bool:
    return _TRUTHS.get(label_key(cell_text(field_named(row.fields, "abstained"), row.where)), False)


def is_match(answer: str, true: Iterable[str]) -> bool:
    """By exact match, with true and false for 1 and 0.

    >>> is_match("the U.S.", ["US"]), is_match("TRUE", ["1"]), is_match("1.5", ["15"]), is_match("A", ["an"])
    (True, True, False, False)
    """

    def key(text: str) -> str:
        plain = label_key(text)
        return normalised_with_signs({"true": "1", "false": "0"}.get(plain, plain))

    return bool(answer) and exact_match(answer, true, key)


def cell(row: Row, column: Column) -> Any:
    return row.fields[column.require(row.fields, row.where)]


def confidence_in(row: Row) -> float:
    if (value := share_in(text := cell_text(cell(row, CONFIDENCE), row.where))) is None:
        raise InputError(f"{row.where}: a confidence is from 0 to 1, unlike {some([text])}. Mend the row.")
    return value
