"""Files that list the answers, or the labels with their words."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from promptsearch.data.cells import answers_in, cell_text
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.delimited import unquoted
from promptsearch.data.files import as_path
from promptsearch.data.tables import read_rows
from promptsearch.errors import InputError, warn

_ANSWER = Column("answer", ("answer", "answers", "obj_label"))
# In a plain list, one of these may be the first answer.
_IN_TABLES = ("object", "objects", "label", "labels", "candidate", "candidates", "word", "words", "name")
_LABEL = Column("label", ("label", "labels", "class", "category", "id"))
_WORDS = Column("words", ("words", "word", "verbalizer", "label_words", "name"))
_NUMBER = re.compile(r"[-+\d.,%\s]*")


def read_answers(path: Path) -> list[str]:
    """A closed list of answers: one on each line, a JSON list, or a table's column."""
    is_plain = as_path(path).suffix.lower() in ("", ".txt")
    column = _ANSWER if is_plain else replace(_ANSWER, names=_ANSWER.names + _IN_TABLES)
    rows = list(read_rows(path, Request([column], may_be_bare=True, names_for=_beside_numbers)))
    answers = [text for row in rows if (text := cell_text(_cell(row, column), row.where))]
    if not answers:
        raise InputError(f"{path} has no answers. Write one on each line.")
    if rows[0].is_line and all(each != unquoted(each, always=True) for each in answers):
        answers = [unquoted(each, always=True) for each in answers]
    first, *rest = answers
    looks_like_a_header = first.casefold() in _IN_TABLES or (not is_plain and first.islower())
    if rows[0].is_line and rest and looks_like_a_header and not any(map(str.islower, rest)):
        warn(f"The first line of {path}, {first!r}, is read as an answer. If it is a header, write 'answer'.")
    return answers


def is_label_file(labels: object) -> bool:
    """Whether the labels are a path, and not written out."""
    if isinstance(labels, str) and not re.search("[,=]", labels):
        return bool(re.search(r"\.(?:txt|[ct]sv|jsonl?|xlsx|parquet)$", labels)) or os.path.isfile(labels)  # noqa: PTH113
    return isinstance(labels, os.PathLike)


def read_labels(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """Each label's words, from a table, a JSON object, or lines such as `sports` and `1=great|good`."""
    labels: dict[str, list[str]] = {}
    for row in read_rows(path, Request([_LABEL], [_WORDS], may_be_bare=True, names_for=_as_pairs)):
        label, column = cell_text(_cell(row, _LABEL), row.where), _WORDS.find(row.fields)
        words = answers_in(row.fields[column], row.where) if column else ()
        if not words and "=" in label:
            label, _, listed = map(str.strip, label.rpartition("="))
            words = (listed,)
        labels.setdefault(label, []).extend(word for each in words or (label,) for word in each.split("|"))
    if not labels:
        raise InputError(f"{path} has no labels. Write one on each line.")
    return labels


def _cell(row: Row, column: Column) -> object:
    return row.fields[column.require(row.fields, row.where)]


def _beside_numbers(columns: Sequence[Sequence[str]]) -> list[str]:
    """The one column that holds more than counts or identifiers."""
    has_text = [not all(map(_NUMBER.fullmatch, column)) for column in columns]
    return [_ANSWER.names[0] * each for each in has_text] if sum(has_text) == 1 else []


def _as_pairs(columns: Sequence[Sequence[str]]) -> list[str]:
    return [_LABEL.names[0], _WORDS.names[0]] if len(columns) == 2 else []
