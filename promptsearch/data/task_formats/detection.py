"""Which format a file is in, told from its content, and which task that implies."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from promptsearch.data.columnar import is_columnar
from promptsearch.data.columns import Column, Request, Row
from promptsearch.data.conllu import is_conllu
from promptsearch.data.files import as_path, open_text
from promptsearch.data.tables import Data, is_path, read_rows
from promptsearch.data.task_formats import nested, tagged, winograd
from promptsearch.data.workbooks import is_workbook
from promptsearch.errors import InputError, muting_warnings, no_such_file

_HEAD = 200_000


class Format(NamedTuple):
    name: str
    tasks: tuple[str, ...]
    """The first is the one that the format implies."""
    matches: Callable[[str], object]
    read: Callable[[Path], Iterator[tuple[int, dict[str, object]]]]
    """Each row with its line, or its place in the file."""


def _like(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.DOTALL | re.IGNORECASE).match


_FORMATS = (
    Format("SQuAD", ("reading",), _like(r'\{(?=.*?"qas").*?"paragraphs"\s*:\s*\['), nested.read_squad),
    Format("MRQA", ("reading",), _like(r'\{.*?"qas"\s*:\s*\['), nested.read_mrqa),
    Format("SemEval XML", ("aspect",), _like(r"<.*?<sentence\b"), nested.read_semeval),
    Format("ARTS", ("aspect",), _like(r'\{\s*"[^"]*"\s*:\s*\{.{0,5000}?"term"\s*:'), nested.read_arts),
    Format("WSC XML", ("winograd",), _like(r"<.*?<schema\b"), winograd.read_collection),
    Format(
        "perturbed WSC",
        ("winograd",),
        _like(r"(?=.{0,2000}?\bpron_index\b).{0,2000}?\btext_original\b"),
        winograd.read_perturbed,
    ),
    Format("WSC273", ("winograd",), _like(r'\{[^\n]*"context_options"'), winograd.read_filled),
    Format("SemEval task 8", ("relation",), _like(r'\d+\s+"[^\n]*<e1>'), tagged.read_task_8),
    Format(
        "WinoBias",
        ("winograd",),
        _like(r"\d+ [^\n\t]*\[[\w ]+\][^\n\t]*\[(?:s?he|him|her|his)\]"),
        winograd.read_winobias,
    ),
    Format("PubTator", ("entities",), _like(r"\w+\|t\|"), tagged.read_pubtator),
    Format("CoNLL-U", ("pos",), is_conllu, tagged.read_words),
    Format("CoNLL", ("entities", "pos"), tagged.has_entity_tags, tagged.read_columns),
    Format("CoNLL", ("pos", "entities"), tagged.has_columns, tagged.read_columns),
    Format(
        "AdvGLUE",
        ("inference", "matching", "sentiment"),
        _like(r'\{\s*"(?:sst2|qqp|mnli|mnli-mm|qnli|rte)"\s*:\s*\['),
        nested.read_advglue,
    ),
)
_TELLING_COLUMNS = (
    ("choice", "context", "ans2"),
    ("reading", "context", "question"),
    ("relation", "token", "subj_start"),
    ("inference", "premise", "hypothesis"),
    ("inference", "sentence2", "gold_label"),
    ("matching", "question1", "question2"),
    ("matching", "#1 String", "#2 String"),
    ("entities", "tokens", "ner_tags"),
    ("winograd", "text", "pronoun"),
    ("questions", "question", "answer"),
    ("questions", "question", "answers"),
    ("questions", "context", "aliases"),
)


def format_of(data: Data) -> Format | None:
    """None for a table. A pipe can be read only once, so it is taken for one."""
    if not is_path(data) or not (path := as_path(str(data))).is_file():
        return None
    if is_columnar(path) or is_workbook(path):
        return None
    with muting_warnings(), open_text(path) as file:
        head = file.head(_HEAD).lstrip("\ufeff \t\n")
    # So that JSON under a fence or a comment is refused as such, and not as a table.
    head = re.sub(r"\A(?:```|//)[^\n]*\n", "", head)
    return next((form for form in _FORMATS if form.matches(head)), None)


def task_of(data: Data, *, by_columns: bool) -> str | None:
    """With `by_columns`, a table's header may tell too."""
    if by_columns and is_path(data) and not as_path(str(data)).exists():
        raise no_such_file(data)
    if found := format_of(data):
        return found.tasks[0] if by_columns or found.matches is not tagged.has_columns else None
    if by_columns and (not is_path(data) or as_path(str(data)).is_file()) and not isinstance(data, Iterator):
        for task, *names in _TELLING_COLUMNS:
            columns = [Column(name, (name,)) for name in names]
            with suppress(InputError, StopIteration), muting_warnings():
                first = next(read_rows(data, Request(columns)))
                if all(column.find(first.fields) for column in columns):
                    return task
    return None


def task_rows(data: Data, task: str, request: Request) -> Iterator[Row]:
    """The rows of one of the task's own formats, or else of a table."""
    found = format_of(data)
    # Short texts with a label after each look like two columns of tags.
    if found is None or (task not in found.tasks and found.matches is tagged.has_columns):
        yield from read_rows(data, request)
    elif task not in found.tasks and any(task in form.tasks for form in _FORMATS):
        raise InputError(f"{data} is in the format {found.name}, which is for --task={found.tasks[0]}.")
    else:
        path, number = as_path(str(data)), 0
        try:
            for number, fields in found.read(path):
                if fields.pop("task", task) == task:
                    yield Row(number, f"{path}, row {number}", fields)
        except InputError:
            raise
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            place = f"after row {number}" if number else "at its first row"
            cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is of the wrong kind"
            raise InputError(f"{path} breaks the format {found.name} {place}: {cause}. Mend it.") from error
