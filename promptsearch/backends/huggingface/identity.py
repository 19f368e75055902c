"""What decides a local model's output, for the score cache's keys; and code that no key can describe."""

import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import xxhash
from torch import Tensor, nn
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

_SETTINGS_WITHOUT_EFFECT = ("_name_or_path", "name_or_path", "transformers_version", "training")
_KNOWN_ATTENTION = (None, "eager", "sdpa", "flex_attention", "flash_attention_2", "flash_attention_3")
# transformers wraps some of its layers in those of the package `kernels`.
_SPECS = map(find_spec, ("torch", "transformers", "sentence_transformers", "kernels"))
_LIBRARIES = tuple(Path(spec.origin).parent for spec in _SPECS if spec and spec.origin)
# sentence-transformers wraps some of its methods in this file's `deprecated`.
_LIBRARIES += tuple(Path(spec.origin) for spec in [find_spec("typing_extensions")] if spec and spec.origin)
_OF_OBJECTS = ("torch", "transformers", "typing", "functools", "collections", "types")
_PYTHON = Path(sysconfig.get_path("stdlib"))


def weights_digest(model: nn.Module, tokenizer_digest: bytes) -> str:
    """Stored predictors hold it, so its recipe must not change."""
    digest = xxhash.xxh3_128(tokenizer_digest)
    for name, tensor in sorted(model.state_dict().items()):
        if not isinstance(tensor, Tensor) or tensor.is_quantized or tensor.is_meta:
            continue  # Such a model counts as foreign code, and is not cached.
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(_raw(tensor))
    return digest.hexdigest()


def weights_checksum(model: Any) -> str | None:
    """Sum the bits of each weight's rows and columns where it lies, so that little leaves an accelerator.

    On the processor the digest is as quick, and there is no checksum.
    """
    return None if model.device.type in ("cpu", "meta") else checksum_of(model.state_dict().values())


def checksum_of(tensors: Iterable[Any]) -> str:
    digest = xxhash.xxh3_128()
    for tensor in tensors:
        if isinstance(tensor, Tensor) and not (tensor.is_quantized or tensor.is_meta):
            bits = tensor.detach().reshape(len(tensor) if tensor.dim() > 1 else 1, -1).contiguous()
            bits = bits.view({1: torch.uint8, 2: torch.int16}.get(bits.element_size(), torch.int32))
            digest.update(_raw(torch.cat([bits.sum(dim=0), bits.sum(dim=1)])))
    return digest.hexdigest()


def weights_version(model: nn.Module) -> list[tuple[int, int]]:
    """Changes when a weight is replaced or edited in place, unless that is done through `.data`."""
    return [
        (parameter.data_ptr(), 0 if parameter.is_inference() else parameter._version)
        for parameter in model.parameters()
    ]


def structure_digest(model: Any) -> str:
    """All besides the weights: the configuration, each module's class and settings, and torch's precision."""
    return digest_of([*structure(model), *arithmetic(model.device.type)])


def structure(model: Any) -> list[object]:
    """Describe the configuration, and each module's class and settings."""
    settings = model.config.to_dict() if getattr(model, "config", None) else {}
    config = {k: v for k, v in settings.items() if k not in _SETTINGS_WITHOUT_EFFECT}
    modules = [
        (path, type(module).__name__, dict(_module_settings(module)))
        for path, module in model.named_modules(remove_duplicate=False)
    ]
    return [config, modules]


def arithmetic(device_type: str) -> list[object]:
    """Describe the switches with which torch computes in less than a model's own precision."""
    device = device_type.replace("meta", "cpu")
    return [torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device), _matmul_precision()]


def _matmul_precision() -> str:
    # Since torch 2.9 each back end has its own, and the older getter fails once one of those has been set.
    if not hasattr(torch.backends, "fp32_precision"):
        return torch.get_float32_matmul_precision()
    backends: Any = torch.backends
    chosen = backends.cuda.matmul.fp32_precision, backends.mkldnn.matmul.fp32_precision
    return "highest" if set(chosen) <= {"none", "ieee"} else " ".join(chosen)


