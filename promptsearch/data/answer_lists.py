"""Files that list the answers, or the labels with their words."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptsearch.data.cells import answers_in, cell_text
from promptsearch.data.columns import Column, Request
from promptsearch.data.delimited import unquoted
from promptsearch.data.files import as_path
from promptsearch.data.lists.labels import NUMBER, heads_numbers, refuse_a_likely_header
from promptsearch.data.lists.labels import read_labels as read_labels
from promptsearch.data.tables import read_table
from promptsearch.errors import InputError, warn
from promptsearch.records import Answer

Labels = str | os.PathLike[str] | Sequence[str] | Mapping[Answer, str | Sequence[str]]
"""As "0=terrible,1=great|good", as names, as a mapping from each label to its word or words, or as a file."""
Answers = str | os.PathLike[str] | Iterable[str] | None
"""A file, a list, "train" for the training answers, "objects" for the test rows', or None for the default."""

_ANSWER = Column("answer", ("answer", "answers", "obj_label"))
# In a plain list, one of these may be the first answer.
_IN_TABLES = ("object", "objects", "label", "labels", "candidate", "candidates", "word", "words", "name")


class Objects(tuple[str, ...]):
    """The answers that "objects" stood for."""

    SOURCE = "the relation's objects"


class Shared(tuple[str, ...]):
    """The answers that all of a study's models can spell. A row's own must stand in it letter for letter."""


def read_answers(path: Path) -> list[str]:
    """A closed list of answers: one on each line, a JSON list, or a table's column."""
    is_plain = as_path(path).suffix.lower() in ("", ".txt")
    column = _ANSWER if is_plain else replace(_ANSWER, names=_ANSWER.names + _IN_TABLES)
    rows = read_table(path, Request([column], may_be_bare=True, names_for=_beside_numbers, has_comments=True))
    if (
        len(rows) > 1
        and rows[0].fields.keys() & {"1", "2"}
        and heads_numbers(*(row.fields.values() for row in rows[:2]))
    ):
        rows.pop(0)
    answers = [text for row in rows if (text := cell_text(row.cell(column), row.where))]
    if not answers:
        raise InputError(f"{path} has no answers. Write one on each line.")
    if not rows[0].is_line:
        return answers
    if all(len(answer) > 1 and answer[0] == answer[-1] == '"' for answer in answers):
        return (
            [answer for line in answers for answer in answers_in(f"[{line}]", str(path))]
            if "\\" in "".join(answers)
            else [unquoted(answer, always=True) for answer in answers]
        )
    if not is_plain:
        refuse_a_likely_header(answers, rows[0].where, "answer", path)
    if not is_plain or answers[0].casefold() in _IN_TABLES:
        warn(f"The first line of {path}, {answers[0]!r}, is read as an answer. A header must be 'answer'.")
    return answers


def is_label_file(labels: object) -> bool:
    """Whether the labels are a path, and not written out."""
    if isinstance(labels, str) and not re.search("[,=]", labels):
        has_an_ending = re.search(r"\.(?:txt|[ct]sv|jsonl?|ya?ml|xlsx|parquet)$", labels)
        return bool(has_an_ending) or os.path.isfile(labels)  # noqa: PTH113
    return isinstance(labels, os.PathLike)


def written_out(labels: Any) -> Any:
    """The labels of a file, so that what is stored does not depend on it. Any others as they are."""
    return read_labels(labels) if is_label_file(labels) else labels


def _beside_numbers(columns: Sequence[Sequence[str]]) -> list[str]:
    """The one column that holds more than counts or identifiers."""
    has_text = [not all(map(NUMBER.fullmatch, column[1:] or column)) for column in columns]
    return ["answer" if is_text else "" for is_text in has_text] if sum(has_text) == 1 else []
