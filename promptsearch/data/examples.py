"""From rows to examples: which column is what, and what a cell's text is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from promptsearch.choices import Match
from promptsearch.data.cells import NO_LABEL, PURPOSE_COLUMN, answers_in, cell_text, flags_in, labels_in
from promptsearch.data.checks.reading import Reading
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.conversations import MESSAGES, documents_text, turns_text
from promptsearch.data.files import as_path, read_json
from promptsearch.data.relations import relation_column, relation_key
from promptsearch.data.sampling import streamed_sample
from promptsearch.data.shared_tables import rows_of_relation
from promptsearch.data.tables import Data, Part, can_read_again, describe, is_path, read_rows, source_of
from promptsearch.errors import InputError, some, warn
from promptsearch.messages import HISTORY
from promptsearch.records import Example
from promptsearch.template import column_named, has_mask, mask_column, turns_column

# The labels come first, because Google-RE's `sub` and `obj` hold identifiers.
_INPUT_NAMES = (
    "input",
    "sub_label",
    "subject",
    "subj",
    "sub",
    "x",
    "head",
    "entity",
    "text",
    "sentence",
    "masked_sentences",
    "masked_sentence",
)
_ANSWER_NAMES = ("obj_label", "object", "objects", "obj", "y", "tail", "answer", "answers", "label", "target")
TEXT_NAMES = (
    *("input", "text", "sentence", "review", "reviews", "review_text", "tweet", "comment", "question"),
    *("message", "content", "body", "document", "utterance", "x"),
)
LABEL_NAMES = ("label", "labels", "class", "category", "sentiment", "polarity", "target", "answer", "y")
_SUBJECT_ID = Column("subject id", ("sub_uri", "sub_id", "sub_w"))
_OBJECT_ID = Column("object id", ("obj_uri", "obj_id", "obj_w"))
_OF_FACTS = (_SUBJECT_ID, _OBJECT_ID)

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
    labels: frozenset[str] = frozenset()
    """Those that the user gave, in lower case. They tell whether a class goes by its name or its number."""
    predicts: bool = False
    """Whether a model is asked for the rows' answers, so that no prompt may show them even if unread."""
    multi_label: bool = False

    @property
    def named(self) -> dict[str, str]:
        """By role, the columns that were chosen. A number says nothing about another file."""
        chosen = {"input": self.input_column, "answer": self.answer_column}
        return {role: name for role, name in chosen.items() if name and not _parts(name)[0].isdecimal()}

    def labelled(self, data: Data) -> list[Example]:
        return self.all(data, "required")

    def all(self, data: Data, answers: Wanted) -> list[Example]:
        return list(self.each(data, answers))

    def sampled(self, data: Data, limit: int | None, seed: int, match: Match = "row") -> list[Example]:
        """Labelled rows: only the sample where a file is streamed, and else all, to be sampled later."""
        if limit is None or match != "row" or not can_read_again(data):
            return self.labelled(data)
        return streamed_sample(self.each(data, "required"), limit, seed)

    def each(self, data: Data, answers: Wanted) -> Iterator[Example]:
        """Stream the rows; of `relation` only, where the rows name theirs."""
        if isinstance(data, Part):
            yield from (
                row for place, row in enumerate(self.each(data.whole, answers)) if place in data.places
            )
            return
        wanted, is_empty = self.relation and relation_key(self.relation), True
        named: dict[str, None] = {}
        for example in self._of_relation(data, answers):
            if example.relation:
                named[example.relation] = None
            elif wanted and not named:
                _refuse_another_column(example, wanted, data)
            if not (wanted and example.relation) or relation_key(example.relation) == wanted:
                is_empty = False
                # Texts keep their fields, since some of them are written out to be labelled.
                yield replace(example, fields={}) if answers == "unread" and not self.texts else example
        if is_empty:
            reason = f"no row of the relation {self.relation}, only of {some(named)}" if named else "no rows"
            raise InputError(f"{describe(data)} has {reason}. Check that it is the right file.")
        if len(named) > 1 and not wanted:
            warn(f"{describe(data)} mixes the relations {some(named)}. Choose one with --relation.")

    def finds_relation(self, files: Iterable[Data | None], rows: Iterable[Example]) -> bool:
        """Tell whether the rows that it read name their relation, or one of their files is named after it."""
        names = (Path(str(data)).name.partition(".")[0] for data in files if is_path(data))
        is_named_after = relation_key(self.relation or "") in map(relation_key, names)
        return is_named_after or any(row.relation for row in rows)

    def unlabelled(self, data: Data) -> Iterator[Example]:
        """Stream the inputs. A text file with no header has one on each line."""
        return self._examples(data, "unread")

    def _of_relation(self, data: Data, answers: Wanted) -> Iterable[Example]:
        """Give at least the rows of the wanted relation."""
        if not self.relation:
            return self._examples(data, answers)
        way = answers, repr(replace(self, relation=relation_column(self.relation).preferred))
        return rows_of_relation(self.relation, data, way, lambda: self._examples(data, answers))

    def _examples(self, data: Data, answers: Wanted) -> Iterator[Example]:
        """Read them, with a warning if they are conversations of which the prompt sends only the end."""
        loses_turns = self.predicts and HISTORY not in map(column_named, self.columns)
        for example in self._read(data, answers):
            if loses_turns and example.fields.get(HISTORY) and MESSAGES.find(example.fields):
                loses_turns = False
                warn(
                    f"Row {example.row} has earlier turns, which this prompt does not send. To send them, "
                    'add the message {"role": "placeholder", "content": "{history}"}.'
                )
            yield example

    def field_of(self, role: Literal["input", "answer"], example: Example) -> str:
        """Its name among the row's own fields."""
        if role == "input" and len(self.input_fields(example.fields, f"Row {example.row}")) > 1:
            raise InputError("This command changes one column. Give --input-column only one.")
        return self._column(role).require(example.fields, f"Row {example.row}")

    def input_fields(self, fields: Iterable[str], where: str) -> dict[str, str]:
        """Give the input's field, or those that it joins, each with the user's name for it."""
        fields, name = list(fields), self.input_column or self.preferred.get("input", "")
        parts = [Column("input", (part,), "Add it, or change --input-column") for part in _parts(name)]
        is_joined = len(parts) > 1 and Column("input", (name,)).find(fields) is None
        # A predictor of several columns also takes rows that have none of them, such as plain texts.
        if is_joined and (self.input_column or any(part.find(fields) for part in parts)):
            return {part.require(fields, where): part.names[0] for part in parts}
        return {self._column("input").require(fields, where): name}

    def _column(self, role: Literal["input", "answer"]) -> Column:
        chosen, of_texts, of_facts = {
            "input": (self.input_column, TEXT_NAMES, _INPUT_NAMES),
            "answer": (self.answer_column, LABEL_NAMES, _ANSWER_NAMES),
        }[role]
        usual = (*of_texts, *of_facts) if self.either_kind else of_texts if self.texts else of_facts
        remedy = f"Give its name with --{role}-column, or, if the file has no header, each column's number"
        # Of several columns, the first finds the header.
        first = _parts(chosen or self.preferred.get(role, ""))[:1] if role == "input" else []
        if chosen:
            names = first if first and first[0].isdecimal() else [chosen, *first]
            return Column(role, tuple(dict.fromkeys(names)), remedy)
        return Column(role, tuple(dict.fromkeys([*usual, *first])), remedy, self.preferred.get(role))

    def _read(self, data: Data, answers: Wanted) -> Iterator[Example]:
        main, answer = self._column("input"), self._column("answer")
        others = {
            name: Column(f"{{{name}}}", (column_named(name),), "Add it, or change the template")
            for name in self.columns
        }
        relation = relation_column(self.relation)
        required = answers == "required"
        needed = [main, *([answer] if required else []), *others.values()]
        optional = [*([] if required else [answer]), *([] if self.texts else _OF_FACTS)]
        optional += [relation] if self.relation or not self.texts else []
        named = self.input_column is not None or self.answer_column is not None
        request = Request(
            needed,
            optional,
            may_be_bare=len(needed) == 1,
            labelled_texts=(self.texts or self.either_kind) and not others and not (named and required),
        )
        names: dict[Column, str | None] = {}
        variables: dict[str, str] = {}
        inputs: dict[str, str] = {}
        reading = self._reading(data, answers)
        for row in read_rows(data, request):
            # The first row settles the columns, so that a later row cannot fall back on another one.
            if not names:
                names = {column: column.find(row.fields) for column in optional}
                names |= {column: column.require(row.fields, row.where) for column in needed}
                if answers == "optional" and self.answer_column and len(row.fields) > 1:
                    answer.require(row.fields, row.where)
                inputs = self.input_fields(row.fields, row.where)
                variables = {name: str(names[column]) for name, column in others.items()}
                reading.note(row, {names[column]: column.role for column in optional if column is not answer})
            names[answer] = None if answers == "unread" else names[answer] or answer.find(row.fields)
            reading.columns(row, list(inputs), names[answer], variables)
            example = Example(
                input=joined(
                    [
                        (name, input_text(_cell(row, field, required=True), row.where, self._variable(name)))
                        for field, name in inputs.items()
                    ]
                ),
                answers=self._answers_in(row, names[answer], reading, required=required),
                row=row.number,
                fields=row.fields,
                relation=_relation_in(row, names.get(relation)),
                ids=None if self.texts else _ids_in(row, names[_SUBJECT_ID], names[_OBJECT_ID]),
                columns={
                    name: input_text(_cell(row, column, required=True), row.where, name)
                    for name, column in variables.items()
                },
            )
            yield reading.example(example, row)
        reading.finish()

    def _variable(self, input_column: str) -> str:
        """Give the variable of that column, if a template has one. Its cell may then hold documents."""
        return input_column if input_column in self.columns else ""

    def _reading(self, data: Data, answers: Wanted) -> Reading:
        return Reading(
            source_of(data),
            self._column("answer"),
            is_named=self.answer_column is not None,
            reads_answers=answers != "unread",
            predicts=self.predicts,
            classifies=self.texts and not self.multi_label,
            labels=self.labels,
        )

    def _answers_in(
        self, row: Row, column: str | None, reading: Reading, *, required: bool
    ) -> tuple[str, ...]:
        if column is None:
            return ()
        cell = _cell(row, column, required=required)
        names = (row.class_names or {}).get(column)
        if self.multi_label:
            labels = labels_in(cell, row.where, self.labels)
            labels = by_name(labels, names) if names and not self._goes_by_number(names) else labels
            # In a file of rows to label, an empty cell has not been filled in yet.
            is_open = column not in row.fields or (PURPOSE_COLUMN in row.fields and cell in (None, ""))
            return labels or (() if is_open else (NO_LABEL,))
        # A user's function may give a list for each row, as a tagger does.
        is_a_list = self.either_kind and sum(flags_in(cell) or ()) != 1
        if not (names or is_a_list) and (one_hot := reading.class_of(cell, row.where)) is not None:
            return one_hot
        answers = answers_in(cell, row.where)
        return by_name(answers, names) if names and not self._goes_by_number(names) else answers

    def _goes_by_number(self, names: Sequence[str]) -> bool:
        """A data set's names for its classes decide, unless the labels that were given are the numbers."""
        is_named = self.labels <= set(map(str.casefold, names))
        return bool(self.labels) and all(map(str.isdecimal, self.labels)) and not is_named


