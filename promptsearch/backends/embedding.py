"""Sentence embeddings from a model of sentence-transformers, or from a function of the user's."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from promptsearch.backends.loading import is_sentence_transformer, load_model
from promptsearch.backends.recall import Memo
from promptsearch.errors import InputError, counted, warn
from promptsearch.records import Floats

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EmbedderLike = str | Callable[[list[str]], Any]
"""A model's name or folder, a `SentenceTransformer`, or a function from texts to a vector for each."""


class Embedder:
    """A model is loaded on first use, and its vectors are cached. A function gets each text once."""

    def __init__(self, model: EmbedderLike | None, memo: Memo) -> None:
        self._model, self._memo = model or DEFAULT_EMBEDDER, memo
        self.name = (
            getattr(self._model, "__name__", type(self._model).__name__)
            if callable(self._model)
            else str(self._model)
        )
        self._known: dict[str, Floats] = {}

    def __call__(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each."""
        if fresh := sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text)):
            vectors = np.asarray(self._encoded(fresh), float)
            if vectors.ndim != 2 or len(vectors) != len(fresh) or not np.isfinite(vectors).all():
                raise InputError(f"The embedder {self.name} must give one vector of numbers for each text.")
            self._known |= zip(
                fresh, vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), strict=True
            )
        return np.array([self._known[text] for text in texts])

    @property
    def has_run(self) -> bool:
        return bool(self._known)

    def cosine(self, one: str, other: str) -> float:
        return float(np.dot(*self([one, other])))

    def _encoded(self, texts: list[str]) -> Any:
        if callable(self._model) and not is_sentence_transformer(self._model):
            return self._model(texts)
        embedded = self._loaded.embed(texts, self._memo)
        if cut := sum(text.truncated for text in embedded):
            warn(f"The embedder reads only the start of {counted(cut, 'text')}.")
        return np.stack([text.scores for text in embedded])

    @cached_property
    def _loaded(self) -> Any:
        """The back end. A plain transformer will do too, which sentence-transformers gives a pooling."""
        if not isinstance(self._model, str | os.PathLike):
            return load_model(self._model)
        from promptsearch.backends.huggingface.comparing.embedding import EmbeddingModel
        from promptsearch.backends.huggingface.comparing.opening import load_encoder
        from promptsearch.backends.in_process import Options

        return EmbeddingModel(
            load_encoder(self.name, None, "cpu", "float32"), Options(self.name, frozen=True)
        )
