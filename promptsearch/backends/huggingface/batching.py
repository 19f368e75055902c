"""Batches as large as memory allows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

import torch

from promptsearch.errors import ModelError, warn

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_TOKENS_ON_CPU = 1024
_TOKENS_ON_GPU = 16384
# One more pass reads all weights again, which takes as long as this share of a full batch.
_WORTH_OF_A_PASS = 1 / 24


class Batcher:
    """When memory runs out, the batch is halved, and stays so for this model."""

    def __init__(self, device: torch.device) -> None:
        self._tokens = self._usual = _TOKENS_ON_CPU if device.type == "cpu" else _TOKENS_ON_GPU

    def run(
        self,
        items: Sequence[Item],
        fitting: Callable[[Sequence[Item], int], int],
        work: Callable[[Sequence[Item]], Outcome],
    ) -> Iterator[Outcome]:
        """`fitting` tells how many of the first items fit in so many tokens."""
        while items:
            batch = items[: max(1, fitting(items, self._tokens))]
            try:
                outcome = work(batch)
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise ModelError(
                        "Out of memory on a single text. Try --dtype=bfloat16, another --device, "
                        "shorter inputs or a smaller model."
                    ) from error
            else:
                items = items[len(batch) :]
                yield outcome
                continue
            # Outside the handler, since the traceback holds the failed batch's tensors.
            torch.cuda.empty_cache()
            warn("Memory ran out, so the batches are now smaller.")
            while self._tokens and fitting(items, self._tokens) > len(batch) // 2:
                self._tokens //= 2

    def by_length(
        self, items: Iterable[Item], length: Callable[[Item], int], work: Callable[[Sequence[Item]], Outcome]
    ) -> Iterator[Outcome]:
        """Batches of one length each, which need no padding."""
        groups: dict[int, list[Item]] = defaultdict(list)
        for item in items:
            groups[length(item)].append(item)
        for group in groups.values():
            yield from self.run(group, lambda rest, tokens: tokens // length(rest[0]), work)

    def padded(
        self, items: Iterable[Item], length: Callable[[Item], int], work: Callable[[Sequence[Item]], Outcome]
    ) -> Iterator[Outcome]:
        """Batches of similar lengths, the longest item first."""
        ordered = sorted(items, key=length, reverse=True)
        return self.run(ordered, lambda rest, tokens: tokens // length(rest[0]), work)

    def snug(
        self, items: Iterable[Item], length: Callable[[Item], int], work: Callable[[Sequence[Item]], Outcome]
    ) -> Iterator[Outcome]:
        """As `padded`, but a batch ends where its padding would cost more than another pass."""

        def fitting(rest: Sequence[Item], tokens: int) -> int:
            longest = length(rest[0])
            padding = accumulate(longest - length(item) for item in rest[: tokens // longest])
            return sum(wasted <= _WORTH_OF_A_PASS * self._usual for wasted in padding)

        return self.run(sorted(items, key=length, reverse=True), fitting, work)


def pad(
    lines: Sequence[Sequence[int]], device: torch.device, filler: int | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the lines at one length, and their attention mask. With no `filler`, a line repeats its end."""
    width = max(map(len, lines))
    filled = [(*line, *[line[-1] if filler is None else filler] * (width - len(line))) for line in lines]
    is_text = torch.arange(width) < torch.tensor(list(map(len, lines)))[:, None]
    return torch.tensor(filled, device=device), is_text.long().to(device)


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception of its own for it.
    wordings = ("out of memory", "can't allocate memory", "not enough memory")
    typed = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return typed or any(wording in str(error).lower() for wording in wordings)
