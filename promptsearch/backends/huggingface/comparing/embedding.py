"""The back end for sentence embedding models, saved in the layout of sentence-transformers."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax
from transformers.utils.hub import cached_file

from promptsearch.backends.base import Ability, Scored
from promptsearch.backends.huggingface.comparing.base import ComparingModel, Encoded, parted
from promptsearch.backends.huggingface.fitting import MOST_CHARACTERS_PER_TOKEN
from promptsearch.backends.huggingface.local import Options
from promptsearch.backends.recall import Memo, as_floats
from promptsearch.errors import ModelError, some
from promptsearch.template import Cloze

# At this scale, cosines differ about as much as a language model's logprobs of label words.
_SCALE = 10
_STEPS = {"Transformer", "Pooling", "Normalize"}
_POOLINGS = {"mean": "mean", "mean_tokens": "mean", "cls": "first", "cls_token": "first"}


def settings_in(name: str, revision: str | None, file: str) -> Any:
    """Read one of a model's sentence-transformers files, or give None if it has none."""
    try:
        path = cached_file(name, file, revision=revision)
    except (OSError, ValueError):
        return None
    return path and json.loads(Path(path).read_text(encoding="utf-8"))


class EmbeddingModel(ComparingModel):
    """A score is the cosine of the text with an answer's sentence. A text runs once for all templates."""

    abilities: frozenset[Ability] = ComparingModel.abilities | {"embed", "give vectors"}

    def __init__(self, model: Any, tokenizer: Any, options: Options) -> None:
        super().__init__(model, tokenizer, options)
        steps, pooling, reading = (
            settings_in(model.name_or_path, options.revision, file) or {}
            for file in ("modules.json", "1_Pooling/config.json", "sentence_bert_config.json")
        )
        modes = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if "_mode_" in key and on]
        mode = "+".join(modes) or str(pooling.get("pooling_mode", "mean"))
        others = {step["type"].rpartition(".")[2] for step in steps} - _STEPS
        if others or mode not in _POOLINGS:
            raise ModelError(
                f"{self.name} makes its embeddings with {some(sorted(others) or [mode])}. Choose a model "
                "that takes the mean of its tokens or the first one, such as all-mpnet-base-v2."
            )
        self._pooling = _POOLINGS[mode]
        self._most_tokens = min(self._most_tokens, reading.get("max_seq_length") or self._most_tokens)

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        parts = list(map(parted, clozes))
        frames = {own._replace(text="") for own in parts}
        sentences = self._embedded([frame.sentence(answer) for frame in frames for answer in answers], memo)
        labels = {
            frame: np.stack([sentences[frame.sentence(answer)].scores for answer in answers])
            for frame in frames
        }
        for own, text in zip(parts, self.vectors(clozes, answers, memo), strict=True):
            cosines = np.einsum("ad,d->a", labels[own._replace(text="")], text.scores)
            yield Scored(log_softmax(_SCALE * cosines), text.truncated, text.has_unknown_tokens)

    def vectors(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        texts = [parted(cloze).text for cloze in clozes]
        return map(self._embedded(texts, memo).__getitem__, texts)

    def embed(self, texts: Sequence[str]) -> list[Scored]:
        """Give each text's unit vector, with no cache."""
        encoded, is_cut = self._encoded(texts)
        vectors = {text: value for batch in self._compute(encoded) for text, value in batch.items()}
        return [Scored(as_floats(vectors[text]), cut) for text, cut in zip(encoded, is_cut, strict=True)]

    def _embedded(self, texts: Sequence[str], memo: Memo) -> dict[str, Scored]:
        encoded, is_cut = self._encoded(distinct := list(dict.fromkeys(texts)))
        vectors = self._computed(encoded, f"embedding by the {self._pooling}", memo)
        return {
            text: Scored(vectors[tokens], cut, self._tokens.unknown_id in tokens.ids)
            for text, tokens, cut in zip(distinct, encoded, is_cut, strict=True)
        }

    def _encoded(self, texts: Sequence[str]) -> tuple[list[Encoded], list[bool]]:
        opening, closing = self._tokens.opening, self._tokens.closing
        room, lines = (
            self._most_tokens - len(opening + closing),
            self._tokens.encode(list(map(self._bounded, texts))),
        )
        is_cut = [
            len(ids) > room or self._bounded(text) != text for ids, text in zip(lines, texts, strict=True)
        ]
        return [Encoded(opening + ids[:room] + closing) for ids in lines], is_cut

    def _bounded(self, text: str) -> str:
        """Spare the tokenizer what could never fit."""
        return text[: self._most_tokens * MOST_CHARACTERS_PER_TOKEN]

    def _forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        states = self._model(**inputs).last_hidden_state.float()
        pooled = (
            states[:, 0]
            if self._pooling == "first"
            else (states * inputs["attention_mask"][..., None]).sum(dim=1)
        )
        return torch.nn.functional.normalize(pooled, dim=-1)
