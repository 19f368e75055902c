"""One pass over a table's rows: which columns it reads, and what it must refuse in them.

Some cells would pass for answers and are none: assertions, several labels, a total. And no answer may reach
its own prompt.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from promptsearch.data.cells import answers_in, flags_in, label_key
from promptsearch.data.columns import Column, Row, note_columns, plain_name
from promptsearch.errors import InputError, some
from promptsearch.records import Example
from promptsearch.template import mask_column

# Beside an answer that is no class, these sort the rows.
_CLASS_NAMES = ("class", "category", "sentiment", "polarity")
_SURELY_ANSWERS = ("label", "labels", "objlabel", "object", "objects")

# The kinds of promptfoo's assertions, as it writes them in a table. A plain word counts only in its column.
_KIND = (
    r"icontains|i?contains-\w+|is-(?:json|html|sql|xml|refusal|valid-[\w-]+)|starts-with|(?:llm|search)-rubric"
    r"|model-graded-\w+|g-eval|answer-relevance|context-(?:recall|relevance|faithfulness)|rouge-n"
)
_PLAIN_KIND = (
    "contains|equals|regex|similar|javascript|python|fn|eval|grade|factuality|levenshtein|bleu|classifier"
    "|moderation|webhook|latency|cost|perplexity"
)
_THRESHOLD = r"(?:\([\d.]+\))?"
_ASSERTION = re.compile(rf"(?:not-)?(?:(?:{_KIND}){_THRESHOLD}(?::|$)|(?:contains|equals|regex):\S)")
_PLAIN_ASSERTION = re.compile(rf"(?:not-)?(?:{_PLAIN_KIND})(?:{_THRESHOLD}:|\([\d.]+\)$)|file://")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_MISSING = re.compile(r"(?i)nan|n/?a|null|none|[-?]")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#(?:DIV/0|REF|VALUE|NUM|NULL)!|#NAME\?")
_HTML_ENTITY = re.compile(r"&#?\w+;")

_ALIASES = ("aliases", "objaliases")
# The lists of right answers that stand beside a single one. The last is PopQA's.
_LISTS = {"answer": "answers", "object": "objects", "obj": "possibleanswers"}
_OTHER_SPELLINGS = "(?:text|name|str|string|id|idx|index|uri|aliases)?"
_FEWEST_ROWS_TO_TELL = 4


def _refuse_assertion(answer: str, column: str, where: str) -> None:
    if _ASSERTION.match(answer) or (column.startswith("__") and _PLAIN_ASSERTION.match(answer)):
        raise InputError(
            f"{where}: {some([answer])} in the column {column!r} is an assertion, and no answer. Write the "
            "answer alone, and say how it is judged with --metric."
        )


def _several_labels(labels: object, where: str) -> InputError:
    return InputError(
        f"{where}: {some([labels])} is several labels, and a classifier takes one for each row. Keep one, or "
        "give --multi-label. If it is one label's name, list it in --labels."
    )


class _SeenLabels:
    """The labels of a classifier's rows. Some can be judged only beside all the others."""

    def __init__(self, given: Collection[str]) -> None:
        self._given = given
        self._rows: Counter[str] = Counter()
        self._places: dict[str, str] = {}
        self._last = ""

    def add(self, labels: Sequence[str], where: str) -> None:
        if len(labels) > 1 and len(set(map(label_key, labels))) > 1:
            raise _several_labels(list(labels), where)
        self._last = labels[0]
        self._rows[self._last] += 1
        self._places.setdefault(self._last, where)

    def check(self) -> None:
        known = {*self._given, *map(label_key, self._rows)}
        for label, where in self._places.items():
            if label_key(label) not in self._given and _joins_labels(label, known):
                raise _several_labels(label, where)
        numbers = {label for label in self._rows if _NUMBER.fullmatch(label_key(label))}
        words = self._rows.keys() - numbers
        # Data sets write -1 for no label.
        if numbers == {self._last} != {"-1"} and len(words) > 1:
            self._refuse_if_alone(self._last, "the only number among the labels, as in a row of totals")
        if len(numbers) > 1 and words == {first := next(iter(self._rows))}:
            self._refuse_if_alone(first, "the only label that is no number, as in a row of units")
        for word in sorted(words) if not self._given else ():
            is_missing = len(numbers) > len(words) and _MISSING.fullmatch(word)
            if is_missing or _SPREADSHEET_ERROR.fullmatch(word):
                raise InputError(
                    f"{self._places[word]}: {some([word])} would become a label. Empty such cells, or name "
                    "the labels with --labels."
                )

    def _refuse_if_alone(self, label: str, reason: str) -> None:
        if self._rows[label] == 1 and label_key(label) not in self._given:
            raise InputError(
                f"{self._places[label]}: {some([label])} is {reason}. Remove the row, or list the label in "
                "--labels."
            )


def _joins_labels(label: str, known: Collection[str]) -> bool:
    """A name may hold a comma or a bar, so those join labels only if each part is one."""
    if ";" in _HTML_ENTITY.sub("", label).strip(";"):
        return True
    parts = [label_key(part.strip("(){}[]'\" ")) for part in re.split("[,|\n]", label)]
    return len(parts) > 1 and all(part in known for part in parts)


