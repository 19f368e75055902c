"""One pass over a table's rows: which columns it reads, and what it must refuse in them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from promptsearch.data.cells import answers_in, flags_in, label_key
from promptsearch.data.checks.answers import SeenLabels, refuse_assertion, several_labels
from promptsearch.data.checks.leaks import Copies, refuse_leaks
from promptsearch.data.columns import Column, Row, note_columns, plain_name
from promptsearch.errors import InputError, some
from promptsearch.records import Example

# Beside an answer that is no class, these sort the rows.
_CLASS_NAMES = ("class", "category", "sentiment", "polarity")
_SURELY_ANSWERS = ("label", "labels", "objlabel", "object", "objects")


@dataclass
class Reading:
    """Give it each row's `columns` and then its `example`, and call `finish` after the last row."""

    source: str
    answer: Column
    is_named: bool
    """Whether the user named the answer's column."""
    reads_answers: bool
    predicts: bool
    """Whether the model is asked for the answers, though they may not be read."""
    classifies: bool
    labels: Collection[str]
    """The keys of those that are known beforehand."""
    spelled: Callable[[str], str] = str
    _roles: dict[str, str] = field(default_factory=dict)
    _settled: object = None
    _rivals: list[str] = field(default_factory=list)
    _name: str | None = None
    _copies: Copies | None = None
    _list_lengths: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._seen = SeenLabels(self.labels)

    def note(self, row: Row, roles: Mapping[str | None, str] | None = None) -> None:
        """Keep for the run's record the row's columns, with the roles of those that are read."""
        self._roles = self._roles or note_columns(self.source, row.fields)
        if not self._roles.keys() >= row.fields.keys():
            self._roles |= {name: "" for name in row.fields if name not in self._roles}
        self._roles |= {name: role for name, role in (roles or {}).items() if name and name in self._roles}

    def columns(
        self,
        row: Row,
        main: str,
        answer: str | None,
        variables: Mapping[str, str],
        sources: Iterable[str] = (),
    ) -> None:
        """`variables` has each placeholder's column. From the `sources`, a task makes its answers."""
        if self._settled == (settled := (tuple(row.fields), main, answer)):
            return
        self._settled, self._name = settled, answer
        self.note(row, {**dict.fromkeys(variables.values(), "template"), main: "input", answer: "answer"})
        if self.reads_answers:
            refuse_leaks([*filter(None, [answer]), *sources], main, variables, row.where)
        elif self.predicts:
            refuse_leaks([*self._unread_answers(row, main), *sources], main, variables, row.where)
        is_chosen = self.is_named or plain_name(answer or "") == plain_name(self.answer.preferred or "")
        others = [name for name in row.fields if name not in (main, answer, *variables.values())]
        may_have_rivals = answer and not is_chosen and not sources
        self._rivals = list(filter(self._rivals_it, others)) if may_have_rivals else []

    def class_of(self, cell: object, where: str) -> tuple[str, ...] | None:
        """Give the class that a one-hot list stands for, or None if the cell is no such list."""
        if (flags := flags_in(cell)) is None:
            return None
        if sum(flags) > 1:
            raise several_labels(cell, where)
        classes = set(map(str, range(len(flags))))
        if self.labels and all(map(str.isdecimal, self.labels)) and not classes >= set(self.labels):
            raise InputError(
                f"{where}: {some([cell])} is one-hot, so the classes are 0 to {len(flags) - 1}. Give "
                "--labels with those numbers."
            )
        return tuple(str(place) for place, flag in enumerate(flags) if flag)

    def example(self, example: Example, row: Row) -> Example:
        for rival in self._rivals:
            self._compare(row, example, rival)
        if not example.answers:
            return example
        for answer in example.answers:
            refuse_assertion(answer, self._name or "", row.where)
        if self.classifies:
            self._seen.add(example.answers, row.where)
            self._refuse_uneven_lists(row)
        if self._copies is None:
            like_labels = [name for name in example.columns if self.classifies and self.answer.find([name])]
            self._copies = Copies(example.columns, like_labels)
        self._copies.add(example)
        return example

    def finish(self) -> None:
        if self._copies:
            self._copies.check(self.source)
        self._seen.check()

    def _unread_answers(self, row: Row, main: str) -> list[str]:
        """Where no answer is needed, a column such as `category` may be there for the template."""
        if self.is_named or self.answer.preferred:
            return [self.answer.preferred or self.answer.names[0]]
        sure = _SURELY_ANSWERS if self.classifies else (*_SURELY_ANSWERS, "answer", "answers")
        return [
            name
            for name, cell in row.fields.items()
            if name != main
            and self.answer.find([name])
            and (plain_name(name) in sure or label_key(str(cell)) in self.labels)
        ]

    def _rivals_it(self, name: str) -> bool:
        read = plain_name(self._name or "")
        if (read, plain_name(name)) == ("objlabel", "obj"):  # Google-RE's holds an identifier.
            return False
        if not self.classifies and plain_name(name) in _CLASS_NAMES and read not in _CLASS_NAMES:
            return False
        return self.answer.find([name]) is not None

    def _compare(self, row: Row, example: Example, rival: str) -> None:
        cell, other = row.fields.get(self._name or ""), row.fields[rival]
        if any(isinstance(item, dict | list) for item in (other if isinstance(other, list) else [other])):
            return
        theirs = {label_key(self.spelled(answer)) for answer in answers_in(other, row.where)}
        if theirs and str(other) != str(cell) and theirs.isdisjoint(map(label_key, example.answers)):
            raise InputError(
                f"{row.where}: the columns {self._name!r} and {rival!r} both fit the answer, and differ: "
                f"{some(['' if cell is None else cell, other])}. Name the right one with --answer-column."
            )

    def _refuse_uneven_lists(self, row: Row) -> None:
        """Beside [2], the list [0, 1] is two labels and not one-hot."""
        cell = row.fields.get(self._name or "")
        if isinstance(cell, list) or (isinstance(cell, str) and cell.startswith("[")):
            flags = flags_in(cell)
            self._list_lengths.add(len(flags) if flags else 1)
            if len(self._list_lengths) > 1:
                raise InputError(
                    f"{row.where}: the lists of labels differ in length, so some hold several labels, and a "
                    "classifier takes one for each row. Keep one, or make a classifier for each label."
                )
