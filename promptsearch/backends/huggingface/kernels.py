"""Float32 layers through oneDNN on AMD processors, where torch's usual library leaves AVX-512 unused."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# Below this, preparing a multiplication costs more than it saves.
_FEWEST_VECTORS = 32


def fast_layers(model: Any) -> AbstractContextManager[object]:
    """Leaves the model as it is. Results differ only by rounding."""
    suits = model.device.type == "cpu" and model.dtype == torch.float32 and _is_faster()
    return _Rerouting() if suits else nullcontext()


@cache
def _is_faster() -> bool:
    processor: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    is_amd = "AMD" in processor.get("cpu_name", "") and processor.get("avx512_f")
    return bool(is_amd) and hasattr(torch.ops.mkldnn, "_linear_pointwise")


# torch and oneDNN each keep the code for 1,024 shapes of batch, which takes gigabytes over a long run.
# They read these limits once, at their first use.
if _is_faster():
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")


class _Rerouting(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is nn.functional.linear and len(args) == 3 and _are_suitable(*args):
            return _linear(*args)
        # GPT-2's layers, whose weights are stored the other way round.
        if func is torch.addmm and not kwargs and _are_suitable(args[1], args[2].T, args[0]):
            return _linear(args[1], args[2].T, args[0])
        return func(*args, **kwargs or {})


def _are_suitable(vectors: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    tensors = (vectors, weight) if bias is None else (vectors, weight, bias)
    return (
        all(type(tensor) in (Tensor, nn.Parameter) and tensor.dtype == torch.float32 for tensor in tensors)
        and weight.dim() == 2
        and (bias is None or bias.shape == weight.shape[:1])
        and vectors.shape[:-1].numel() >= _FEWEST_VECTORS
    )


def _linear(vectors: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(vectors, weight, bias, "none", [], "")
