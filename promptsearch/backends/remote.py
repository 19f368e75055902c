"""A local model's copies on workers, each of which loads it once."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from promptsearch.backends.recall import Question
from promptsearch.backends.workers import Workers
from promptsearch.errors import ModelError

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
        self, model: Any, method: str, options: dict[str, object], questions: Sequence[Question]
    ) -> Iterator[dict[Question, bytes]]:
        """Give what that method of the workers' copies of `model` yields for the questions, by shard."""
        workers = len(self.workers)
        count = workers * math.ceil(len(questions) / workers / _MOST_TEXTS)
        size = max(_FEWEST_TEXTS, math.ceil(len(questions) / count))
        # Neighbours stay together, since they share a length or a prefix.
        shards = (questions[start : start + size] for start in range(0, len(questions), size))
        load = partial(_own_copy, self.load, self.loading, model.signature())
        return self.workers.map(partial(_answers, load, model.settings()["scoring"], method, options), shards)


def copies_of(backend: object) -> Copies | None:
    return getattr(backend, "copies", None)


def _answers(
    load: Callable[[], Any], scoring: str, method: str, options: dict[str, object], shard: Sequence[Question]
) -> dict[Question, bytes]:
    batches = getattr(load().scored_by(scoring), method)(shard, **options)
    return {question: value for batch in batches for question, value in batch.items()}


def _own_copy(load: Callable[..., Any], loading: dict[str, Any], signature: bytes) -> Any:
    """Give this worker's copy, which is loaded at its first shard."""
    import torch
    from distributed import get_worker

    if (key := repr((loading, signature))) in _loaded:
        return _loaded[key]
    _loaded.clear()
    gc.collect()  # Frees the last model before the next one is loaded.
    worker = get_worker()
    torch.set_num_threads(worker.state.nthreads)
    # A worker is named by its number if `--workers` started it.
    if isinstance(worker.name, int) and loading["device"] in (None, "cuda") and torch.cuda.is_available():
        loading = loading | {"device": f"cuda:{worker.name % torch.cuda.device_count()}"}
    copy = load(**loading)
    if copy.signature() != signature:
        raise ModelError(
            f"A worker's {copy.name} differs from this process's, in its weights or its configuration. "
            "Give all hosts the same files and version of transformers, or name a --revision."
        )
    _loaded[key] = copy
    return copy
