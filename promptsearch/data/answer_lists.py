"""Files that list the answers, or the labels with their words."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptsearch.data.cells import answers_in, cell_text
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.delimited import unquoted
from promptsearch.data.files import as_path
from promptsearch.data.tables import read_rows
from promptsearch.errors import InputError, warn
from promptsearch.records import Answer

Labels = str | os.PathLike[str] | Sequence[str] | Mapping[Answer, str | Sequence[str]]
"""As "0=terrible,1=great|good", as names, as a mapping from each label to its word or words, or as a file."""
DESCRIBED = " -- "
"""It parts a label's first word from its description."""
Answers = str | os.PathLike[str] | Iterable[str] | None
"""A file, a list, "train" for the training answers, "objects" for the test rows', or None for the default."""

_ANSWER = Column("answer", ("answer", "answers", "obj_label"))
# In a plain list, one of these may be the first answer.
_IN_TABLES = ("object", "objects", "label", "labels", "candidate", "candidates", "word", "words", "name")
_LABEL = Column("label", ("label", "labels", "class", "category", "id", "name"))
_WORDS = Column("words", ("words", "word", "verbalizer", "label_words", "name"))
_DESCRIPTION = Column("description", ("description", "descriptions", "definition"))
_NUMBER = re.compile(r"[-+\d.,%\s]*")


class Objects(tuple[str, ...]):
    """The answers that "objects" stood for."""

    SOURCE = "the relation's objects"


class Shared(tuple[str, ...]):
    """The answers that all of a study's models can spell. A row's own must stand in it letter for letter."""


def read_answers(path: Path) -> list[str]:
    """A closed list of answers: one on each line, a JSON list, or a table's column."""
    is_plain = as_path(path).suffix.lower() in ("", ".txt")
    column = _ANSWER if is_plain else replace(_ANSWER, names=_ANSWER.names + _IN_TABLES)
    rows = list(read_rows(path, Request([column], may_be_bare=True, names_for=_beside_numbers)))
    if (
        len(rows) > 1
        and rows[0].fields.keys() & {"1", "2"}
        and _heads_numbers(*(row.fields.values() for row in rows[:2]))
    ):
        rows.pop(0)
    answers = [text for row in rows if (text := cell_text(_cell(row, column), row.where))]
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
    if not is_plain or answers[0].casefold() in _IN_TABLES:
        warn(f"The first line of {path}, {answers[0]!r}, is read as an answer. A header must be 'answer'.")
    return answers


def _heads_numbers(first: Iterable[object], second: Iterable[object]) -> bool:
    """Whether the first row is a header that we do not know, since it has no number above one."""
    return any(
        str(below).strip().isdecimal() and not _NUMBER.fullmatch(str(above).strip() or "?")
        for above, below in zip(first, second, strict=False)
    )


def is_label_file(labels: object) -> bool:
    """Whether the labels are a path, and not written out."""
    if isinstance(labels, str) and not re.search("[,=]", labels):
        return bool(re.search(r"\.(?:txt|[ct]sv|jsonl?|xlsx|parquet)$", labels)) or os.path.isfile(labels)  # noqa: PTH113
    return isinstance(labels, os.PathLike)


def written_out(labels: Any) -> Any:
    """The labels of a file, so that what is stored does not depend on it. Any others as they are."""
    return read_labels(labels) if is_label_file(labels) else labels


def read_labels(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Each label's words, from a table, a JSON object, or lines such as `sports` and `1=great|good`."""
    labels: dict[str, list[str]] = {}
    rows = list(
        read_rows(path, Request([_LABEL], [_WORDS, _DESCRIPTION], may_be_bare=True, names_for=_as_pairs))
    )
    if (
        len(rows) > 2
        and len(rows[0].fields) == 2
        and _heads_numbers(*(row.fields.values() for row in rows[:2]))
    ):
        warn(
            f"{rows.pop(0).where} is read as a header. If it is a label, put the header label,words above it."
        )
    for row in rows:
        label = cell_text(_cell(row, _LABEL), row.where)
        column = (
            _WORDS.require(row.fields, row.where)
            if label.isdecimal() and len(row.fields) > 1
            else _WORDS.find(row.fields)
        )
        words = answers_in(row.fields[column], row.where) if column else ()
        label, description = _with_description(label, row)
        pairs = [(label, words or (label,))]
        if not words and "=" in label:
            entries = (
                entry.rpartition("=") for entry in (label.split(",") if label.count("=") > 1 else [label])
            )
            pairs = [(name.strip(), (listed.strip(),)) for name, _, listed in entries]
        for name, spellings in pairs:
            labels.setdefault(name, []).extend(word for spelling in spellings for word in spelling.split("|"))
            labels[name][0] += description and DESCRIBED + description
    if not labels:
        raise InputError(f"{path} has no labels. Write one on each line.")
    return labels


def _with_description(label: str, row: Row) -> tuple[str, str]:
    """A table has it in a column, and a line as in "billing: invoices and refunds"."""
    if column := _DESCRIPTION.find(row.fields):
        return label, cell_text(row.fields[column], row.where)
    name, *description = re.split(f"{DESCRIBED}|: " if row.is_line else DESCRIBED, label, maxsplit=1)
    return name.strip(), "".join(description).strip()


def _cell(row: Row, column: Column) -> object:
    return row.fields[column.require(row.fields, row.where)]


def _beside_numbers(columns: Sequence[Sequence[str]]) -> list[str]:
    """The one column that holds more than counts or identifiers."""
    has_text = [not all(map(_NUMBER.fullmatch, column[1:] or column)) for column in columns]
    return [_ANSWER.names[0] * column for column in has_text] if sum(has_text) == 1 else []


def _as_pairs(columns: Sequence[Sequence[str]]) -> list[str]:
    return [_LABEL.names[0], _WORDS.names[0]] if len(columns) == 2 else []
