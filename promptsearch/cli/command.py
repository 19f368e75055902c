"""What holds for the flags of every command."""

from collections import Counter
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from promptsearch.cli.session import session
from promptsearch.errors import InputError
from promptsearch.template import unescaped
from promptsearch.usage import Ledger, keeping

_WITH_ESCAPES = ("template", "baseline", "instruction", "stop")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A flag that takes one value is refused if it comes twice. Left alone, the last would win."""
        _, _, in_order = self.make_parser(ctx).parse_args(args=list(args))
        for flag, times in Counter(in_order).items():
            if times > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                with session():
                    raise InputError(
                        f"{flag.opts[0]} takes one value, but was given {times} times. Keep one."
                    )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        for name in _WITH_ESCAPES:
            if typed := ctx.params.get(name):
                ctx.params[name] = unescaped(typed) if isinstance(typed, str) else list(map(unescaped, typed))
        given = {
            flag.opts[0].lstrip("-").replace("-", "_"): _as_typed(flag, ctx.params[flag.name])
            for flag in self.params
            if ctx.get_parameter_source(flag.name).name == "COMMANDLINE"
        }
        ledger = Ledger(as_flags=True)
        with session():
            ledger.give(given)
        with keeping(ledger):
            return super().invoke(ctx)


def _as_typed(flag: Any, value: Any) -> Any:
    if flag.type.name != "path":
        return value
    return list(map(Path, value)) if isinstance(value, list | tuple) else Path(value)
