"""Loading a model's files, and what is checked of them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging

from promptsearch.backends.huggingface.identity import structure_digest, weights_digest
from promptsearch.errors import ModelError, some


@contextmanager
def loading(name: str, example: str) -> Iterator[None]:
    """Explain a failure, and hide the load report, whose one important part is the missing weights."""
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


def load_checkpoint(auto_class: Any, name: str, **options: Any) -> tuple[Any, Any]:
    """Give a whole model and its tokenizer. `options` are those of the model's `from_pretrained`."""
    tokenizer = AutoTokenizer.from_pretrained(name, revision=options.get("revision"), trust_remote_code=False)
    model, report = auto_class.from_pretrained(
        name, output_loading_info=True, trust_remote_code=False, **options
    )
    require_weights(name, model, report["missing_keys"])
    require_tokenizer(name, tokenizer)
    return model, tokenizer


def load_seq2seq(name: str, example: str) -> tuple[Any, Any, str]:
    """Give the model, tokenizer and fingerprint of a helper that translates or fills spans.

    It is no back end. In the fingerprint, its name stands for its tokenizer.
    """
    with loading(name, example):
        model, tokenizer = load_checkpoint(AutoModelForSeq2SeqLM, name, dtype="float32")
    return model, tokenizer, weights_digest(model, (name + structure_digest(model)).encode())


def require_weights(name: str, model: Any, missing: Collection[str]) -> None:
    """Refuse a model for which transformers had to make up weights."""
    unused = {key for key in missing if key.startswith("pooler.")}
    if needed := sorted(set(missing) - unused):
        raise ModelError(
            f"{name} lacks the weights {some(needed)}, so its scores would be "
            "random. Use a whole checkpoint, with its head if it is a language model."
        )
    # An embedding model's pooler is never read, but random weights would change its fingerprint at each load.
    for key in unused:
        torch.nn.init.zeros_(model.get_parameter(key))


def require_tokenizer(name: str, tokenizer: Any) -> None:
    """Refuse the empty tokenizer that transformers gives for a folder without its files."""
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained.")