def _refuse_another_column(example: Example, relation: str, data: Data) -> None:
    """Or all of this file's rows would be used, where another file gave the relation its job."""
    for name, cell in example.fields.items():
        if (
            isinstance(cell, str)
            and cell.strip() not in (*example.question, *example.answers)
            and len(cell) < 100
            and relation_key(cell) == relation
        ):
            raise InputError(
                f"{describe(data)} names its relations in the column {name!r}. Give --relation={name}={cell}."
            )


def _parts(columns: str) -> list[str]:
    names = [name.strip() for name in columns.split(",") if name.strip()]
    if columns and not names:  # A column may be named by a comma or a space alone.
        return [columns]
    return list(dict.fromkeys(names))


def joined(texts: Sequence[tuple[str, str]]) -> str:
    """Give one input from the names and texts of its columns. Of several, each has a line after its name.

    >>> joined([("target_topic", "rents"), ("note", ""), ("tweet", "Too high.")])
    'target topic: rents\\ntweet: Too high.'
    """
    if len(texts) == 1:
        return texts[0][1]
    lines = (
        text if name.isdecimal() else f"{name.replace('_', ' ')}: {text}" for name, text in texts if text
    )
    return "\n".join(lines)


def by_name(numbers: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """A class of -1 is no answer."""
    return tuple(names[int(number)] for number in numbers if number.isdecimal() and int(number) < len(names))


def input_text(cell: object, where: str, placeholder: str = "") -> str:
    """Give the text of the input's cell, or of one that fills a `placeholder`, which may be a list."""
    if turns_column(placeholder):
        return turns_text(cell, where)
    if isinstance(cell, list) and placeholder and not mask_column(placeholder):
        return documents_text(cell, where)
    # LAMA keeps a sentence with a mask in a list.
    if isinstance(cell, list) and all(isinstance(item, str) for item in cell) and any(map(has_mask, cell)):
        cell = " ".join(cell)
    text = cell_text(cell, where)
    if placeholder and (column := mask_column(placeholder)) and not has_mask(text):
        raise InputError(f"{where}: {column} has no [MASK] to probe at. Mend or remove the row.")
    return text


def bear_metadata(data: object, key: str) -> list[str] | None:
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


def _relation_in(row: Row, name: str | None) -> str:
    return "" if (cell := _cell(row, name)) is None else str(cell).strip()


def _ids_in(row: Row, of_subject: str | None, of_object: str | None) -> tuple[str, str] | None:
    ids = str(_cell(row, of_subject) or ""), str(_cell(row, of_object) or "")
    return ids if all(ids) else None


def _cell(row: Row, name: str | None, *, required: bool = False) -> object:
    if name is None or name in row.fields:
        return None if name is None else row.fields[name]
    if (respelled := Column(name, (name,)).find(row.fields)) is not None:
        return row.fields[respelled]
    if required:
        raise InputError(f"{row.where}: the field {name!r} is missing. Add it, or remove the row.")
    return None
