"""From rows to examples: which column is what, and what a cell's text is."""

import ast
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from promptsearch.data.columns import Column, Row
from promptsearch.data.files import as_path, open_text, read_json
from promptsearch.data.relations import relation_key
from promptsearch.data.tables import Data, Request, describe, is_path, read_rows
from promptsearch.errors import InputError, some, warn
from promptsearch.records import Example

# The labels come first, because Google-RE's `sub` and `obj` hold identifiers.
_INPUT_NAMES = ("input", "sub_label", "subject", "subj", "sub", "x", "head", "entity", "text", "sentence")
_ANSWER_NAMES = ("obj_label", "object", "objects", "obj", "y", "tail", "answer", "answers", "label", "target")
_TEXT_NAMES = (
    *("input", "text", "sentence", "review", "reviews", "review_text", "tweet", "comment", "question"),
    *("message", "content", "body", "document", "utterance", "x"),
)
_LABEL_NAMES = ("label", "labels", "class", "category", "sentiment", "polarity", "target", "answer", "y")
# A list of strings in one cell, as JSON or pandas writes it.
_WRITTEN_LIST = re.compile(r"""\[(?:\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*(?:,|(?=\])))+\]""")
RELATION = Column("relation", ("predicate_id", "relation"))
_SUBJECT_ID = Column("subject id", ("sub_uri", "sub_id", "sub_w"))
_OBJECT_ID = Column("object id", ("obj_uri", "obj_id", "obj_w"))
_OF_FACTS = (RELATION, _SUBJECT_ID, _OBJECT_ID)

Wanted = Literal["required", "optional", "unread"]


@dataclass(frozen=True)
class ExampleReader:
    """Reads every file of a run alike. `columns` are the others that its templates name."""

    input_column: str | None = None
    answer_column: str | None = None
    columns: Sequence[str] = ()
    relation: str | None = None
    texts: bool = False
    """Whether rows are texts to classify, and not facts."""
    either_kind: bool = False
    """Whether they may be either, as when no model tells."""
    preferred: Mapping[str, str] = field(default_factory=dict)
    """By role, the columns that a predictor was made with."""

    @property
    def named(self) -> dict[str, str]:
        """By role, the columns that were chosen. A number says nothing about another file."""
        chosen = {"input": self.input_column, "answer": self.answer_column}
        return {role: name for role, name in chosen.items() if name and not name.isdecimal()}

    def labelled(self, data: Data) -> list[Example]:
        return self.all(data, "required")

    def all(self, data: Data, answers: Wanted) -> list[Example]:
        """Every row; of `relation` only, where the rows name theirs."""
        rows = list(self._read(data, answers))
        named = list(dict.fromkeys(row.relation for row in rows if row.relation))
        wanted = self.relation and relation_key(self.relation)
        examples = [
            row for row in rows if not (wanted and row.relation) or relation_key(row.relation) == wanted
        ]
        if not examples:
            reason = f"no row of the relation {self.relation}, only of {some(named)}" if named else "no rows"
            raise InputError(f"{describe(data)} has {reason}. Check that it is the right file.")
        if len(named) > 1 and not wanted:
            warn(f"{describe(data)} mixes the relations {some(named)}. Choose one with --relation.")
        if answers == "unread":
            return [replace(example, fields={}) for example in examples]
        return examples

    def unlabelled(self, data: Data) -> Iterator[Example]:
        """Stream the inputs. A text file with no header has one on each line."""
        return self._read(data, "unread")

    def field_of(self, role: Literal["input", "answer"], example: Example) -> str:
        """Its name among the row's own fields."""
        return self._column(role).require(example.fields, f"Row {example.row}")

    def _column(self, role: Literal["input", "answer"]) -> Column:
        chosen, of_texts, of_facts = {
            "input": (self.input_column, _TEXT_NAMES, _INPUT_NAMES),
            "answer": (self.answer_column, _LABEL_NAMES, _ANSWER_NAMES),
        }[role]
        usual = (*of_texts, *of_facts) if self.either_kind else of_texts if self.texts else of_facts
        remedy = f"Give its name with --{role}-column, or, if the file has no header, each column's number"
        if chosen:
            return Column(role, (chosen,), remedy)
        return Column(role, tuple(dict.fromkeys(usual)), remedy, self.preferred.get(role))

    def _read(self, data: Data, answers: Wanted) -> Iterator[Example]:
        main, answer = self._column("input"), self._column("answer")
        others = [Column(f"{{{name}}}", (name,), "Add it, or change the template") for name in self.columns]
        required = answers == "required"
        needed = [main, *([answer] if required else []), *others]
        optional = [*([] if required else [answer]), *([] if self.texts else _OF_FACTS)]
        named = self.input_column is not None or self.answer_column is not None
        request = Request(
            needed,
            optional,
            may_be_bare=len(needed) == 1,
            labelled_texts=(self.texts or self.either_kind) and not others and not (named and required),
        )
        names: dict[Column, str | None] = {}
        for row in read_rows(data, request):
            # The first row settles the columns, so that a later row cannot fall back on another one.
            if not names:
                names = {column: column.find(row.fields) for column in optional}
                names |= {column: column.require(row.fields, row.where) for column in needed}
                if answers == "optional" and self.answer_column and len(row.fields) > 1:
                    answer.require(row.fields, row.where)
            names[answer] = None if answers == "unread" else names[answer] or answer.find(row.fields)
            cells = {column: _cell(row, name, column in needed) for column, name in names.items()}
            ids = (str(cells.get(_SUBJECT_ID) or ""), str(cells.get(_OBJECT_ID) or ""))
            yield Example(
                input=cell_text(cells[main], row.where),
                answers=answers_in(cells.get(answer), row.where),
                row=row.number,
                fields=row.fields,
                relation=str(cells.get(RELATION) or "").strip(),
                ids=ids if all(ids) else None,
                columns={column.names[0]: cell_text(cells[column], row.where) for column in others},
            )


