"""What all parts of one command, or of one call of the library, have in common.

A command may open several problems and models, as a study does. Its caps on spending cover all their
requests, its provenance names all their inputs, and it is resumed as a whole.
"""

import functools
import inspect
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, cast

from promptsearch.attempts import Attempt
from promptsearch.choices import RELATION, is_a_name
from promptsearch.errors import no_such_file
from promptsearch.redaction import json_without_keys
from promptsearch.spending import CAPS, Spending

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

_FIELDS = "--request-fields"
INPUT_PATHS = frozenset(
    """answers contrast corpus data file json_schema names passages predictions prompts replies run shifted
    shots_from template_file test train transfer unfamiliar unlabelled""".split()  # noqa: SIM905
)


@dataclass
class Call:
    spending: Spending = field(default_factory=Spending)
    inputs: dict[str, str] = field(default_factory=dict)
    """The paths that the run was given, and with their digests the rows that it read from memory."""
    columns: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)
    """For each table, by its name and header: what each column was read as, or "" if it was left."""
    attempt: Attempt = field(default_factory=Attempt)
    tables: dict[Hashable, Any] | None = None
    """In a study of many relations, the tables that were read for one and hold the others too."""

    def take(self, settings: Mapping[str, object]) -> None:
        """Check and keep the paths among these settings, and hold to their caps."""
        self.inputs |= dict.fromkeys(checked_paths(settings), "")
        self.spending.limit(settings)


def checked_paths(settings: Mapping[str, Any]) -> Iterator[str]:
    """Check them at once, whether or not they would be read. A string in a list may be a row, and no path."""
    for name, value in settings.items():
        is_list = isinstance(value, list | tuple)
        for item in (value if is_list else [value]) if name in INPUT_PATHS else ():
            is_path = isinstance(item, os.PathLike) or (isinstance(item, str) and not is_list)
            if is_path and not is_a_name(name, item) and RELATION not in os.fspath(item):
                if not os.path.exists(path := os.path.expanduser(item)):  # noqa: PTH110, PTH111
                    raise no_such_file(item)
                yield os.path.abspath(path)  # noqa: PTH100


_call: ContextVar[Call | None] = ContextVar("call", default=None)
typed_command: ContextVar[tuple[str, ...]] = ContextVar("typed_command", default=())


@contextmanager
def typing_in(arguments: list[str]) -> Iterator[None]:
    """Keep the command for the run's record, without any key in it."""
    words = ["promptsearch"]
    for word in arguments:
        flag, equals, value = word.partition("=")
        if words[-1] == _FIELDS:
            word = json_without_keys(word)
        elif flag == _FIELDS and equals:
            word = f"{flag}={json_without_keys(value)}"
        words.append(word)
    token = typed_command.set(tuple(words))
    try:
        yield
    finally:
        typed_command.reset(token)


def spending() -> Spending:
    return current_call().spending


def inputs() -> dict[str, str]:
    return current_call().inputs


def columns_read() -> dict[tuple[str, ...], dict[str, str]]:
    return current_call().columns


def attempt() -> Attempt:
    return current_call().attempt


def current_call() -> Call:
    """Give that of the run in progress, or else a new one."""
    return _call.get() or Call()


def note_paths(settings: Mapping[str, object]) -> None:
    """Check the paths among settings that a run found for itself, and keep them for its provenance."""
    inputs().update(dict.fromkeys(checked_paths(settings), ""))


@contextmanager
def keeping(call: Call) -> Iterator[Call]:
    token = _call.set(call)
    try:
        yield call
    finally:
        _call.reset(token)


@contextmanager
def to_its_end(call: Call) -> Iterator[None]:
    """Hold a whole run. Only one that a cap, a server or the user has cut short can be resumed."""
    call.attempt.has_an_end = True
    try:
        yield
    except (Exception, GeneratorExit):
        if not call.attempt.is_cut_short:
            call.attempt.finish()
        raise
    call.attempt.finish()


@contextmanager
def part_of_the_run() -> Iterator[Call]:
    """Give a part its own inputs. What it spends counts for the whole."""
    whole = current_call()
    with keeping(Call(spending=whole.spending, attempt=whole.attempt, tables=whole.tables)) as part:
        yield part
    whole.inputs |= part.inputs
    whole.columns |= part.columns


def entry_point(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Make a public function open a call, unless one is in progress, and take the `CAPS` as keywords."""
    return _opening_a_call(function, CAPS)


def loader(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Do the same for one that only loads something, and takes no caps since they would end with it."""
    return _opening_a_call(function, ())


def _opening_a_call(
    function: Callable[Arguments, Outcome], caps: Sequence[str]
) -> Callable[Arguments, Outcome]:
    parameters = inspect.signature(function).parameters

    @functools.wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        settings = dict(zip(parameters, arguments, strict=False)) | keywords
        for name in caps:
            keywords.pop(name, None)
        if call := _call.get():
            call.take(settings)
            return function(*arguments, **keywords)
        with keeping(Call()) as call, to_its_end(call):
            call.take(settings)
            outcome = function(*arguments, **keywords)
        return cast("Outcome", _streamed(outcome, call)) if inspect.isgenerator(outcome) else outcome

    return run


def _streamed(rows: Iterator[Any], call: Call) -> Iterator[Any]:
    with to_its_end(call):
        while True:
            with keeping(call):
                row = next(rows, call)
            if row is call:
                return
            yield row
