"""From a task's files to examples, and back to rows."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from promptsearch.data.cells import answers_in, cell_text
from promptsearch.data.checks.reading import Reading as TableReading
from promptsearch.data.columns import Column, Request, Row, plain_name
from promptsearch.data.examples import ExampleReader, Wanted, by_name, input_text, joined
from promptsearch.data.relations import relation_column
from promptsearch.data.tables import Data
from promptsearch.data.task_formats.detection import task_rows
from promptsearch.errors import InputError, some, warn
from promptsearch.records import Example, Mark
from promptsearch.tasks.builtin.reading import Reading
from promptsearch.tasks.builtin.tagging import Tagging
from promptsearch.tasks.judge import Judge
from promptsearch.tasks.labels import Classification, label_key, label_keys
from promptsearch.tasks.layout import field_named, offset, unpacked
from promptsearch.tasks.marks import ANSWER, TAG, tags_as_answer
from promptsearch.tasks.reply_metrics import compares_json
from promptsearch.tasks.schema_metric import JsonSchema
from promptsearch.tasks.task import BareTask, Task
from promptsearch.template import column_named
from promptsearch.text.spans import nearest_span

# PAWS writes its sentences as Python's bytes.
_BYTES = re.compile(r"""b(['"]).*\1""", re.DOTALL)
_ONLY_A_NUMBER = re.compile(r"(?i)(?:label|class)?[_ ]?\d+")
_REFERENCES = ("answer", "answers", "expected", "gold", "reference", "ideal")
# Where a task makes its answers from several fields, these tell them too.
_MADE = ("marks", "answer_start", "is_impossible", "xpos")


@dataclass(frozen=True, kw_only=True)
class TaskReader(ExampleReader):
    task: Task
    texts: bool = True
    either_kind: bool = True
    _by_number: dict[tuple[str, ...], bool] = field(default_factory=dict, init=False)
    _columns: dict[str, Column] = field(default_factory=dict, init=False)

    def _column(self, role: Any) -> Column:
        if role not in self._columns:
            self._columns[role] = self._task_column(role)
        return self._columns[role]

    def _task_column(self, role: Any) -> Column:
        usual = super()._column(role)
        names = self.task.layout.inputs if role == "input" else self.task.layout.answers
        chosen = self.input_column if role == "input" else self.answer_column
        if role == "answer" and all(isinstance(metric, Judge | JsonSchema) for metric in self.task.metrics):
            # These need no answer, so a column such as category is none, and neither is a variable's.
            variables = {plain_name(column_named(name)) for name in self.columns}
            names = tuple(name for name in _REFERENCES if name not in variables)
        return usual if chosen or not names else replace(usual, names=names)

    def _read(self, data: Data, answers: Wanted) -> Iterator[Example]:
        layout = self.task.layout
        if answers == "required" and not (self.task.needs_answers or self.answer_column):
            answers = "optional"
        others = {
            name: Column(
                f"{{{name}}}",
                (*layout.columns.get(name, ()), column_named(name)),
                "Name it so in the header",
            )
            for name in dict.fromkeys([*self.task.columns, *self.columns])
        }
        # A conversion may supply the other columns.
        needed = [self._column("input"), *([] if layout.convert else others.values())]
        needed += [self._column("answer")] * (answers == "required" and not layout.convert)
        is_plain = not others and not layout.convert
        named = self.input_column is not None or self.answer_column is not None
        request = Request(
            needed,
            [self._column("answer")] * (answers != "required" or bool(layout.convert)),
            may_be_bare=not others and answers != "required",
            labelled_texts=is_plain and not (named and answers == "required"),
            holds_lists=bool(layout.convert),
        )
        reading = self._reading(data, answers)
        for row in task_rows(data, self.task.name, request):
            reading.note(row)
            yield reading.example(self._example(_with_named_tags(row), others, answers, reading), row)
        reading.finish()

    def _reading(self, data: Data, answers: Wanted) -> TableReading:
        classifies = not self.task.writes
        labels = self.labels | (label_keys(self.task.labels) if classifies else frozenset())
        reading = super()._reading(data, answers)
        return replace(reading, classifies=classifies, labels=labels, spelled=self._spelled)

    def _example(
        self, row: Row, others: Mapping[str, Column], answers: Wanted, reading: TableReading | None = None
    ) -> Example:
        """A row's ready-made variants have no `reading` of their own."""
        layout, where = self.task.layout, row.where
        made = layout.convert(dict(row.fields), self._named_answer(row), where) if layout.convert else {}
        fields = {**row.fields, **made}
        inputs = {"input": ""} if "input" in made else self.input_fields(fields, where)
        main = next(iter(inputs))
        variables = {name: column.require(fields, where) for name, column in others.items()}
        answer = self._answer_field(row, fields, made, answers)
        if reading:
            is_made = not made.keys().isdisjoint(layout.answers)
            sources = [*layout.answers, *filter(None, [self._named_answer(row)]), *_MADE] if is_made else []
            reading.columns(row, list(inputs), answer, variables, sources)
        text = joined(
            [(name, _text(fields[field], where, self._variable(name))) for field, name in inputs.items()]
        )
        columns = {name: _text(fields[column], where, name) for name, column in variables.items()}
        given = () if answers == "unread" else self._answers(row, fields, answer, answer in made, reading)
        raw = fields[main] if isinstance(fields[main], str) else text
        listed = unpacked(fields.get("marks")) or ()
        # Another task's table may have a column of that name for something else.
        marks = (
            _marks(listed, raw, text, where)
            if isinstance(listed, list) or isinstance(self.task, Tagging)
            else []
        )
        for role, phrase in [*((role, columns[role]) for role in layout.marked), *self._answer_in(given)]:
            start = offset(field_named(fields, f"{role}_start", *(("from",) * (role == "aspect"))))
            if all(mark.role != role for mark in marks) and (span := nearest_span(text, phrase, start)):
                marks.append(Mark(*span, role, cell_text(field_named(fields, f"{role}_type"), where)))
        variants = unpacked(fields.get("variants"))
        example = Example(
            text,
            given,
            row.number,
            row.fields,
            relation=self._relation_of(fields),
            columns=columns,
            marks=tuple(sorted(marks)),
            variants={
                name: self._example(Row(row.number, where, variant), others, answers)
                for name, variant in (variants.items() if isinstance(variants, Mapping) else ())
                if isinstance(variant, Mapping)
            },
        )
        is_tagged = given == (TAG,) and isinstance(self.task, Tagging)
        return replace(example, answers=tags_as_answer(example)) if is_tagged else example

    def _named_answer(self, row: Row) -> str | None:
        if self.answer_column or "answer" not in self.preferred:
            return self.answer_column
        return Column("answer", (self.preferred["answer"],)).find(row.fields)

    def _relation_of(self, fields: Mapping[str, Any]) -> str:
        """AdvGLUE's `set`, unless a column is named."""
        if "=" in (self.relation or ""):
            return str(field_named(fields, relation_column(self.relation).preferred or "") or "")
        return str(fields.get("set", "")) if "idx" in fields or self.relation else ""

    def _answer_field(
        self, row: Row, fields: Mapping[str, Any], made: Mapping[str, Any], answers: Wanted
    ) -> str | None:
        if answers == "unread":
            return None
        if made_by_layout := next((answer for answer in self.task.layout.answers if answer in made), None):
            return made_by_layout
        column = self._column("answer")
        return column.require(fields, row.where) if answers == "required" else column.find(fields)

    def _answers(
        self,
        row: Row,
        fields: Mapping[str, Any],
        name: str | None,
        is_made: bool,
        reading: TableReading | None,
    ) -> tuple[str, ...]:
        cell = fields[name] if name else None
        wants_json = any(map(compares_json, self.task.metrics))
        if self.task.writes and _is_json(cell, wanted=wants_json):
            return (
                cell.strip()
                if isinstance(cell, str)
                else json.dumps(cell, ensure_ascii=False, default=_plain),
            )
        names = None if is_made else (row.class_names or {}).get(name or "")
        # A written answer may well read "[0, 1]", and a user's metric makes of a list what it likes.
        may_be_one_hot = self.task.needs_answers and not (self.task.writes and isinstance(cell, str))
        given = reading.class_of(cell, row.where) if reading and may_be_one_hot and not names else None
        if given is None:
            given = answers_in(cell, row.where, numbers=not self.task.writes)
        if not (given or self.task.needs_answers):
            return ("",)  # Such a row can be judged, like one that has an answer.
        if names and not self._goes_by_number(names):
            given = by_name(given, names)
        return tuple(map(self._spelled, given))

    def _spelled(self, label: str) -> str:
        spellings = self.task.layout.spellings
        return spellings.get(label_key(label), label) if spellings else label

    def _goes_by_number(self, names: Sequence[str]) -> bool:
        if (key := tuple(names)) not in self._by_number:
            self._by_number[key] = super()._goes_by_number(names) or self._knows_only_numbers(names)
        return self._by_number[key]

    def _knows_only_numbers(self, names: Sequence[str]) -> bool:
        """Whether the task has a meaning for the classes' numbers, and none for their names."""
        known = label_keys(self.task.labels) | {label_key(self._spelled(label)) for label in self.labels}
        numbered = {name: self._spelled(str(number)) for number, name in enumerate(names)}
        meant = {name: label for name, label in numbered.items() if label_key(label) in known}
        unknown = [name for name in names if label_key(self._spelled(name)) not in known]
        if not (meant and unknown and len(names) in (len(unknown), len(meant))):
            return False
        if self.task.layout.spellings:
            pairs = ", ".join(f"{name} as {label}" for name, label in meant.items())
            if not all(map(_ONLY_A_NUMBER.fullmatch, unknown)):
                raise InputError(
                    f"The task {self.task.name} does not know the class names {some(unknown)}. By their "
                    f"numbers it would read {pairs}. Give each class its word with --labels."
                )
            warn(f"The task does not know the data set's class names, and reads {pairs}. Else give --labels.")
        return True

    def _answer_in(self, given: tuple[str, ...]) -> list[tuple[str, str]]:
        return [(ANSWER, given[0])] if given and isinstance(self.task, Reading) else []


def reader_for(task: Task, columns: Sequence[str], options: Mapping[str, Any]) -> ExampleReader:
    """`columns` are those that the templates name. The `options` may name columns, labels and a relation."""
    named: dict[str, Any] = {key: options.get(key) for key in ("input_column", "answer_column", "relation")}
    named |= {"columns": columns, "labels": label_keys(options.get("labels")), "predicts": True}
    if isinstance(task, BareTask):
        return ExampleReader(**named, texts=isinstance(task, Classification), multi_label=task.multi_label)
    return TaskReader(**named, task=task)


def as_row(example: Example, task: Task) -> dict[str, Any]:
    """Fields from which the task's reader makes the same example."""
    is_tagged = isinstance(task, Tagging)
    one = {"label": example.answers[0]} if example.answers else {}
    answers = {} if is_tagged else {"answers": list(example.answers)} if task.writes else one
    marks = [{key: value for key, value in mark._asdict().items() if value != ""} for mark in example.marks]
    return {
        "input": example.input,
        **example.columns,
        **answers,
        **({"marks": marks} if marks or is_tagged else {}),
    }


def _is_json(cell: object, *, wanted: bool) -> bool:
    """A flat list is several right answers, unless the metric has `wanted` JSON."""
    if isinstance(cell, list | np.ndarray):
        return wanted or any(isinstance(item, dict | list) for item in cell)
    return isinstance(cell, dict) or (wanted and isinstance(cell, str) and bool(cell.strip()))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _text(value: object, where: str, placeholder: str = "") -> str:
    text = input_text(value, where, placeholder)
    if _BYTES.fullmatch(text):
        with suppress(SyntaxError, ValueError, AttributeError):
            return cell_text(ast.literal_eval(text).decode(), where)
    return text


def _marks(listed: Any, raw: str, text: str, where: str) -> list[Mark]:
    """Offsets count the characters of the `raw` text, as the file has them."""
    marks = []
    try:
        for item in listed:
            start, end = int(item["start"]), int(item["end"])
            if not 0 <= start < end <= len(raw):
                raise ValueError
            kind, detail = (cell_text(item.get(key), where) for key in ("kind", "detail"))
            if span := nearest_span(text, cell_text(raw[start:end], where), start):
                marks.append(Mark(*span, str(item.get("role") or TAG), kind, detail))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(
            f"{where}: {some([listed])} are not marks in its {len(raw):,} characters. "
            'Write: [{"start": 0, "end": 4, "kind": "PER"}].'
        ) from None
    return marks


def _with_named_tags(row: Row) -> Row:
    """A data set keeps a sentence's tags as numbers."""
    tags = {
        column: [names[number] for number in cell]
        for column, names in (row.class_names or {}).items()
        if isinstance(cell := row.fields.get(column), list)
    }
    return replace(row, fields={**row.fields, **tags}) if tags else row
