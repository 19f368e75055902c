"""What holds for the flags of every command."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand

from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.template import unescaped
from promptsearch.usage import Ledger, keeping

_WITH_ESCAPES = ("template", "baseline", "instruction", "stop")


class Command(TyperCommand):
    """A flag that takes one value is refused if it comes twice. Left alone, the last would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags: dict[str, Any] = {
            parameter.opts[0]: parameter for parameter in self.params if parameter.opts[0].startswith("--")
        }
        times, words = Counter[str](), iter(args)
        for word in words:
            name, equals, _ = word.partition("=")
            if name in flags and not flags[name].is_flag:
                times[name] += not flags[name].multiple
                if not equals:
                    next(words, None)
        for name in (name for name in times if times[name] > 1):
            with session():
                raise InputError(f"{name} takes one value, but was given {times[name]} times. Keep one.")
        return super().parse_args(ctx, args)


def with_ledger(command: Callable[..., None]) -> Callable[..., None]:
    """Check the paths at once, read the escapes, and keep account of the flags that were given."""
    parameters = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name in _WITH_ESCAPES:
            if typed := values.get(name):
                values[name] = unescaped(typed) if isinstance(typed, str) else list(map(unescaped, typed))
        ledger = Ledger()
        with session():
            ledger.give({name: value for name, value in values.items() if value != parameters[name].default})
        with keeping(ledger):
            command(**values)

    return run
