"""From a hub name, a folder, a server's address or objects in memory to a back end."""

import math
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from promptsearch.backends.base import Backend
from promptsearch.backends.notes import Notes
from promptsearch.backends.remote import Copies
from promptsearch.backends.workers import Workers
from promptsearch.choices import Style
from promptsearch.errors import ModelError, some
from promptsearch.spending import CAPS
from promptsearch.usage import accounted, used

if TYPE_CHECKING:
    from promptsearch.backends.huggingface.tokens import Tokens

DEFAULT_MODEL = "google-bert/bert-base-cased"
DEFAULT_MODEL_FOR_LABELS = "google-bert/bert-base-uncased"
DEFAULT_MODEL_FOR_CHAT = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_MODELS_FOR_NAMES = ("sentence-transformers/all-mpnet-base-v2", "google/flan-t5-base")
_DTYPES = ("float32", "float16", "bfloat16")
_DEFAULT_CONCURRENCY, _MOST_CONCURRENCY = 4, 256
_DEFAULT_TIMEOUT = 120.0


def is_server(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def model_name(model: str | os.PathLike[str]) -> str:
    """A folder goes by its full path."""
    return str(Path(model).resolve()) if str(model) and os.path.isdir(model) else os.fspath(model)  # noqa: PTH112


@accounted("shortlist")
def load_model(
    model: Any = DEFAULT_MODEL,
    tokenizer: Any = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
    revision: str | None = None,
    style: Style | None = None,
    shortlist: int | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    request_fields: str | Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> Backend:
    """Load a language, entailment or embedding model, or connect to a server. The kind is detected.

    Args:
        model: A hub name, a folder, "http://HOST:PORT/v1#NAME", or a transformers model in memory, which
            needs its `tokenizer` and stays where and as it is. Code from a model's repository is never run.
        device, dtype, revision: For a named model. By default: CUDA if there is one, float32, and main.
            The device "auto" spreads a model over all that there are.
        style: Whether a template is put as a "cloze", as an "instruction", or as suits it: "auto".
        shortlist: Where each answer takes a text, how many of a longer list are scored exactly.
        concurrency, timeout: For a server: the requests at a time, and the seconds that one may take.
        request_fields: What a server gets in every request besides, as a mapping or JSON. None removes one.
        workers, scheduler: Run a named model, and a search's mining, on Dask: in so many processes of this
            host, or through a scheduler's address or a `distributed.Client`. `device` is then the workers'.
    """
    style = style or "auto"
    _check_options(style, shortlist, concurrency, timeout)
    copies = None
    used("model", "device", "dtype", "revision", "workers", "scheduler")
    if workers is not None or scheduler is not None:
        if is_server(model) or tokenizer is not None or not isinstance(model, str | os.PathLike):
            raise ModelError(
                "Workers load a model by its name or folder. For a server, use --concurrency instead."
            )
        used("shortlist")  # By the workers, who keep no account.
        theirs: dict[str, Any] = {"model": model_name(model), "device": device, "dtype": dtype}
        theirs |= {"revision": revision, "style": style, "shortlist": shortlist}
        copies, device = Copies(Workers(workers, scheduler), theirs, load_model), "cpu"
    if is_server(model):
        from promptsearch.backends.served.address import Address
        from promptsearch.backends.served.model import ServedModel
        from promptsearch.backends.served.route import read_request_fields
        from promptsearch.backends.served.server import Server

        if device or dtype or revision:
            raise ModelError("A server chooses its own device, dtype and revision. Drop those options.")
        used("concurrency", "timeout", "request_fields", "style", *CAPS)
        limits = concurrency or _DEFAULT_CONCURRENCY, timeout or _DEFAULT_TIMEOUT
        return ServedModel(
            Server(Address.parse(model), style, *limits, read_request_fields(request_fields)), style
        )

    from promptsearch.backends.huggingface.kinds import as_run, kind_of  # torch takes seconds to import
    from promptsearch.backends.huggingface.local import Options

    notes = Notes()
    if named := isinstance(model, str | os.PathLike):
        name, started = model_name(model), time.time_ns()
        model, own_tokenizer = _load_named(name, device, dtype or "float32", revision)
        notes = _notes_on(name, revision, model, started) if tokenizer is None else notes
        tokenizer = own_tokenizer if tokenizer is None else tokenizer
    elif not hasattr(model, "config"):
        raise ModelError(
            f"A {type(model).__name__} is not a model. Give one name, folder or server's address, or a "
            "transformers model with its tokenizer."
        )
    elif tokenizer is None:
        raise ModelError("A model in memory needs its tokenizer: load_model(model, tokenizer).")
    elif device or dtype or revision:
        raise ModelError("device, dtype and revision apply to a named model. Move one with model.to(...).")
    else:
        model = as_run(model)
        name = getattr(model, "name_or_path", "") or type(model).__name__
    kind = kind_of(name, getattr(model, "config", None), model, revision)
    backend: Backend = kind.backend(
        model, tokenizer, Options(name, named, revision, style, shortlist, copies, notes)
    )
    if "generate" in backend.abilities and (tokenizer.chat_template or model.config.is_encoder_decoder):
        used("style")
    return backend


def _check_options(style: str, shortlist: int | None, concurrency: int | None, timeout: float | None) -> None:
    if style not in get_args(Style):
        raise ModelError(f"Unknown style {style!r}. Choose from {', '.join(get_args(Style))}.")
    if shortlist is not None and shortlist < 1:
        raise ModelError(f"The shortlist must be 1 or more, not {shortlist}.")
    if concurrency is not None and not 1 <= concurrency <= _MOST_CONCURRENCY:
        raise ModelError(f"The concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency}.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise ModelError(f"The timeout must be above 0 seconds, not {timeout}.")


def _load_named(name: str, device: str | None, dtype: str, revision: str | None) -> tuple[Any, Any]:
    import torch
    from transformers import AutoConfig, AutoTokenizer

    from promptsearch.backends.huggingface.kinds import kind_of

    if dtype not in _DTYPES:
        raise ModelError(f"Unknown dtype {dtype!r}. Choose from {', '.join(_DTYPES)}.")
    if revision and os.path.isdir(name):  # noqa: PTH112
        raise ModelError(f"{name} is a folder, which has no revisions. Drop --revision.")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    # The package accelerate spreads the layers over all devices.
    spread = {"device_map": "auto"} if device == "auto" else {}
    try:
        torch.empty(0, device="cpu" if spread else device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available here. Try --device=cpu.") from error
    source: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    with loading(f"{name} at {revision}" if revision else name, DEFAULT_MODEL):
        config = AutoConfig.from_pretrained(name, **source)
        # The same function as GPT-2's own, in one pass over memory instead of eight.
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"
        auto_class = kind_of(name, config, revision=revision).auto_class
        tokenizer = AutoTokenizer.from_pretrained(name, **source)
        model, report = auto_class.from_pretrained(
            name, config=config, dtype=getattr(torch, dtype), output_loading_info=True, **source, **spread
        )
        model = model if spread else model.to(device)
    # An embedding model's pooler is never run, but random weights would change its fingerprint at each load.
    for key in (unused := {key for key in report["missing_keys"] if key.startswith("pooler.")}):
        torch.nn.init.zeros_(model.get_parameter(key))
    if missing := sorted(set(report["missing_keys"]) - unused):
        raise ModelError(
            f"{name} lacks the weights {some(missing)}, so its scores would be "
            "random. Use a checkpoint that has its language-model head."
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained.")
    return model, tokenizer


def _notes_on(name: str, revision: str | None, model: Any, started: int) -> Notes:
    from huggingface_hub import try_to_load_from_cache

    from promptsearch.backends.huggingface.identity import foreign_code

    # What holds for an offloaded or quantised model does not hold for a plain load of its files.
    if foreign_code(model):
        return Notes()
    is_folder = Path(name).is_absolute()
    config = (
        f"{name}/config.json" if is_folder else try_to_load_from_cache(name, "config.json", revision=revision)
    )
    # An adapter's folder names a model whose files lie elsewhere.
    if not isinstance(config, str) or Path(config).with_name("adapter_config.json").exists():
        return Notes()
    versions = map(version, ("promptsearch", "torch", "transformers", "tokenizers"))
    return Notes.on(Path(config).parent, started, [*versions, str(model.dtype), model.device.type])


def load_tokens(model: str | os.PathLike[str], revision: str | None = None) -> "Tokens":
    """Give a named model's tokenizer, without its weights. What is no model of ours is refused."""
    from transformers import AutoConfig, AutoTokenizer

    from promptsearch.backends.huggingface.kinds import kind_of
    from promptsearch.backends.huggingface.tokens import Tokens

    source: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    with loading(name := model_name(model), DEFAULT_MODEL):
        kind_of(name, AutoConfig.from_pretrained(name, **source), revision=revision)
        return Tokens(AutoTokenizer.from_pretrained(name, **source))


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


def load_seq2seq(name: str, example: str) -> tuple[Any, Any]:
    """Give the model and tokenizer of a helper that translates or fills spans, and is no back end."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    with loading(name, example):
        model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32", trust_remote_code=False)
        return model, AutoTokenizer.from_pretrained(name, trust_remote_code=False)
