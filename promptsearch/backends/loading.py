"""From a hub name, a folder or objects in memory to a back end."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from promptsearch.backends.base import Backend
from promptsearch.errors import ModelError, some

DEFAULT_MODEL = "google-bert/bert-base-cased"
DEFAULT_MODEL_FOR_LABELS = "google-bert/bert-base-uncased"
_DTYPES = ("float32", "float16", "bfloat16")


def load_model(
    model: Any = DEFAULT_MODEL, tokenizer: Any = None, *, device: str | None = None, dtype: str | None = None
) -> Backend:
    """Load a masked model by hub name or folder, or wrap a transformers model and its tokenizer.

    By default a named model runs in float32, on CUDA where there is one. A model in memory stays
    where and as it is. Code from a model's repository is never run.
    """
    from promptsearch.backends.masked import MaskedModel  # torch takes seconds to import

    if isinstance(model, str | os.PathLike):
        name = str(Path(model).resolve()) if str(model) and Path(model).is_dir() else os.fspath(model)
        loaded, own_tokenizer = _load_named(name, device, dtype or "float32")
        return MaskedModel(loaded, own_tokenizer if tokenizer is None else tokenizer, name=name, frozen=True)
    if tokenizer is None:
        raise ModelError("A model in memory needs its tokenizer: load_model(model, tokenizer).")
    if device or dtype:
        raise ModelError("device and dtype apply to a named model. Move one in memory with model.to(...).")
    name = getattr(model, "name_or_path", "") or type(model).__name__
    _check_masked(name, getattr(model, "config", None), model)
    return MaskedModel(model, tokenizer, name=name, frozen=False)


def _load_named(name: str, device: str | None, dtype: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

    if dtype not in _DTYPES:
        raise ModelError(f"Unknown dtype {dtype!r}. Choose from {', '.join(_DTYPES)}.")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available here. Try --device cpu.") from error
    with loading(name, DEFAULT_MODEL):
        _check_masked(name, AutoConfig.from_pretrained(name, trust_remote_code=False))
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model, report = AutoModelForMaskedLM.from_pretrained(
            name, dtype=getattr(torch, dtype), trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:
        raise ModelError(
            f"{name} lacks the weights {some(sorted(report['missing_keys']))}, so its scores would be "
            "random. Use a checkpoint that has its masked-language-model head."
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained.")
    return model.to(device), tokenizer


def _check_masked(name: str, config: Any, model: Any = None) -> None:
    from transformers import MODEL_FOR_MASKED_LM_MAPPING

    masked_classes: Any = MODEL_FOR_MASKED_LM_MAPPING
    if (
        type(config) not in masked_classes
        or getattr(config, "is_encoder_decoder", False)
        or getattr(config, "is_decoder", False)
        or (model is not None and not isinstance(model, masked_classes[type(config)]))
    ):
        raise ModelError(
            f"{name} is not a masked language model. Use an encoder that AutoModelForMaskedLM loads, "
            f"such as {DEFAULT_MODEL}."
        )


@contextmanager
def loading(name: str, example: str) -> Iterator[None]:
    """Explain a failure, and hide the load report, whose one important part is the missing weights."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # A damaged file raises whatever its reader happens to.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Cannot load the model {name!r}. Give a Hugging Face name such as {example}, or a folder "
            f"written by save_pretrained, and check the connection. ({reason})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
