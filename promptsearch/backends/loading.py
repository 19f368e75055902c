"""From a hub name, a folder, a server's address or objects in memory to a back end."""

import math
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from promptsearch.backends.base import Backend
from promptsearch.backends.notes import Notes
from promptsearch.backends.remote import Copies
from promptsearch.backends.workers import Workers
from promptsearch.calls import loader, spending
from promptsearch.choices import Style
from promptsearch.errors import ModelError
from promptsearch.idle import warn_of_idle

if TYPE_CHECKING:
    from promptsearch.backends.huggingface.tokens import Tokens
    from promptsearch.backends.in_process import Options

DEFAULT_MODEL = "google-bert/bert-base-cased"
DEFAULT_MODEL_FOR_LABELS = "google-bert/bert-base-uncased"
DEFAULT_MODEL_FOR_CHAT = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_MODEL_FOR_NAMES = "sentence-transformers/all-mpnet-base-v2"
DEFAULT_MODEL_FOR_QUESTIONS = "google/flan-t5-base"
DEFAULT_MODEL_FOR_ENTAILMENT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
FOR_SERVERS = ("concurrency", "timeout", "request_fields")
LOADED_HERE = "a model that this run loads"
_DTYPES = ("float32", "float16", "bfloat16")
_DEFAULT_CONCURRENCY, _MOST_CONCURRENCY = 4, 256
_DEFAULT_TIMEOUT = 120.0


