"""What a result came from: the versions, the models' revisions, the data and its columns, and the command."""

import hashlib
import os
import platform
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from promptsearch.calls import columns_read, inputs, typed_command
from promptsearch.data.columnar import is_saved_dataset
from promptsearch.data.corpus import files_below
from promptsearch.errors import some

_MOST_COLUMNS_SHOWN = 20
_PACKAGES = ("promptsearch", "torch", "transformers")
_PASSWORD = re.compile(r"(?i)(?<=://)[^\s]*(?=@)|(?<=password=)[^&\s]*")


class Columns(BaseModel):
    """Which columns of a file or table a run read, and which it left."""

    source: str
    read: dict[str, str]
    """Each one's role, such as "input", "answer" or "template"."""
    left: list[str] = []

    def __str__(self) -> str:
        read = ", ".join(f"{some([name])} ({role})" for name, role in self.read.items())
        return f"read {read}" + (f"; left {some(self.left, _MOST_COLUMNS_SHOWN)}" if self.left else "")


class Provenance(BaseModel):
    versions: dict[str, str]
    models: dict[str, str] = {}
    """Each one's commit on the hub, or else its fingerprint."""
    data: dict[str, str] = {}
    """The SHA-256 of each file, folder or table in memory."""
    columns: list[Columns] = []
    command: str | None = None
    """Absent for a call from Python."""

    def column_lines(self) -> Iterator[str]:
        return column_lines(self.columns)

    def lines(self) -> Iterator[str]:
        yield "Versions: " + ", ".join(f"{name} {number}" for name, number in self.versions.items())
        yield from (f"Model {name}: {revision}" for name, revision in self.models.items())
        yield from (f"SHA-256 of {source}: {digest}" for source, digest in self.data.items())
        yield from self.column_lines()
        yield f"Command: {self.command}" if self.command else "Run from Python."


def provenance(models: Mapping[str, str]) -> Provenance:
    """Give that of the run in progress."""
    data = {source: digest or path_digest(Path(source)) for source, digest in inputs().items()}
    words = [_PASSWORD.sub("…", word) for word in typed_command.get()]
    return Provenance(
        versions=_versions(),
        models=dict(models),
        data={source: digest for source, digest in data.items() if digest},
        columns=noted_columns(),
        command=shlex.join(words) or None,
    )


def noted_columns() -> list[Columns]:
    """Give those of the run in progress."""
    return [
        Columns(
            source=source,
            read={name: role for name, role in roles.items() if role},
            left=[name for name, role in roles.items() if not role],
        )
        for (source, *_), roles in columns_read().items()
    ]


def column_lines(tables: Iterable[Columns]) -> Iterator[str]:
    """Give a line for each table. Those that were read alike share one."""
    sources: dict[str, list[str]] = {}
    for table in tables:
        name = Path(table.source).name if os.path.isabs(table.source) else table.source  # noqa: PTH117
        sources.setdefault(str(table), []).append(name)
    for told, names in sources.items():
        are_few = len(names) == len(set(names)) <= 2
        named = " and ".join(names) if are_few else f"{names[0]} and {len(names) - 1:,} more"
        yield f"Columns of {named}: {told}"


def path_digest(path: Path) -> str:
    """Empty for a pipe. A folder's is that of its files' names and digests."""
    if path.is_dir():
        files = sorted(path.iterdir()) if is_saved_dataset(path) else files_below(path)
        listing = "".join(f"{path_digest(file)}  {file.relative_to(path).as_posix()}\n" for file in files)
        return hashlib.sha256(listing.encode(errors="replace")).hexdigest()
    if not path.is_file():
        return ""
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(4096)
def _file_digest(path: Path, *identity: int) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # A file in a corpus folder that could not be mined either.
        return "unreadable"


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES} | {"Python": platform.python_version()}
