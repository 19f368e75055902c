"""What holds for the flags of every command."""

import functools
import inspect
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from promptsearch.calls import Call, keeping, to_its_end, typing_in
from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.spending import CAPS
from promptsearch.template import has_slot, unescaped

_TEMPLATES = ("template", "baseline")
_WITH_ESCAPES = (*_TEMPLATES, "instruction", "stop", "protect", "rubric")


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
        ctx.with_resource(typing_in([*ctx.command_path.split()[1:], *args]))
        return super().parse_args(ctx, args)


def as_a_call(command: Callable[..., None]) -> Callable[..., None]:
    """Check the paths at once, hold to the caps, and read the escapes and prompt files."""
    parameters = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**values: Any) -> None:
        call = Call()
        with session():
            call.take({name: value for name, value in values.items() if value != parameters[name].default})
            values = _as_meant(values)
        with keeping(call), to_its_end(call):
            command(**values)

    return run


def _as_meant(typed: dict[str, Any]) -> dict[str, Any]:
    """The caps stay with the call. A template always has a slot, so one that has none may name a file."""
    values: dict[str, Any] = typed | {name: None for name in CAPS if name in typed}
    if isinstance(values.get("metric"), list) and len(values["metric"]) == 1:
        [values["metric"]] = values["metric"]
    for name in filter(values.get, _WITH_ESCAPES):
        value = values[name]
        if name in _TEMPLATES and not has_slot(value) and os.path.isfile(value):  # noqa: PTH113
            from promptsearch.data.prompts import read_template

            values[name] = read_template(value)
        elif name == "baseline" and os.path.isdir(value):  # noqa: PTH112
            values[name] = Path(value)
        else:
            values[name] = unescaped(value) if isinstance(value, str) else list(map(unescaped, value))
    if not values.get("template_file"):
        return values
    from promptsearch.data.prompts import with_template_read

    return with_template_read(values) | {"template_file": None}