def _refuse_leaks(answers: Collection[str], main: str, variables: Mapping[str, str], where: str) -> None:
    """Refuse an input, or a template's variable, whose column is one of `answers` or spells it otherwise."""
    if plain_name(main) in map(plain_name, answers):
        raise InputError(
            f"{where}: the column {main!r} would be both the input and the answer, so the model would be "
            "shown what it is asked. Name two columns, with --input-column and --answer-column."
        )
    # LAMA's obj_label stands beside obj and obj_uri.
    stems = {stem for name in map(plain_name, answers) for stem in (name, name.removesuffix("label") or name)}
    stems |= {_LISTS[stem] for stem in stems & _LISTS.keys()}
    twins = re.compile(f"(?:{'|'.join(map(re.escape, stems))}){_OTHER_SPELLINGS}")
    for variable, column in variables.items() if answers else ():
        if twins.fullmatch(plain_name(column)) or plain_name(column) in _ALIASES:
            raise _leak(variable, f"{where}: the column {column!r} holds the row's true answer")


class _Copies:
    """Finds a variable that gives the answer away in every row, whatever its column is called."""

    def __init__(self, variables: Iterable[str], like_labels: Iterable[str]) -> None:
        self._rows = 0
        self._equal = set(variables)
        # A column that is named like a label may spell each class in another way, as "positive" for 1.
        self._spellings: dict[str, dict[str, str]] = {variable: {} for variable in like_labels}

    def add(self, example: Example) -> None:
        self._rows += 1
        if not (self._equal or self._spellings):
            return
        true = list(map(label_key, example.answers))
        for variable in list(self._equal):
            shown = set(map(label_key, answers_in(example.columns[variable], f"Row {example.row}")))
            if not shown or not shown <= set(true):
                self._equal.remove(variable)
        for variable, spellings in list(self._spellings.items()):
            if spellings.setdefault(true[0], example.columns[variable]) != example.columns[variable]:
                del self._spellings[variable]

    def check(self, source: str) -> None:
        respelled = [
            variable
            for variable, spellings in self._spellings.items()
            if 1 < len(set(spellings.values())) == len(spellings) <= self._rows / 2
        ]
        if self._rows >= _FEWEST_ROWS_TO_TELL and (found := [*sorted(self._equal), *respelled]):
            raise _leak(found[0], f"{source}: the column {found[0]!r} repeats the true answer in every row")


def _leak(variable: str, cause: str) -> InputError:
    if mask_column(variable):
        written, literal = f"[{variable}]", "Name the column of sentences there"
    else:
        written, literal = f"{{{variable}}}", f"To show it as text, write <{variable}> or {{ {variable} }}"
    return InputError(
        f"{cause}, which {written} would put into its own prompt. {literal}. If the answers are in another "
        "column, name that with --answer-column."
    )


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
    _copies: _Copies | None = None
    _list_lengths: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._seen = _SeenLabels(self.labels)

    def note(self, row: Row, roles: Mapping[str | None, str] | None = None) -> None:
        """Keep for the run's record the row's columns, with the roles of those that are read."""
        self._roles = self._roles or note_columns(self.source, row.fields)
        if not self._roles.keys() >= row.fields.keys():
            self._roles |= {name: "" for name in row.fields if name not in self._roles}
        self._roles |= {name: role for name, role in (roles or {}).items() if name and name in self._roles}

    def columns(
        self,
        row: Row,
        inputs: Sequence[str],
        answer: str | None,
        variables: Mapping[str, str],
        sources: Iterable[str] = (),
    ) -> None:
        """`variables` has each placeholder's column. From the `sources`, a task makes its answers."""
        if self._settled == (settled := (tuple(row.fields), *inputs, answer)):
            return
        self._settled, self._name = settled, answer
        roles: dict[str | None, str] = dict.fromkeys(variables.values(), "template")
        self.note(row, {**roles, **dict.fromkeys(inputs, "input"), answer: "answer"})
        for main in inputs:
            if self.reads_answers:
                _refuse_leaks([*filter(None, [answer]), *sources], main, variables, row.where)
            elif self.predicts:
                _refuse_leaks([*self._unread_answers(row, inputs), *sources], main, variables, row.where)
        is_chosen = self.is_named or plain_name(answer or "") == plain_name(self.answer.preferred or "")
        others = [name for name in row.fields if name not in (*inputs, answer, *variables.values())]
        may_have_rivals = answer and not is_chosen and not sources
        self._rivals = list(filter(self._rivals_it, others)) if may_have_rivals else []

    def class_of(self, cell: object, where: str) -> tuple[str, ...] | None:
        """Give the class that a one-hot list stands for, or None if the cell is no such list."""
        if (flags := flags_in(cell)) is None:
            return None
        if sum(flags) > 1:
            raise _several_labels(cell, where)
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
            _refuse_assertion(answer, self._name or "", row.where)
        if self.classifies:
            self._seen.add(example.answers, row.where)
            self._refuse_uneven_lists(row)
        if self._copies is None:
            like_labels = [name for name in example.columns if self.classifies and self.answer.find([name])]
            self._copies = _Copies(example.columns, like_labels)
        self._copies.add(example)
        return example

    def finish(self) -> None:
        if self._copies:
            self._copies.check(self.source)
        self._seen.check()

    def _unread_answers(self, row: Row, inputs: Sequence[str]) -> list[str]:
        """Where no answer is needed, a column such as `category` may be there for the template."""
        if self.is_named or self.answer.preferred:
            return [self.answer.preferred or self.answer.names[0]]
        sure = _SURELY_ANSWERS if self.classifies else (*_SURELY_ANSWERS, "answer", "answers")
        return [
            name
            for name, cell in row.fields.items()
            if name not in inputs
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
                    "classifier takes one for each row. Keep one, or give --multi-label."
                )
