"""Sentence embeddings from a Hugging Face encoder, or from a function of the user's."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from promptsearch.backends.loading import loading
from promptsearch.errors import InputError, counted, warn
from promptsearch.records import Floats
from promptsearch.usage import used

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EmbedderLike = str | Callable[[list[str]], Any]
"""A model's name or folder, or a function from texts to a vector for each."""

_BATCH, _MOST_TOKENS = 16, 512


class Embedder:
    """The model is loaded on first use, and each text is embedded once."""

    def __init__(self, model: EmbedderLike | None) -> None:
        self._model = model or DEFAULT_EMBEDDER
        self.name = (
            getattr(self._model, "__name__", type(self._model).__name__)
            if callable(self._model)
            else str(self._model)
        )
        self._known: dict[str, Floats] = {}

    def __call__(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each."""
        used("embedder")
        if fresh := sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text)):
            vectors = np.asarray(self._model(fresh) if callable(self._model) else self._encoded(fresh), float)
            if vectors.ndim != 2 or len(vectors) != len(fresh) or not np.isfinite(vectors).all():
                raise InputError(f"The embedder {self.name} must give one vector of numbers for each text.")
            self._known |= zip(
                fresh, vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), strict=True
            )
        return np.array([self._known[text] for text in texts])

    def cosine(self, one: str, other: str) -> float:
        return float(np.dot(*self([one, other])))

    def _encoded(self, texts: list[str]) -> Floats:
        import torch

        model, tokenizer, by_first_token = self._loaded
        most, vectors = min(tokenizer.model_max_length, _MOST_TOKENS), []
        options = {"split_special_tokens": True, "verbose": False}
        if cut := sum(len(ids) > most for ids in tokenizer(texts, **options)["input_ids"]):
            warn(f"The embedder reads only the first {most} tokens of {counted(cut, 'text')}.")
        for start in range(0, len(texts), _BATCH):
            batch = tokenizer(
                texts[start : start + _BATCH],
                padding=True,
                truncation=True,
                max_length=most,
                return_tensors="pt",
                **options,
            )
            with torch.inference_mode():
                states = model(**batch).last_hidden_state
            vectors.append(
                states[:, 0] if by_first_token else (states * batch["attention_mask"][..., None]).sum(dim=1)
            )
        return torch.cat(vectors).float().numpy()

    @cached_property
    def _loaded(self) -> tuple[Any, Any, bool]:
        """Tokens are averaged, unless the model's sentence-transformers settings name the first one."""
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils.hub import cached_file

        with loading(self.name, DEFAULT_EMBEDDER):
            model = AutoModel.from_pretrained(self.name, dtype="float32", trust_remote_code=False)
            tokenizer = AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        pooling = {}
        with suppress(OSError, ValueError):
            pooling = json.loads(Path(str(cached_file(self.name, "1_Pooling/config.json"))).read_text())
        return model, tokenizer, bool(pooling.get("pooling_mode_cls_token"))
