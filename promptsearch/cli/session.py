"""What every command does around its library call: streams, errors, progress and the run folder."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer
from rich.console import Console, RenderableType

from promptsearch.errors import PromptsearchError, PromptsearchWarning, on_command_line
from promptsearch.idle import warn_of_idle
from promptsearch.report.progress import ProgressDisplay
from promptsearch.report.terminal import plain

if TYPE_CHECKING:
    from promptsearch.evaluation.result import Result
    from promptsearch.studies.record import Study

Outcome = TypeVar("Outcome", bound="Result | Study")
WORSE, BAD_INPUT, UNDECIDED = 1, 2, 3
_WIDTH_IN_FILES = 160


class Session:
    def __init__(self, *, as_json: bool = False, streams: bool = False) -> None:
        self.output = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_FILES)
        self.messages = Console(stderr=True, highlight=False, soft_wrap=not sys.stderr.isatty())
        # A bar would be drawn over rows that stream to the same terminal.
        self.progress = ProgressDisplay(self.messages, live=not (streams and sys.stdout.isatty()))
        self._as_json = as_json

    def say(self, text: str) -> None:
        """A line of the output, unless that is JSON, which stands alone."""
        (self.messages if self._as_json else self.output).print(plain(text), soft_wrap=True)

    def conclude_study(self, work: Callable[..., "Study"], out: Path | None, default_name: str) -> None:
        from promptsearch.cli.study_tables import render_study

        self.conclude(work, render_study, out, default_name)

    def write_lines(self, records: Iterable[object]) -> None:
        from promptsearch.data.files import json_line
        from promptsearch.runs.provenance import column_lines, noted_columns

        for record in records:
            # JSON Lines is UTF-8, whatever the terminal's encoding.
            sys.stdout.buffer.write(json_line(record).encode())
            sys.stdout.buffer.flush()
        for line in column_lines(noted_columns()):
            self.messages.print(plain(line))

    def conclude(
        self,
        work: Callable[..., Outcome],
        render: Callable[[Outcome], RenderableType],
        out: Path | None,
        default_name: str | None = None,
        *,
        in_parts: bool = False,
        is_dry: bool = False,
    ) -> Outcome:
        """Claim the run folder first, so that no work is done that could not be kept.

        Work `in_parts` is given the `folder` too, and may go on in one that holds its earlier parts.
        """
        from promptsearch.report.page import PAGE_FILE
        from promptsearch.runs.folder import claim_folder, default_folder

        path = out or (default_folder(default_name) if default_name else None)
        if is_dry:
            warn_of_idle({"out": out})
            path = None
        with claim_folder(path, numbered=out is None, again=in_parts) if path else nullcontext() as folder:
            with self.progress:
                result = work(progress=self.progress, **({"folder": folder} if in_parts else {}))
            if folder:
                result.write(folder)
        if self._as_json:
            typer.echo(json.dumps(result.to_dict(), indent=2))
        else:
            self.output.print(render(result))
        if folder:
            self.say(f"Saved in {folder}, with a page to open: {folder / PAGE_FILE}")
        return result


@contextmanager
def session(*, as_json: bool = False, streams: bool = False) -> Iterator[Session]:
    current = Session(as_json=as_json, streams=streams)

    shown: set[str] = set()
    token = on_command_line.set(True)

    def show(message: Warning | str, *details: object, **more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            current.messages.print(plain("Warning: ", "yellow") + plain(str(message)))

    with warnings.catch_warnings():
        warnings.simplefilter("always", PromptsearchWarning)
        warnings.showwarning = show
        try:
            yield current
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except (PromptsearchError, OSError) as error:
            current.messages.print(plain("Error: ", "red") + plain(_explained(error)))
            raise typer.Exit(BAD_INPUT) from None
        finally:
            on_command_line.reset(token)


def _explained(error: Exception) -> str:
    if not isinstance(error, OSError) or isinstance(error, PromptsearchError):
        return str(error)
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again as it exits, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    place = error.filename or "the output"
    return f"Cannot use {place}: {error.strerror or error}. Check the disk and the path."
