"""The score cache: bytes by key in one SQLite file, shared between processes and capped in size."""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import xxhash
from filelock import FileLock

from promptsearch.backends.notes import default_cache_dir
from promptsearch.data.files import as_path
from promptsearch.data.mounts import network_file_system
from promptsearch.errors import InputError, StorageError, warn
from promptsearch.idle import warn_of_idle

DEFAULT_GIGABYTES = 4.0
# The format's version is in the name, so that releases with different formats can share a folder.
FILE_NAME = "scores-v1.sqlite"
_KEYS_PER_STATEMENT = 500
_SECONDS_TO_WAIT = 120
_SCHEMA = """
PRAGMA page_size = 32768;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 4194304;
PRAGMA wal_autocheckpoint = 128;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, used INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
CREATE TABLE IF NOT EXISTS arrays (id INTEGER PRIMARY KEY, checksum BLOB NOT NULL, value BLOB NOT NULL);
CREATE TRIGGER IF NOT EXISTS drop_array AFTER DELETE ON entries
    BEGIN DELETE FROM arrays WHERE id = OLD.id; END;
COMMIT;
"""


class MemoryCache:
    """A worker's, for the length of one task."""

    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return {key: self.values[key] for key in keys if key in self.values}

    def put(self, values: Mapping[bytes, bytes]) -> None:
        self.values |= values

    def forget(self, key: bytes) -> None:
        self.values.pop(key, None)


class ScoreCache:
    """Each write is one transaction. Past the cap, the entries unused for longest go first.

    With a cap of zero nothing is kept: a temporary file serves the run and goes with it.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, gigabytes: float | None = None) -> None:
        gigabytes = DEFAULT_GIGABYTES if gigabytes is None else gigabytes
        if not 0 <= gigabytes < float("inf"):
            raise InputError(f"The cache size must be 0 or more gigabytes, not {gigabytes}.")
        self._most_bytes = (gigabytes or DEFAULT_GIGABYTES) * 1e9
        self._path = _local_file(folder) if gigabytes else None
        with self._explained():
            if self._path is None:
                warn_of_idle({"cache_dir": folder})
                self._connection = _connect("")
            else:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                # SQLite does not wait for its turn when it switches a new file to WAL.
                with FileLock(self._path.with_suffix(".lock"), timeout=_SECONDS_TO_WAIT):
                    self._connection = _connect(str(self._path))
        self._close = weakref.finalize(self, self._connection.close)
        with self._writing():
            self._evict()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The intact entries among `keys`. A damaged one is a miss, and is replaced when computed."""
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), _KEYS_PER_STATEMENT):
            some_keys = keys[start : start + _KEYS_PER_STATEMENT]
            wanted = f"key IN ({','.join('?' * len(some_keys))})"
            with self._writing() as connection:
                connection.execute(
                    f"UPDATE entries SET used = ? WHERE {wanted}", [time.time_ns(), *some_keys]
                )
                rows = connection.execute(
                    f"SELECT key, checksum, value FROM entries JOIN arrays USING (id) WHERE {wanted}",
                    some_keys,
                ).fetchall()
            for key, checksum, value in rows:
                if isinstance(value, bytes) and checksum == xxhash.xxh3_64_digest(key + value):
                    found[key] = value
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        with self._writing() as connection:
            for key, value in values.items():
                connection.execute("DELETE FROM entries WHERE key = ?", (key,))
                entry = connection.execute("INSERT INTO entries VALUES (NULL, ?, ?)", (key, time.time_ns()))
                connection.execute(
                    "INSERT INTO arrays VALUES (?, ?, ?)",
                    (entry.lastrowid, xxhash.xxh3_64_digest(key + value), value),
                )
            self._evict()

    def forget(self, key: bytes) -> None:
        """Delete an entry. A run does so as it ends, when it has closed the cache already."""
        if self._path is not None and self._path.exists():
            with (
                self._explained(),
                closing(sqlite3.connect(self._path, timeout=_SECONDS_TO_WAIT)) as again,
                again,
            ):
                again.execute("DELETE FROM entries WHERE key = ?", (key,))

    def _evict(self) -> None:
        while self._bytes_used() > self._most_bytes:
            oldest = "DELETE FROM entries WHERE id IN (SELECT id FROM entries ORDER BY used LIMIT 32)"
            if not self._connection.execute(oldest).rowcount:
                break
        # The pragma frees one page per step, and the driver takes one step per call.
        for _ in range(self._pragma("freelist_count")):
            self._connection.execute("PRAGMA incremental_vacuum(1)").fetchall()

    def _bytes_used(self) -> int:
        return (self._pragma("page_count") - self._pragma("freelist_count")) * self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = self._path or "in the temporary folder"
        try:
            yield
        except UnicodeDecodeError as error:
            # SQLite's message quotes the damaged bytes, and the driver cannot decode it.
            raise _damaged(where, "its schema is unreadable") from error
        except (sqlite3.DatabaseError, OSError) as error:
            if _shows_damage(error):
                raise _damaged(where, error) from error
            raise StorageError(
                f"Cannot use the score cache {where}: {error}. Free some space, or name a writable folder "
                "on a local disk with --cache-dir."
            ) from error


def _shows_damage(error: Exception) -> bool:
    if isinstance(error, sqlite3.OperationalError):
        # The generic code, as for a missing column. A full disk, a lock and a denied write have their own.
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR
    return isinstance(error, sqlite3.DatabaseError)


def _damaged(where: Path | str, cause: Exception | str) -> StorageError:
    return StorageError(
        f"The score cache {where} is damaged: {cause}. Delete it; its scores can be computed again."
    )


def _local_file(folder: str | os.PathLike[str] | None) -> Path | None:
    """SQLite's locks fail on a network file system, which is where a cluster keeps its home folders."""
    path = as_path(folder or default_cache_dir())
    if (kind := network_file_system(path)) is None:
        return path / FILE_NAME
    problem = f"The score cache {path} would be on a network file system ({kind})"
    remedy = "Name a folder on a local disk with --cache-dir or PROMPTSEARCH_CACHE."
    if folder or os.environ.get("PROMPTSEARCH_CACHE"):
        raise StorageError(f"{problem}. {remedy}")
    warn(f"{problem}, so this run keeps no scores. {remedy}")
    return None


def _connect(path: str) -> sqlite3.Connection:
    # A stream of predictions has a connection of its own, but may be passed from one thread to the next.
    connection = sqlite3.connect(
        path, timeout=_SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
    )
    try:
        connection.executescript(_SCHEMA)
    except BaseException:
        connection.close()
        raise
    return connection