def cell_text(value: object, where: str) -> str:
    if isinstance(value, str) and value.isascii():
        return str(value).strip()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list | tuple | np.ndarray | bytes):
        raise InputError(f"{where}: expected text, not {some([value])}. Check the columns.")
    text = unicodedata.normalize("NFC", str(value)).replace("\u00a0", " ").strip()
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{where}: half of a Unicode surrogate pair. Mend or remove the row.")
    return text


def share_in(text: str) -> float | None:
    """None unless it is from 0 to 1.

    >>> share_in("0,8"), share_in("80%"), share_in("80")
    (0.8, 0.8, None)
    """
    with suppress(ValueError):
        value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
        return value if 0 <= value <= 1 else None
    return None


def read_answers(path: Path) -> list[str]:
    """A closed list of answers, one on each line."""
    with open_text(as_path(path)) as file:
        answers = [
            text for number, line in file.lines() if (text := cell_text(line, f"{path}, line {number}"))
        ]
    if not answers:
        raise InputError(f"{path} has no answers. Write one on each line.")
    return answers


def bear_metadata(data: Data, key: str) -> list[str] | None:
    """What BEAR's metadata file, if there is one beside a file of facts, lists for that relation."""
    if not is_path(data):
        return None
    path = as_path(str(data))
    for name in ("metadata_relations.json", "metadata_relations.json.gz"):
        if (metadata := path.parent / name).is_file():
            try:
                relation = read_json(metadata).get(path.name.partition(".")[0])
                return relation and [cell_text(value, str(metadata)) for value in relation[key]]
            except (AttributeError, KeyError, TypeError) as error:
                raise InputError(
                    f"{metadata} is not in BEAR's format: no {key}. Download it again."
                ) from error
    return None


def _cell(row: Row, name: str | None, required: bool) -> object:
    if name is None or name in row.fields:
        return None if name is None else row.fields[name]
    if (respelled := Column(name, (name,)).find(row.fields)) is not None:
        return row.fields[respelled]
    if required:
        raise InputError(f"{row.where}: the field {name!r} is missing. Add it, or remove the row.")
    return None


def answers_in(value: object, where: str) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, str) and _WRITTEN_LIST.fullmatch(value.strip()):
        with suppress(SyntaxError, ValueError):
            value = ast.literal_eval(value.strip())
    values = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return tuple(dict.fromkeys(text for each in values if (text := cell_text(each, where))))
