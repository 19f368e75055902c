"""Recognising and loading an embedding model. sentence-transformers is slow to import, so that comes last."""

import copy
import json
import os
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedModel
from transformers.utils.hub import cached_file

from promptsearch.backends.checkpoints import loading, require_tokenizer, require_weights
from promptsearch.backends.huggingface.comparing.embedding import Unloaded
from promptsearch.backends.huggingface.comparing.encoder import Description, Encoder
from promptsearch.backends.huggingface.fitting import most_tokens
from promptsearch.backends.huggingface.tokens import Tokens
from promptsearch.backends.notes import Notes
from promptsearch.errors import ModelError

EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
_LIBRARIES = ("promptsearch", "torch", "transformers", "tokenizers", "sentence-transformers")


def names_an_embedding_model(name: str, revision: str | None = None) -> bool:
    """Tell it by its files. Cross-encoders and sparse encoders have the same ones, and say what they are."""
    with loading(name, EXAMPLE):
        return (
            bool(_path(name, revision, "modules.json")) and _saved_as(name, revision) == "SentenceTransformer"
        )


def open_encoder(
    name: str, revision: str | None, device: str, dtype: str, tokenizer: Any = None
) -> Encoder | Unloaded:
    """Put off loading a commit from the hub that was loaded before. Unlike a folder, that cannot change."""
    modules = None if os.path.isdir(name) else _path(name, revision, "modules.json")  # noqa: PTH112
    if modules is None or device == "auto" or tokenizer is not None:
        return load_encoder(name, revision, device, dtype, tokenizer)
    commit = modules.parent.name
    notes = Notes.on(modules.parent, time.time_ns(), [*map(version, _LIBRARIES), device, dtype])
    load = cache(lambda: load_encoder(name, commit, device, dtype))
    noted = notes.recall("encoder", lambda: _note_on(load(), modules.parent))
    if noted is None or load.cache_info().currsize:
        return load()
    return Unloaded(load, _plain_tokens(modules.parent), Description(*noted["description"]), noted["modules"])


def load_encoder(name: str, revision: str | None, device: str, dtype: str, tokenizer: Any = None) -> Encoder:
    """Load an embedding model, or any transformer with the pooling that sentence-transformers gives it."""
    with loading(f"{name} at {revision}" if revision else name, EXAMPLE):
        model = _load(name, revision, device, dtype)
        return Encoder(model if tokenizer is None else _with_tokenizer(model, tokenizer), name, frozen=True)


def encoder_around(transformer: Any, tokenizer: Any) -> Encoder:
    """Give a transformer in memory the other modules and the settings of the model that it came from."""
    name, dtype = transformer.name_or_path, str(transformer.dtype).removeprefix("torch.")
    with loading(name, EXAMPLE):
        model = _load(name, None, str(transformer.device), dtype)
    model[0].model = transformer
    return Encoder(_with_tokenizer(model, tokenizer), name, frozen=False)


def _with_tokenizer(model: Any, tokenizer: Any) -> Any:
    """Put a copy of the tokenizer into the model, set up as the model's own is."""
    tokenizer, own = copy.deepcopy(tokenizer), model.tokenizer
    if len(tokenizer) > model.transformers_model.get_input_embeddings().num_embeddings:
        raise ModelError("The tokenizer has more tokens than the model. Use the model's own tokenizer.")
    tokenizer.model_max_length = min(tokenizer.model_max_length, own.model_max_length)
    tokenizer.pad_token = tokenizer.pad_token or own.pad_token
    if model[0].do_lower_case:
        tokenizer.backend_tokenizer.normalizer = own.backend_tokenizer.normalizer
    model[0].processor = tokenizer
    return model


