"""No setting is ignored in silence.

A search's plan accounts for its own options, and a problem for those of rows and prompts. But one
command may open several problems and models, as a study does, and a setting is idle only if none of them
reads it. So each tells the run what it `used` of the settings in `NEEDS`, and at its end the run warns of the
others. The same ledger holds the run's caps on spending, so that they cover every request that it makes.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, cast

from promptsearch.attempts import Attempt
from promptsearch.choices import RELATION, is_a_name
from promptsearch.errors import InputError, no_such_file, spelled, warn
from promptsearch.redaction import json_without_keys
from promptsearch.spending import CAPS, Spending

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

NEEDS = {
    **dict.fromkeys(("device", "dtype", "revision"), "a model that this run loads"),
    **dict.fromkeys(("workers", "scheduler"), "a model that this run loads"),
    **dict.fromkeys(("concurrency", "timeout", "request_fields", *CAPS), "a model on a server"),
    **dict.fromkeys(("shot_choice", "shot_order", "shots_from"), "one shot or more"),
    "answer_column": "rows whose answers are read",
    "cache_dir": "a cache whose size is above 0",
    "combine": "merging the scores of several prompts",
    "controls": "test rows that are judged by accuracy among listed answers",
    "embedder": "texts that are compared or retrieved by their embeddings",
    "max_tokens": "replies that the model writes",
    "names": "transformations and changes of entities that draw on names",
    "relation": "rows or prompts that name their relation, a corpus, or a relation that brings its own data",
    "scoring": "answers that are chosen from a list, and not written",
    "seed": "a run that samples, shuffles or perturbs something",
    "severity": "perturbations, and not a task's transformations",
    "shortlist": "a longer list of answers than that, on a local model that takes a text for each answer",
    "style": "a model that takes instructions, or a server",
    "test_seed": "a sample of the test rows, or rows that are held out",
    "train": "shots, a fitted calibration, controls, triggers or transformations",
    "word_model": "a run in which a masked model proposes words",
}
SAVED_RUNS = "a run that is saved, which a dry run is not"
_FIELDS = "--request-fields"
INPUT_PATHS = frozenset(
    """answers contrast corpus data file names passages predictions prompts replies run shifted shots_from
    template_file test train transfer unfamiliar unlabelled""".split()  # noqa: SIM905
)


@dataclass
class Ledger:
    needs: dict[str, str] = field(default_factory=NEEDS.copy)
    given: dict[str, None] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    spending: Spending = field(default_factory=Spending)
    inputs: dict[str, str] = field(default_factory=dict)
    """The paths that the run was given, and with their digests the rows that it read from memory."""
    columns: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict)
    """For each table, by its name and header: what each column was read as, or "" if it was left."""
    attempt: Attempt = field(default_factory=Attempt)

    def give(self, settings: Mapping[str, object]) -> None:
        self.inputs |= dict.fromkeys(checked_paths(settings), "")
        self.spending.limit(settings)
        self.given |= dict.fromkeys(settings)

    def settle(self, outcome: object = None) -> None:
        """Warn of what was not used, also in the outcome's own list of warnings if it has one."""
        idle = [name for name in self.given if name in self.needs and name not in self.used]
        self.used.update(idle)
        for name in idle:
            warn(message := spelled(f"{self.describe(name)} Drop it."))
            if isinstance(kept := getattr(outcome, "warnings", None), list) and message not in kept:
                kept.append(message)

    def describe(self, name: str) -> str:
        return f"--{name.replace('_', '-')} has no effect here, since it is for {self.needs[name]}."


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


_ledger: ContextVar[Ledger | None] = ContextVar("settings_ledger", default=None)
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


def used(*names: str) -> None:
    if ledger := _ledger.get():
        ledger.used.update(names)


def spending() -> Spending:
    return current_ledger().spending


def inputs() -> dict[str, str]:
    return current_ledger().inputs


def columns_read() -> dict[tuple[str, ...], dict[str, str]]:
    return current_ledger().columns


def attempt() -> Attempt:
    return current_ledger().attempt


def current_ledger() -> Ledger:
    """Give that of the run in progress, or else a new one."""
    return _ledger.get() or Ledger()


def note_paths(settings: Mapping[str, object]) -> None:
    """Check the paths among settings that a run found for itself, and keep them for its provenance."""
    inputs().update(dict.fromkeys(checked_paths(settings), ""))


def also_given(settings: Mapping[str, object]) -> None:
    """For settings that come some other way than as arguments, such as a recipe's keys."""
    current_ledger().give(settings)


def only_for(purpose: str, *names: str) -> None:
    """For settings that need their `used` in this run, though they always take effect in others."""
    if ledger := _ledger.get():
        ledger.needs |= dict.fromkeys(names, purpose)


def settle(outcome: object = None) -> None:
    """Before an outcome is written, so that its files hold these warnings too."""
    if ledger := _ledger.get():
        ledger.settle(outcome)


def refuse_unused(name: str, remedy: str) -> None:
    """For a setting without which the result would be another than was asked for."""
    if (ledger := _ledger.get()) and name in ledger.given and name not in ledger.used:
        raise InputError(f"{ledger.describe(name)} {remedy}")


@contextmanager
def keeping(ledger: Ledger) -> Iterator[Ledger]:
    token = _ledger.set(ledger)
    try:
        yield ledger
    finally:
        _ledger.reset(token)


@contextmanager
def to_its_end(ledger: Ledger) -> Iterator[None]:
    """Hold a whole run. Only one that a cap, a server or the user has cut short can be resumed."""
    ledger.attempt.has_an_end = True
    try:
        yield
    except (Exception, GeneratorExit):
        if not ledger.attempt.is_cut_short:
            ledger.attempt.finish()
        raise
    ledger.attempt.finish()


@contextmanager
def part_of_the_run() -> Iterator[Ledger]:
    """Give a part its own inputs. What it uses and spends counts for the whole."""
    whole = current_ledger()
    with keeping(Ledger(used=whole.used, spending=whole.spending, attempt=whole.attempt)) as part:
        yield part
    whole.inputs |= part.inputs
    whole.columns |= part.columns


def accounted(
    *later: str,
) -> Callable[[Callable[Arguments, Outcome]], Callable[Arguments, Outcome]]:
    """For a public function. `later` names the settings that take effect only when its outcome is used.

    A function without such settings is a run, and takes the `CAPS` as further keywords.
    """

    def decorate(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
            values = dict(zip(signature.parameters, arguments, strict=False)) | keywords
            chosen = {
                name: value for name, value in values.items() if not _is_default(value, signature, name)
            }
            caps = {name: keywords.pop(name) for name in CAPS if name in keywords and not later}
            if _ledger.get() is not None:
                note_paths(chosen)
                spending().limit(caps)
                return function(*arguments, **keywords)
            with keeping(Ledger()) as ledger, to_its_end(ledger):
                ledger.give(chosen)
                ledger.used.update(later)
                outcome = function(*arguments, **keywords)
            if inspect.isgenerator(outcome):
                return cast("Outcome", _settling(outcome, ledger))
            ledger.settle(outcome)
            return outcome

        return run

    return decorate


def _is_default(value: object, signature: inspect.Signature, name: str) -> bool:
    default = signature.parameters[name].default if name in signature.parameters else None
    return value is None or value is False or (type(value) is type(default) and value == default)


def _settling(rows: Iterator[Any], ledger: Ledger) -> Iterator[Any]:
    with to_its_end(ledger):
        while True:
            with keeping(ledger):
                row = next(rows, ledger)
            if row is ledger:
                return ledger.settle()
            yield row
