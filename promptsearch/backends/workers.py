"""Shards of work on Dask. Workers return values and write nothing, so they need no shared disk."""

import logging
import os
import pickle
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from typing import Any, TypeVar

from promptsearch.errors import InputError, ModelError, PromptsearchWarning, recording_warnings, warn

Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")
_VERSION = version("promptsearch")
_MOST_LOCAL_WORKERS = 256
_SECONDS_TO_CONNECT = 20
# With one waiting, a worker never idles while its last is on the way back.
_SHARDS_PER_WORKER = 2
# A forward pass sets hooks on its model, and uses all of the worker's threads anyway.
_ONE_AT_A_TIME = threading.Lock()


class Workers:
    """So many processes on this host, or those of a scheduler. They are started or reached on first use."""

    def __init__(self, count: int | None, scheduler: Any = None) -> None:
        if count is not None and scheduler is not None:
            raise InputError("Give --workers for processes on this host, or --scheduler, and not both.")
        if count is not None and not 1 <= count <= _MOST_LOCAL_WORKERS:
            raise InputError(f"The workers must be from 1 to {_MOST_LOCAL_WORKERS}, not {count}.")
        if not (find_spec("distributed") and (count is None or find_spec("cryptography"))):
            raise InputError("Workers need Dask: pip install distributed cryptography")
        self._count, self._scheduler = count, scheduler

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy connects afresh. A client stands for its scheduler's address."""
        scheduler = getattr(self._scheduler, "scheduler", None)
        return type(self), (self._count, self._scheduler if scheduler is None else scheduler.address)

    def __len__(self) -> int:
        """A scheduler's may come and go."""
        with self._explained():
            return self._count or max(1, len(self._client.nthreads()))

    def __bool__(self) -> bool:
        return True

    def map(self, work: Callable[[Shard], Outcome], shards: Iterable[Shard]) -> Iterator[Outcome]:
        """In the order in which they end. Only a few shards are read ahead, and a lost one is redone."""
        from distributed import as_completed

        packed, waiting = pickle.dumps(work), iter(shards)
        with self._explained():
            client = self._client
            running = as_completed(loop=client.loop)
        try:
            while True:
                for shard in islice(waiting, max(0, _SHARDS_PER_WORKER * len(self) - running.count())):
                    running.add(client.submit(_run, _VERSION, packed, pickle.dumps(shard), pure=False))
                if running.is_empty():
                    return
                with self._explained():
                    outcome, messages = next(running).result()
                for message in messages:
                    warn(message)
                yield outcome
        finally:
            running.clear()

    @cached_property
    def _client(self) -> Any:
        from distributed import Client, LocalCluster

        if not isinstance(self._scheduler, str | None):
            return self._scheduler
        with ExitStack() as opened:
            place: Any = self._scheduler
            if self._count:
                cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
                local = LocalCluster(
                    n_workers=self._count,
                    threads_per_worker=max(1, (cores or 1) // self._count),
                    host="127.0.0.1",
                    # Without keys of their own, anyone on a shared host could run code on them.
                    security=True,
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=None,
                    silence_logs=logging.CRITICAL,
                )
                place = opened.enter_context(local)
            try:
                client = Client(place, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            except (ValueError, TypeError) as error:
                raise InputError(f"Cannot use --scheduler ({error}). Write it as tcp://HOST:PORT.") from error
            opened.callback(client.close)
            # The collector may run in Dask's own thread, which cannot wait for itself. At exit, Dask closes.
            closing = threading.Thread(target=opened.pop_all().close)
            weakref.finalize(self, closing.start).atexit = False
        if not client.nthreads():
            warn("The scheduler has no workers yet. The run waits for one.")
        return client

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise ModelError(
                "Several workers died on one shard, most likely for want of memory. Give each more, or use "
                "fewer. The cache keeps what was done."
            ) from error
        except (OSError, CancelledError, ImportError) as error:
            reason = str(error).partition("\n")[0]
            raise ModelError(
                f"Cannot use the workers: {reason}. Check that the scheduler runs, and that it and its "
                "workers have promptsearch. The cache keeps what was done."
            ) from error


def _run(release: str, work: bytes, shard: bytes) -> tuple[Any, list[str]]:
    if release != _VERSION:
        raise ModelError(f"A worker has promptsearch {_VERSION}, and this is {release}. Install the same.")
    with _ONE_AT_A_TIME, recording_warnings() as messages, warnings.catch_warnings():
        warnings.simplefilter("ignore", PromptsearchWarning)
        return _unpacked(work)(pickle.loads(shard)), messages


@lru_cache(1)
def _unpacked(work: bytes) -> Any:
    """Unpacking may build an index of all facts."""
    return pickle.loads(work)