def _load(name: str, revision: str | None, device: str, dtype: str) -> Any:
    modules = _checked_modules(name, revision)

    from sentence_transformers import SentenceTransformer, SentenceTransformerModelCardData

    # A model's own files may pass arguments to transformers, but these take their place.
    arguments: dict[str, Any] = {"dtype": dtype, "weights_only": True, "attn_implementation": None}
    model = SentenceTransformer(
        name,
        revision=revision,
        device=None if device == "auto" else device,
        trust_remote_code=False,
        model_kwargs=arguments | ({"device_map": "auto"} if device == "auto" else {}),
        # Or it would ask the hub about every model, a folder's too.
        model_card_data=SentenceTransformerModelCardData(local_files_only=True),
    ).eval()
    transformer: Any = getattr(model[0], "model", None)
    if not isinstance(transformer, PreTrainedModel):
        return model
    # sentence-transformers does not tell which weights it made up. These are only mapped, and not read.
    source: dict[str, Any] = {"revision": revision, "subfolder": modules[0]["path"] if modules else ""}
    reported: Any = transformer.from_pretrained(name, dtype="auto", output_loading_info=True, **source)
    require_weights(name, transformer, reported[1]["missing_keys"])
    require_tokenizer(name, tokenizer := model.tokenizer)
    model.max_seq_length = most_tokens(transformer, tokenizer)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model


def _checked_modules(name: str, revision: str | None) -> list[dict[str, str]]:
    """List a model's modules. Refuse one whose vectors sentence-transformers would have to guess."""
    modules: list[dict[str, str]] = _read(name, revision, "modules.json") or []
    if (kind := _saved_as(name, revision)) != "SentenceTransformer":
        raise ModelError(f"{name} is a {kind}, which gives no embeddings. Choose a model such as {EXAMPLE}.")
    for module in modules:
        file = Path(module.get("path", ""), "config.json").as_posix()
        settings = {}
        if module["type"].endswith((".Pooling", ".Dense")) and not (settings := _read(name, revision, file)):
            raise ModelError(f"{name} lacks {file}, so its embeddings are unknown. Restore that file.")
        activation = settings.get("activation_function", "torch.nn.Tanh")
        for code, library in ((module["type"], "sentence_transformers."), (activation, "torch.")):
            if not code.startswith(library):
                raise ModelError(
                    f"{name} needs the code {code!r}, and a model's own code is never run. If you trust it, "
                    "load the SentenceTransformer yourself, and pass that to load_model."
                )
    return modules


def _saved_as(name: str, revision: str | None) -> str:
    """Name the class of sentence-transformers that the model is for."""
    if kind := (_read(name, revision, "config_sentence_transformers.json") or {}).get("model_type"):
        return str(kind)
    if _path(name, revision, "modules.json"):
        return "SentenceTransformer"
    # Older cross-encoders are plain classifiers with one output.
    config = _read(name, revision, "config.json") or {}
    classifies = any(own.endswith("SequenceClassification") for own in config.get("architectures") or ())
    return "CrossEncoder" if classifies and len(config.get("id2label", ())) == 1 else "SentenceTransformer"


def _note_on(encoder: Encoder, folder: Path) -> dict[str, Any] | None:
    """Give what stands for the encoder in a later run, or None if its plain tokenizer would not do."""
    transformer, tokenizer = encoder.model.transformers_model, encoder.tokens.tokenizer
    if transformer is None or encoder.foreign_code() or not (folder / "tokenizer_config.json").exists():
        return None
    if _plain_tokens(folder).tokenizer("It Is") != tokenizer("It Is"):
        return None
    modules = ["sentence_transformers", type(transformer).__module__]
    return {"description": encoder.describe(), "modules": modules}


def _plain_tokens(folder: Path) -> Tokens:
    with loading(str(folder), EXAMPLE):
        return Tokens(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))


def _read(name: str, revision: str | None, file: str) -> Any:
    path = _path(name, revision, file)
    return None if path is None else json.loads(path.read_bytes())


def _path(name: str, revision: str | None, file: str) -> Path | None:
    try:
        path = cached_file(name, file, revision=revision)
    except (OSError, ValueError):
        return None
    return Path(path) if path else None
