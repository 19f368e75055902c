"""A local model's copies on workers, each of which loads it once."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from promptsearch.backends.workers import Workers, own_share
from promptsearch.errors import ModelError

Shard = TypeVar("Shard")
Outcome = TypeVar("Outcome")
# A killed run loses the shards under way, and small ones fill no batch.
_FEWEST_TEXTS, _MOST_TEXTS = 16, 512
_loaded: dict[str, Any] = {}


@dataclass(frozen=True)
class Copies:
    workers: Workers
    loading: dict[str, Any]
    load: Callable[..., Any]
    """`load_model`, which a worker calls with `loading`."""

    def map(
        self, model: Any, work: Callable[[Any, Shard], Outcome], shards: Iterable[Shard]
    ) -> Iterator[Outcome]:
        """`work` is given a worker's copy of `model`, and a shard."""
        task = partial(
            _with_copy, self.load, self.loading, model.signature(), model.settings()["scoring"], work
        )
        return self.workers.map(task, shards)

    def shards(self, texts: Sequence[Shard]) -> Iterator[Sequence[Shard]]:
        """Neighbours stay together, since they share a length or a prefix."""
        workers = len(self.workers)
        count = workers * math.ceil(len(texts) / workers / _MOST_TEXTS)
        size = max(_FEWEST_TEXTS, math.ceil(len(texts) / count))
        return (texts[start : start + size] for start in range(0, len(texts), size))


def copies_of(backend: object) -> Copies | None:
    return getattr(backend, "copies", None)


def _with_copy(
    load: Callable[..., Any],
    loading: dict[str, Any],
    signature: bytes,
    scoring: str,
    work: Callable[[Any, Shard], Outcome],
    shard: Shard,
) -> Outcome:
    if (key := repr((loading, signature))) not in _loaded:
        _loaded.clear()
        gc.collect()  # Frees the last model before the next one is loaded.
        _loaded[key] = _load(load, loading, signature)
    return work(_loaded[key].scored_by(scoring), shard)


def _load(load: Callable[..., Any], loading: dict[str, Any], signature: bytes) -> Any:
    import torch

    threads, number = own_share()
    torch.set_num_threads(threads)
    if number is not None and loading["device"] in (None, "cuda") and torch.cuda.is_available():
        loading = loading | {"device": f"cuda:{number % torch.cuda.device_count()}"}
    copy = load(**loading)
    if copy.signature() != signature:
        raise ModelError(
            f"A worker's {copy.name} differs from this process's, in its weights or its configuration. "
            "Give all hosts the same files and version of transformers, or name a --revision."
        )
    return copy
