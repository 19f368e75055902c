"""The back end for Hugging Face masked language models."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import xxhash

from promptsearch.backends.base import Memo, Scored
from promptsearch.backends.masking import Ids, Layout, Masker
from promptsearch.backends.slot_forward import SlotForward
from promptsearch.errors import ModelError
from promptsearch.records import Floats
from promptsearch.template import Cloze

_TOKENS_PER_BATCH = {"cpu": 1024}
_TOKENS_PER_GPU_BATCH = 16384
_MASKS_PER_READOUT = 128
_SETTINGS_WITHOUT_EFFECT = ("_name_or_path", "transformers_version")


class MaskedModel:
    """Scores an answer of k tokens by their mean log-probability under k masks, in one pass.

    The sum would be a probability, but under it a long answer hardly ever beats a short one.

    `frozen` promises that the weights will not change, so that they are hashed only once.
    """

    abilities = frozenset({"score", "fill"})

    def __init__(self, model: Any, tokenizer: Any, *, name: str, frozen: bool) -> None:
        self.name = name
        self._model = model
        self._tokenizer = tokenizer
        self._frozen = frozen
        self._masker = Masker(tokenizer, _most_tokens(model, tokenizer))
        if max(tokenizer.get_vocab().values()) >= model.config.get_text_config().vocab_size:
            raise ModelError(f"The tokenizer has more tokens than {name}. Use the model's own tokenizer.")
        probes = [Cloze(" a a", 0, ()), Cloze("a a ", 4, ())]
        texts = [layout.texts()[0] for layout in self._masker.lay_out(probes, ("a",))]
        length = max(map(len, texts))
        padded = [text + text[-1:] * (length - len(text)) for text in texts]
        self._forward = SlotForward(model, self._masker.mask_id, padded)

    def settings(self) -> dict[str, str]:
        return {"device": str(self._model.device), "dtype": str(self._model.dtype).removeprefix("torch.")}

    def fingerprint(self) -> str:
        return self._frozen_fingerprint if self._frozen else self._hash_model()

    def vocabulary(self) -> Sequence[str]:
        return self._whole_words

    def word_vectors(self, words: Sequence[str]) -> Floats:
        table = self._model.get_input_embeddings().weight.detach().float().cpu().numpy()
        tokens = self._masker.encode([" " + word for word in words])
        return np.stack([table[list(ids)].mean(axis=0) for ids in tokens])

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        return [
            " ".join(map(str, ids)) if ids and self._masker.unknown_id not in ids else None
            for ids in self._masker.encode([" " + answer for answer in answers])
        ]

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        return [len(layout.groups) for layout in self._masker.lay_out(clozes, answers)]

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        layouts = self._masker.lay_out(clozes, answers)
        vectors = self._vectors([text for layout in layouts for text in layout.texts()], memo)
        block: list[Layout] = []
        masks = 0
        for layout in layouts:
            block.append(layout)
            masks += sum(len(group.targets) for group in layout.groups)
            if masks >= _MASKS_PER_READOUT or layout is layouts[-1]:
                yield from self._read_out(block, vectors, len(answers))
                block, masks = [], 0

    def _vectors(self, texts: list[Ids], memo: Memo) -> dict[Ids, Floats]:
        """The vectors at each text's masks: from the memo, or from batches of one length each."""
        salt = self._salt()
        keys = {text: xxhash.xxh3_128_digest(salt + np.array(text, "<u4").tobytes()) for text in texts}
        known = memo.fetch(list(keys.values()))
        by_length: dict[int, list[Ids]] = defaultdict(list)
        for text, key in keys.items():
            if key not in known:
                by_length[len(text)].append(text)
        tokens = _TOKENS_PER_BATCH.get(self._model.device.type, _TOKENS_PER_GPU_BATCH)
        for length, waiting in by_length.items():
            size = max(1, tokens // length)
            for start in range(0, len(waiting), size):
                batch = waiting[start : start + size]
                rows = self._finite(self._forward.vectors(batch).numpy())
                ends = np.cumsum([text.count(self._masker.mask_id) for text in batch])
                computed = {keys[text]: part for text, part in zip(batch, np.split(rows, ends), strict=False)}
                memo.store(computed)
                known |= computed
        return {text: known[key].reshape(text.count(self._masker.mask_id), -1) for text, key in keys.items()}

    def _read_out(self, layouts: list[Layout], vectors: dict[Ids, Floats], answers: int) -> Iterator[Scored]:
        stacked = np.concatenate([vectors[text] for layout in layouts for text in layout.texts()])
        masks = iter(self._forward.log_probabilities(torch.from_numpy(stacked)).numpy())
        for layout in layouts:
            scores = np.empty(answers, np.float32)
            for group in layout.groups:
                total = sum(next(masks)[targets] for targets in group.targets)
                scores[group.answers] = total / len(group.targets)
            unknown = self._masker.unknown_id in layout.texts()[0]
            yield Scored(self._finite(scores), layout.truncated, unknown)

    def _salt(self) -> bytes:
        """All that a cache key holds besides the text. A setting counts unless known to be harmless."""
        config = {k: v for k, v in self._model.config.to_dict().items() if k not in _SETTINGS_WITHOUT_EFFECT}
        described = json.dumps([self.fingerprint(), self._forward.route, config], sort_keys=True, default=str)
        return xxhash.xxh3_128_digest(described.encode())

    def _finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise ModelError(f"{self.name} gave a score that is not a number. Try --dtype float32.")
        return values

    @cached_property
    def _whole_words(self) -> tuple[str, ...]:
        return tuple(self._masker.whole_words())

    @cached_property
    def _frozen_fingerprint(self) -> str:
        return self._hash_model()

    @cached_property
    def _tokenizer_digest(self) -> bytes:
        # Keys hold token ids, so the tokenizer's rules for cutting text are already in them.
        return xxhash.xxh3_128_digest(json.dumps(sorted(self._tokenizer.get_vocab().items())).encode())

    def _hash_model(self) -> str:
        digest = xxhash.xxh3_128(self._tokenizer_digest)
        for name, tensor in sorted(self._model.state_dict().items()):
            digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
            digest.update(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy())
        return digest.hexdigest()


def _most_tokens(model: Any, tokenizer: Any) -> int:
    limit: int = min(tokenizer.model_max_length, 1_000_000)
    if positions := getattr(model.config, "max_position_embeddings", None):
        table = dict(model.base_model.named_modules()).get("embeddings.position_embeddings")
        padding = getattr(table, "padding_idx", None)
        # RoBERTa's family starts counting positions after the padding index.
        limit = min(limit, positions if padding is None else positions - padding - 1)
    return limit
