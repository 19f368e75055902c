"""From a task's files to examples, and back to rows."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from promptsearch.data.columns import Column, Row
from promptsearch.data.examples import ExampleReader, Wanted, answers_in, cell_text
from promptsearch.data.formats.detection import task_rows
from promptsearch.data.tables import Data, Request
from promptsearch.errors import InputError, some
from promptsearch.records import Example, Mark
from promptsearch.tasks.labels import label_key
from promptsearch.tasks.layout import field_named, offset, unpacked
from promptsearch.tasks.marks import ANSWER, TAG, tags_as_answer
from promptsearch.tasks.reading import Reading
from promptsearch.tasks.tagging import Tagging
from promptsearch.tasks.task import Task
from promptsearch.text.spans import nearest_span

# PAWS writes its sentences as Python's bytes.
_BYTES = re.compile(r"""b(['"]).*\1""", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class TaskReader(ExampleReader):
    task: Task
    texts: bool = True

    def _column(self, role: Any) -> Column:
        usual = super()._column(role)
        own = self.task.layout.inputs if role == "input" else self.task.layout.answers
        chosen = self.input_column if role == "input" else self.answer_column
        return usual if chosen or not own else replace(usual, names=own)

    def _read(self, data: Data, answers: Wanted) -> Iterator[Example]:
        layout = self.task.layout
        others = {
            name: Column(f"{{{name}}}", (*layout.columns.get(name, ()), name), "Name it so in the header")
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
        )
        for row in task_rows(_with_named_tags(data), self.task.name, request):
            yield self._example(row, others, answers)

    def _example(self, row: Row, others: Mapping[str, Column], answers: Wanted) -> Example:
        layout, where = self.task.layout, row.where
        made = layout.convert(dict(row.fields), self._named_answer(row), where) if layout.convert else {}
        fields = {**row.fields, **made}
        main = "input" if "input" in made else self._column("input").require(fields, where)
        text = _text(fields[main], where)
        columns = {name: _text(fields[each.require(fields, where)], where) for name, each in others.items()}
        given = (
            () if answers == "unread" else self._answers(fields, made, where, required=answers == "required")
        )
        raw = fields[main] if isinstance(fields[main], str) else text
        listed = unpacked(fields.get("marks")) or ()
        # Another task's table may have a column of that name for something else.
        marks = (
            _marks(listed, raw, text, where)
            if isinstance(listed, list) or isinstance(self.task, Tagging)
            else []
        )
        for role, phrase in [*((each, columns[each]) for each in layout.marked), *self._answer_in(given)]:
            start = offset(field_named(fields, f"{role}_start", *(("from",) * (role == "aspect"))))
            if all(each.role != role for each in marks) and (span := nearest_span(text, phrase, start)):
                marks.append(Mark(*span, role, cell_text(field_named(fields, f"{role}_type"), where)))
        variants = unpacked(fields.get("variants"))
        example = Example(
            text,
            given,
            row.number,
            row.fields,
            relation=str(fields.get("set", "")) if "idx" in fields or self.relation else "",
            columns=columns,
            marks=tuple(sorted(marks)),
            variants={
                name: self._example(Row(row.number, where, each), others, answers)
                for name, each in (variants.items() if isinstance(variants, Mapping) else ())
                if isinstance(each, Mapping)
            },
        )
        is_tagged = given == (TAG,) and isinstance(self.task, Tagging)
        return replace(example, answers=tags_as_answer(example)) if is_tagged else example

    def _named_answer(self, row: Row) -> str | None:
        if self.answer_column or "answer" not in self.preferred:
            return self.answer_column
        return Column("answer", (self.preferred["answer"],)).find(row.fields)

    def _answers(
        self, fields: Mapping[str, Any], made: Mapping[str, Any], where: str, *, required: bool
    ) -> tuple[str, ...]:
        layout, column = self.task.layout, self._column("answer")
        own = next((each for each in layout.answers if each in made), None)
        name = own or (column.require(fields, where) if required else column.find(fields))
        given = answers_in(fields[name], where) if name else ()
        return (
            tuple(layout.spellings.get(label_key(each), each) for each in given)
            if layout.spellings
            else given
        )

    def _answer_in(self, given: tuple[str, ...]) -> list[tuple[str, str]]:
        return [(ANSWER, given[0])] if given and isinstance(self.task, Reading) else []


def reader_for(task: Task | None, *columns: Any, texts: bool) -> ExampleReader:
    """The other arguments are those of `ExampleReader`."""
    return TaskReader(*columns, task=task) if task else replace(ExampleReader(*columns), texts=texts)


def as_row(example: Example, task: Task) -> dict[str, Any]:
    """Fields from which the task's reader makes the same example."""
    is_tagged = isinstance(task, Tagging)
    one = {"label": example.answers[0]} if example.answers else {}
    answers = {} if is_tagged else {"answers": list(example.answers)} if task.writes else one
    marks = [{key: value for key, value in each._asdict().items() if value != ""} for each in example.marks]
    return {
        "input": example.input,
        **example.columns,
        **answers,
        **({"marks": marks} if marks or is_tagged else {}),
    }


def _text(value: object, where: str) -> str:
    text = cell_text(value, where)
    if _BYTES.fullmatch(text):
        with suppress(SyntaxError, ValueError, AttributeError):
            return cell_text(ast.literal_eval(text).decode(), where)
    return text


def _marks(listed: Any, raw: str, text: str, where: str) -> list[Mark]:
    """Offsets count the characters of the `raw` text, as the file has them."""
    marks = []
    try:
        for each in listed:
            start, end = int(each["start"]), int(each["end"])
            if not 0 <= start < end <= len(raw):
                raise ValueError
            kind, detail = (cell_text(each.get(key), where) for key in ("kind", "detail"))
            if span := nearest_span(text, cell_text(raw[start:end], where), start):
                marks.append(Mark(*span, str(each.get("role") or TAG), kind, detail))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(
            f"{where}: {some([listed])} are not marks in its {len(raw):,} characters. "
            'Write: [{"start": 0, "end": 4, "kind": "PER"}].'
        ) from None
    return marks


def _with_named_tags(data: Any) -> Any:
    """A `datasets.Dataset` keeps tags as numbers, and their names in its features."""
    features = getattr(data, "features", None) or {}
    inner = {key: getattr(each, "feature", None) for key, each in features.items()}
    names = {key: each.names for key, each in inner.items() if each is not None and hasattr(each, "names")}
    if not names:
        return data
    return [row | {key: [own[each] for each in row[key]] for key, own in names.items()} for row in data]
