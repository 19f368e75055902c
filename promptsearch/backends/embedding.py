"""Sentence embeddings from a Hugging Face encoder, or from a function of the user's."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from promptsearch.backends.loading import loading
from promptsearch.errors import InputError, counted, warn
from promptsearch.records import Floats
from promptsearch.usage import used

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EmbedderLike = str | Callable[[list[str]], Any]
"""A model's name or folder, or a function from texts to a vector for each."""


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
        embedded = self._loaded.embed(texts)
        if cut := sum(text.truncated for text in embedded):
            warn(f"The embedder reads only the start of {counted(cut, 'text')}.")
        return np.stack([text.scores for text in embedded])

    @cached_property
    def _loaded(self) -> Any:
        """Any encoder will do: tokens are averaged, unless its own settings say otherwise."""
        from transformers import AutoModel, AutoTokenizer

        from promptsearch.backends.huggingface.comparing.embedding import EmbeddingModel
        from promptsearch.backends.huggingface.local import Options

        with loading(self.name, DEFAULT_EMBEDDER):
            model = AutoModel.from_pretrained(self.name, dtype="float32", trust_remote_code=False)
            tokenizer = AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        return EmbeddingModel(model, tokenizer, Options(self.name, frozen=True))
