"""What was found out about a model's files, kept for as long as they are the same files."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import platformdirs
import xxhash

from promptsearch.data.files import write_atomically
from promptsearch.errors import StorageError

Value = TypeVar("Value")
# Some file systems keep times in steps of two seconds, within which a second change would not show.
_SETTLED_NANOSECONDS = 2 * 10**9


def default_cache_dir() -> Path:
    return Path(os.environ.get("PROMPTSEARCH_CACHE") or platformdirs.user_cache_dir("promptsearch"))


class Notes:
    """With no `file`, nothing is kept. A file that cannot be read or written only costs time."""

    def __init__(self, file: Path | None = None) -> None:
        self._file = file

    @classmethod
    def on(cls, folder: Path, loaded_at: int, settings: Sequence[str]) -> Self:
        """For a model whose loading began at that `time.time_ns()`, with these settings.

        A file's time of change cannot be set back, so it also shows weights that were overwritten in place.
        """
        with suppress(OSError):
            files = {str(path): path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
            times = {path: (own.st_mtime_ns, own.st_ctime_ns) for path, own in files.items()}
            if files and max(map(max, times.values())) < loaded_at - _SETTLED_NANOSECONDS:
                identity = [(path, own.st_ino, own.st_size, times[path]) for path, own in files.items()]
                name = xxhash.xxh3_128_hexdigest(json.dumps([identity, settings]).encode())
                return cls(default_cache_dir() / "models-v1" / f"{name}.json")
        return cls()

    def recall(self, name: str, find: Callable[[], Value]) -> Value:
        """Give what was noted under the name, or else find it out. It must survive JSON."""
        if self._file is None:
            return find()
        if name not in (noted := self._read()):
            value = find()
            noted = self._read() | {name: value}
            with suppress(OSError, StorageError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._file, json.dumps(noted))
        return noted[name]  # type: ignore[no-any-return]

    def _read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._file.read_bytes())) if self._file else {}
        return {}
