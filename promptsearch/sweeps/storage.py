"""Where a study is kept, with locks that end when their process does.

A trial's lock tells at once whether its worker lives, where a heartbeat would take a timeout to tell.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import optuna
import sqlalchemy
import xxhash
from filelock import FileLock, Timeout
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

from promptsearch.data.files import as_path, starts_with
from promptsearch.errors import InputError, StorageError

JOURNAL_FILE = "study.journal"
LOCKS_FOLDER = ".locks"
_SECONDS_BETWEEN_TRIES = 0.05
_SECONDS_TO_CONNECT, _SECONDS_TO_WAIT = 20, 120
_SECRET_OPTIONS = ("password", "sslpassword")


class Locks(Protocol):
    def take(self, name: str) -> bool:
        """False if another process holds it."""

    def release(self, name: str) -> None: ...


@dataclass(frozen=True)
class Store:
    storage: BaseStorage
    locks: Locks
    address: str
    """Without a password."""


@contextmanager
def holding(locks: Locks, name: str) -> Iterator[None]:
    while not locks.take(name):
        time.sleep(_SECONDS_BETWEEN_TRIES)
    try:
        yield
    finally:
        locks.release(name)


class FileLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, FileLock] = {}

    def take(self, name: str) -> bool:
        lock = FileLock(self._folder / _digest(name).hex(), timeout=0)
        try:
            lock.acquire()
        except Timeout:
            return False
        self._held[name] = lock
        return True

    def release(self, name: str) -> None:
        self._held.pop(name).release()


class _AdvisoryLocks:
    def __init__(self, connection: sqlalchemy.Connection) -> None:
        self._connection = connection
        # Or the locks of a host that lost its power would last for two hours.
        for setting in ("idle = 60", "interval = 10", "count = 6"):
            connection.execute(sqlalchemy.text(f"SET tcp_keepalives_{setting}"))

    def take(self, name: str) -> bool:
        return bool(self._call(sqlalchemy.func.pg_try_advisory_lock, name))

    def release(self, name: str) -> None:
        self._call(sqlalchemy.func.pg_advisory_unlock, name)

    def _call(self, function: Any, name: str) -> object:
        key = sqlalchemy.literal(int.from_bytes(_digest(name), signed=True), sqlalchemy.BigInteger)
        return self._connection.scalar(sqlalchemy.select(function(key)))


class _Journal(JournalFileBackend):
    """Optuna's own lock outlives a killed process by half a minute."""

    def __init__(self, path: Path) -> None:
        lock: Any = FileLock(path.parent / LOCKS_FOLDER / "journal")
        super().__init__(str(path), lock)

    def read_logs(self, log_number_from: int) -> Any:
        try:
            yield from super().read_logs(log_number_from)
        except ValueError as error:
            raise StorageError(
                f"The journal {self._file_path} is damaged, as after a full disk: {error}. Remove the line "
                "that was cut short, or sweep into another folder; the score cache keeps the work."
            ) from error


def open_storage(storage: str | os.PathLike[str] | None, folder: Path) -> AbstractContextManager[Store]:
    """Open a database by its address, or a journal by its path. By default the journal is in `folder`."""
    if storage is None:
        return _open_journal(folder / JOURNAL_FILE)
    if not re.match(r"[\w+]{2,}:|.*://", address := os.fspath(storage)):
        return _open_journal(as_path(address))
    return _open_sqlite(address) if re.match(r"sqlite(\+pysqlite)?:///", address) else _open_database(address)


@contextmanager
def _open_journal(path: Path) -> Iterator[Store]:
    if path.is_dir() or (path.is_file() and path.stat().st_size and not starts_with(path, b"{")):
        raise InputError(f"{path} is no journal file. For an SQLite database, write sqlite:///{path}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield Store(JournalStorage(_Journal(path)), FileLocks(path.parent / LOCKS_FOLDER), str(path))
    except OSError as error:
        raise StorageError(
            f"Cannot write to {path}: {error.strerror}. Check the path, and the disk."
        ) from error


@contextmanager
def _open_sqlite(address: str) -> Iterator[Store]:
    if (name := sqlalchemy.make_url(address).database) in (None, "", ":memory:"):
        raise InputError("--storage needs a file that lasts, as in sqlite:///study.db")
    locks = FileLocks(Path(str(name)).parent / LOCKS_FOLDER)
    with _explaining(address, "Check the path, and that the file is Optuna's."), ExitStack() as stack:
        with holding(locks, "tables"):
            storage = RDBStorage(address, engine_kwargs={"connect_args": {"timeout": _SECONDS_TO_WAIT}})
        stack.callback(storage.engine.dispose)
        yield Store(storage, locks, address)


@contextmanager
def _open_database(address: str) -> Iterator[Store]:
    url = _parsed(address)
    shown = url._replace(password=None).difference_update_query(_SECRET_OPTIONS).render_as_string()
    options = {"connect_args": {"connect_timeout": _SECONDS_TO_CONNECT}, "pool_pre_ping": True}
    url = url.set(drivername="postgresql+psycopg")
    with _explaining(shown, "Check the server, and run again."), ExitStack() as stack:
        engine = _engine(url, options)
        stack.callback(engine.dispose)
        locks = _AdvisoryLocks(stack.enter_context(engine.connect()))
        with holding(locks, "tables"):  # Two processes would both create them.
            storage = RDBStorage(url.render_as_string(hide_password=False), engine_kwargs=options)
        stack.callback(storage.engine.dispose)
        yield Store(storage, locks, shown)


@contextmanager
def _explaining(shown: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError, PermissionError) as error:
        cause = error.__cause__ if isinstance(error, optuna.exceptions.StorageInternalError) else error
        reason = str(getattr(cause, "orig", cause)).partition("\n")[0]
        raise StorageError(f"Cannot use {shown}: {reason}. {remedy}") from None


def _parsed(address: str) -> sqlalchemy.URL:
    """No message repeats the address, since a malformed one may have its password anywhere."""
    form = "postgresql://user@host/database, with any @ or / in a password percent-encoded"
    try:
        url = sqlalchemy.make_url(address)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    # The parser takes all before an @ for the user and the password, and would show the rest.
    stray = re.search("[/?@].*@", address.partition("://")[2])
    if url is None or url.get_backend_name() not in ("postgresql", "postgres") or stray:
        raise InputError(
            f"--storage must read {form}. Or give sqlite:///study.db, or the path of a journal file."
        )
    return url


def _engine(url: sqlalchemy.URL, options: dict[str, Any]) -> sqlalchemy.Engine:
    try:
        return sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", **options)
    except ImportError:
        raise InputError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from None


def _digest(name: str) -> bytes:
    return xxhash.xxh3_64_digest(name.encode())
