"""Progress with the time left, on standard error: a bar in a terminal, a line now and then in a log."""

import time
from dataclasses import dataclass
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

_SECONDS_BETWEEN_LINES = 10


@dataclass
class _Stage:
    name: str
    bar: TaskID
    last_line: float
    pace_from: tuple[float, int] | None = None

    def status(self, done: int, total: int | None) -> str:
        if not total:
            return f"{done:,} done"
        now = time.monotonic()
        # The first step may be a leap through the cache, which says nothing of the pace to come.
        if self.pace_from is None and done:
            self.pace_from = (now, done)
        since, done_then = self.pace_from or (now, done)
        if done <= done_then or now - since < 1:
            return f"{done / total:.0%}"
        minutes, seconds = divmod(round((now - since) * (total - done) / (done - done_then)), 60)
        return f"{done / total:.0%}, {minutes}:{seconds:02} left"


class ProgressDisplay:
    """A `Progress` callback, to be used as a context manager."""

    def __init__(self, console: Console, *, live: bool = True) -> None:
        self._console = console
        self._live = live and console.is_terminal
        self._stage: _Stage | None = None
        self._announced = ""
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}"),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        if self._live:
            self._bars.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bars.stop()

    def __call__(self, name: str, done: int, total: int | None) -> None:
        if self._stage is None or self._stage.name != name:
            if self._stage is not None:
                self._bars.remove_task(self._stage.bar)
            self._stage = _Stage(name, self._bars.add_task(name, total=total, status=""), time.monotonic())
            if not self._live and not done and name != self._announced:
                self._announced = name
                self._console.print(f"{name}...", markup=False)
        stage, status = self._stage, self._stage.status(done, total)
        self._bars.update(stage.bar, completed=done, total=total, status=status)
        if not self._live and time.monotonic() - stage.last_line > _SECONDS_BETWEEN_LINES:
            stage.last_line = time.monotonic()
            self._console.print(f"{name}: {status}", markup=False)
