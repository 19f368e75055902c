"""Vectors that are added to the states entering a model's top layers (Qin and Eisner 2021).

Each belongs to a place relative to the slot, so one set serves inputs and answers of any length.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from promptsearch.backends.huggingface.output_layer import device_of, lock_of
from promptsearch.errors import ModelError
from promptsearch.records import Span

_REACH = 4
_SLOT, _FIRST, _ELSEWHERE = _REACH, 2 * _REACH + 1, 2 * _REACH + 2
PLACES = _ELSEWHERE + 1


def blocks_of(model: Any) -> tuple[list[nn.Module], list[nn.Module]]:
    """Give the model's lower layers, and its top third."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    lists = (module for module in model.base_model.modules() if isinstance(module, nn.ModuleList))
    if (blocks := next((list(blocks) for blocks in lists if len(blocks) == count), None)) is None:
        raise ModelError("A soft prompt needs a model with a plain stack of layers. Drop --soft-prompt.")
    top = max(1, len(blocks) // 3)
    return blocks[:-top], blocks[-top:]


def shape_for(model: Any) -> tuple[int, int, int]:
    return len(blocks_of(model)[1]), PLACES, model.config.get_text_config().hidden_size


def places_of(length: int, slot: Span) -> list[int]:
    """Give each token the number of its vector: one for the slot, each token near it, the first, the rest.

    >>> places_of(10, (6, 8))
    [9, 10, 0, 1, 2, 3, 4, 4, 5, 6]
    """
    distances = (min(token - slot[0], 0) + max(token + 1 - slot[1], 0) for token in range(length))
    return [
        _SLOT + distance if abs(distance) <= _REACH else _ELSEWHERE if token else _FIRST
        for token, distance in enumerate(distances)
    ]


@contextmanager
def steering(model: Any, vectors: Tensor, length: int, slots: Sequence[Span]) -> Iterator[None]:
    """Add the vectors during a pass over texts of one length, whose slots are these spans of tokens."""
    places = torch.tensor([places_of(length, slot) for slot in slots], device=device_of(model))

    def add(offsets: Tensor, block: nn.Module, given: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        if not given or given[0].shape[:2] != places.shape:
            raise ModelError(
                "This model's layers do not take their states in a way that a soft prompt needs."
            )
        return given[0] + offsets[places].to(given[0].dtype), *given[1:]

    with lock_of(model), ExitStack() as hooks:
        for block, offsets in zip(blocks_of(model)[1], vectors.to(device_of(model)), strict=True):
            hooks.enter_context(block.register_forward_pre_hook(partial(add, offsets)))
        yield