def digest_of(described: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(described, sort_keys=True, default=str).encode())


def foreign_code(model: Any) -> str | None:
    """Name what runs in the model and is of no library that we know, or return None."""
    shared: Any = nn.modules.module
    if shared._global_forward_hooks or shared._global_forward_pre_hooks:
        return "a hook on all modules"
    config = getattr(model, "config", None)
    if (attention := getattr(config, "_attn_implementation", None)) not in _KNOWN_ATTENTION:
        return f"the attention function {attention}"
    if not _is_known(ALL_ATTENTION_FUNCTIONS.get(attention, len)):
        return f"a replaced attention function {attention}"
    return _foreign_in_modules(model) or _foreign_in_classes(model)


def _foreign_in_modules(model: Any) -> str | None:
    for path, module in model.named_modules():
        prefix = f"{path}." if path else ""
        if "forward" in vars(module):
            return f"a replaced {prefix}forward"
        hooks = [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        if not all(map(_is_known, hooks)):
            return f"a hook on {path or 'the whole model'}"
        if patched := _foreign_function(module):
            return f"a replaced {prefix}{patched}"
    return None


def _foreign_in_classes(model: Any) -> str | None:
    kinds = dict.fromkeys(type(module) for module in model.modules())
    for kind in kinds:
        if not kind.__module__.startswith(("torch.nn.", "transformers.", "sentence_transformers.")):
            return f"a module of the class {kind.__name__}"
    # A function may be replaced on the class, or in the file that defines it.
    files = {kind.__module__ for kind in kinds if kind.__module__.startswith("transformers.models.")}
    owners: list[Any] = [*kinds, nn.Module, nn.functional, *(sys.modules[name] for name in sorted(files))]
    for owner in owners:
        if patched := _foreign_function(owner):
            return f"a replaced {patched} in {owner.__name__}"
    return None


def _module_settings(module: nn.Module) -> Iterator[tuple[str, object]]:
    """Such as a scale, an activation function, or a buffer that is not saved with the weights."""
    unsaved = {name: module._buffers.get(name) for name in module._non_persistent_buffers_set}
    for name, value in (vars(module) | unsaved).items():
        if name.startswith("_") or name in _SETTINGS_WITHOUT_EFFECT:
            continue
        if isinstance(value, Tensor) and not value.is_meta:
            yield name, xxhash.xxh3_64_hexdigest(_raw(value))
        elif isinstance(value, int | float | str):
            yield name, value
        elif isinstance(value, list | tuple):
            yield name, [item for item in value if isinstance(item, int | float | str)]
        elif inspect.isroutine(value):
            yield name, value.__name__


def _foreign_function(owner: object) -> str | None:
    for name, attribute in vars(owner).items():
        is_code = callable(attribute) and not isinstance(attribute, type | nn.Module)
        if is_code and (name[:2] != "__" or name == "__call__") and not _is_known(attribute):
            return name
    return None


def _is_known(function: Any) -> bool:
    """By the file of its code, since a wrapper copies the name and module of what it wraps."""
    if isinstance(function, partial):
        return _is_known(function.func)
    if (code := getattr(function, "__code__", None)) is None:
        # Compiled, as torch's own operations are, or an object that can be called.
        return inspect.isroutine(function) or type(function).__module__.partition(".")[0] in _OF_OBJECTS
    wrapped = getattr(function, "__wrapped__", None)
    return _is_library_file(code.co_filename) and (wrapped is None or _is_known(wrapped))


@cache
def _is_library_file(name: str) -> bool:
    path = Path(name)
    is_pythons = path.is_relative_to(_PYTHON) and not {"site-packages", "dist-packages"} & set(path.parts)
    return name.startswith("<frozen") or is_pythons or any(map(path.is_relative_to, _LIBRARIES))


def _raw(tensor: Tensor) -> Any:
    return tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