def is_server(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def is_sentence_transformer(model: object) -> bool:
    """Tell it without importing that library, which takes seconds."""
    library = sys.modules.get("sentence_transformers")
    return library is not None and isinstance(model, library.SentenceTransformer)


def model_name(model: str | os.PathLike[str]) -> str:
    """A folder goes by its full path."""
    return str(Path(model).resolve()) if str(model) and os.path.isdir(model) else os.fspath(model)  # noqa: PTH112


def name_and_revision(model: Any, revision: str | None = None) -> tuple[Any, str | None]:
    """Part a checkpoint's NAME@REVISION. No name on the hub has an @, though a folder or an address may."""
    if not isinstance(model, str) or "@" not in model or is_server(model) or os.path.isdir(model):  # noqa: PTH112
        return model, revision
    name, _, named = model.partition("@")
    if not named or revision not in (None, named):
        raise ModelError(f"{model} must name one revision after its @, and take no other as --revision.")
    return name, named


@loader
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
        model: A hub name, perhaps as "NAME@REVISION"; a folder; "http://HOST:PORT/v1#NAME"; or a model
            in memory, which stays where and as it is: a `SentenceTransformer`, or a transformers model with
            its `tokenizer`. Code from a model's repository is never run.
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
    model, revision = name_and_revision(model, revision)
    _check_options(style, shortlist, concurrency, timeout)
    copies = None
    if workers is not None or scheduler is not None:
        if is_server(model) or tokenizer is not None or not isinstance(model, str | os.PathLike):
            raise ModelError(
                "Workers load a model by its name or folder. For a server, use --concurrency instead."
            )
        theirs: dict[str, Any] = {"model": model_name(model), "device": device, "dtype": dtype}
        theirs |= {"revision": revision, "style": style, "shortlist": shortlist}
        copies, device = Copies(Workers(workers, scheduler), theirs, load_model), "cpu"
    if is_server(model):
        from promptsearch.backends.served.model import ServedModel
        from promptsearch.backends.served.server import Server

        if device or dtype or revision:
            raise ModelError("A server chooses its own device, dtype and revision. Drop those options.")
        spending().has_a_server = True
        limits = concurrency or _DEFAULT_CONCURRENCY, timeout or _DEFAULT_TIMEOUT
        return ServedModel(Server(model, style, *limits, request_fields), style)

    from promptsearch.backends.in_process import Options

    if isinstance(model, str | os.PathLike):
        options = Options(model_name(model), True, revision, style, shortlist, copies)
        backend = _named_backend(options, tokenizer, device, dtype or "float32")
    elif not hasattr(model, "config"):
        raise ModelError(
            f"A {type(model).__name__} is not a model. Give one name, folder or server's address, a "
            "transformers model with its tokenizer, or a SentenceTransformer."
        )
    elif device or dtype or revision:
        raise ModelError("device, dtype and revision apply to a named model. Move one with model.to(...).")
    else:
        backend = _backend_in_memory(model, tokenizer, Options("", False, style=style, shortlist=shortlist))
    asked = {"style": style, "concurrency": concurrency, "timeout": timeout, "request_fields": request_fields}
    warn_of_idle_loading(backend, asked)
    return backend


def warn_of_idle_loading(backend: Backend, options: Mapping[str, Any]) -> None:
    """Warn of the options of `load_model` that are for another kind of model than it loaded with them."""
    if not is_server(backend.name):
        idle = {name: options.get(name) for name in FOR_SERVERS}
        if not backend.has_styles and options.get("style") != "auto":
            idle["style"] = options.get("style")
        warn_of_idle(idle, model=backend.name)


def _named_backend(options: "Options", tokenizer: Any, device: str | None, dtype: str) -> Backend:
    from promptsearch.backends.huggingface.comparing import opening  # torch takes seconds to import
    from promptsearch.backends.huggingface.comparing.embedding import EmbeddingModel

    name, revision, started = options.name, options.revision, time.time_ns()
    if dtype not in _DTYPES:
        raise ModelError(f"Unknown dtype {dtype!r}. Choose from {', '.join(_DTYPES)}.")
    if revision and os.path.isdir(name):  # noqa: PTH112
        raise ModelError(f"{name} is a folder, which has no revisions. Drop --revision.")
    device = _available(device)
    if opening.names_an_embedding_model(name, revision):
        return EmbeddingModel(opening.open_encoder(name, revision, device, dtype, tokenizer), options)
    model, own_tokenizer = _load_named(name, device, dtype, revision)
    if tokenizer is None:
        tokenizer, options = own_tokenizer, replace(options, notes=_notes_on(name, revision, model, started))
    return _backend_of_kind(model, tokenizer, options)


def _backend_in_memory(model: Any, tokenizer: Any, options: "Options") -> Backend:
    from promptsearch.backends.huggingface.comparing import opening
    from promptsearch.backends.huggingface.comparing.embedding import EmbeddingModel
    from promptsearch.backends.huggingface.comparing.encoder import Encoder
    from promptsearch.backends.huggingface.kinds import as_run

    model = as_run(model)
    name = getattr(model.config, "name_or_path", "") or type(model).__name__
    options = replace(options, name=name)
    if is_sentence_transformer(model):
        if tokenizer is not None and tokenizer is not model.tokenizer:
            raise ModelError("A SentenceTransformer has its own tokenizer. Give the model alone.")
        return EmbeddingModel(Encoder(model, name, frozen=False), options)
    if tokenizer is None:
        raise ModelError("A model in memory needs its tokenizer: load_model(model, tokenizer).")
    is_headless = getattr(model, "base_model", None) is model
    if is_headless and model.name_or_path and opening.names_an_embedding_model(name):
        return EmbeddingModel(opening.encoder_around(model, tokenizer), options)
    return _backend_of_kind(model, tokenizer, options)


def _backend_of_kind(model: Any, tokenizer: Any, options: "Options") -> Backend:
    from promptsearch.backends.huggingface.kinds import kind_of

    return kind_of(options.name, model.config, model).backend(model, tokenizer, options)


def _check_options(style: str, shortlist: int | None, concurrency: int | None, timeout: float | None) -> None:
    if style not in get_args(Style):
        raise ModelError(f"Unknown style {style!r}. Choose from {', '.join(get_args(Style))}.")
    if shortlist is not None and shortlist < 1:
        raise ModelError(f"The shortlist must be 1 or more, not {shortlist}.")
    if concurrency is not None and not 1 <= concurrency <= _MOST_CONCURRENCY:
        raise ModelError(f"The concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency}.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise ModelError(f"The timeout must be above 0 seconds, not {timeout}.")


def _available(device: str | None) -> str:
    """Give the device, by default the best one, if it is here."""
    import torch

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device="cpu" if device == "auto" else device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {device!r} is not available here. Try --device=cpu.") from error
    return device


def _load_named(name: str, device: str, dtype: str, revision: str | None) -> tuple[Any, Any]:
    from transformers import AutoConfig

    from promptsearch.backends.checkpoints import load_checkpoint, loading
    from promptsearch.backends.huggingface.kinds import kind_of

    # The package accelerate spreads the layers over all devices.
    spread = {"device_map": "auto"} if device == "auto" else {}
    with loading(f"{name} at {revision}" if revision else name, DEFAULT_MODEL):
        config = AutoConfig.from_pretrained(name, revision=revision or "main", trust_remote_code=False)
        # The same function as GPT-2's and Flan-T5's own, in one pass over memory instead of eight.
        for setting in ("activation_function", "dense_act_fn"):
            if getattr(config, setting, None) == "gelu_new":
                setattr(config, setting, "gelu_pytorch_tanh")
        model, tokenizer = load_checkpoint(
            kind_of(name, config).auto_class,
            name,
            config=config,
            dtype=dtype,
            revision=revision or "main",
            **spread,
        )
        return model if spread else model.to(device), tokenizer


def _notes_on(name: str, revision: str | None, model: Any, started: int) -> Notes:
    from huggingface_hub import try_to_load_from_cache

    from promptsearch.backends.huggingface.identity import arithmetic, foreign_code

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
    running = [str(model.dtype), model.device.type, str(arithmetic(model.device.type))]
    return Notes.on(Path(config).parent, started, [*versions, *running])


def load_tokens(model: str | os.PathLike[str], revision: str | None = None) -> "Tokens":
    """Give a named model's tokenizer, if possible without its weights. Refuse what is no model of ours."""
    from transformers import AutoConfig, AutoTokenizer

    from promptsearch.backends.checkpoints import loading
    from promptsearch.backends.huggingface.comparing import opening
    from promptsearch.backends.huggingface.kinds import kind_of
    from promptsearch.backends.huggingface.tokens import Tokens

    model, revision = name_and_revision(model, revision)
    if opening.names_an_embedding_model(name := model_name(model), revision):
        return opening.open_encoder(name, revision, "cpu", "float32").tokens
    source: dict[str, Any] = {"revision": revision or "main", "trust_remote_code": False}
    with loading(name, DEFAULT_MODEL):
        kind_of(name, AutoConfig.from_pretrained(name, **source))
        return Tokens(AutoTokenizer.from_pretrained(name, **source))
