"""The back end for models of natural language inference, as transformers' zero-shot pipeline uses them."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from scipy.special import log_softmax, logsumexp

from promptsearch.backends.base import Ability, Backend, Scored
from promptsearch.backends.huggingface.batching import pad
from promptsearch.backends.huggingface.comparing.base import parted
from promptsearch.backends.huggingface.comparing.deberta import positions_within
from promptsearch.backends.huggingface.fitting import fit
from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.backends.huggingface.local import LocalModel
from promptsearch.backends.huggingface.output_layer import agrees, device_of, evaluating, finite
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.choices import Scoring
from promptsearch.cloze import Cloze
from promptsearch.records import Floats

_PAIRS_PER_BLOCK = 2048
# Release 0.2 cached logits that padding had changed, under the route "entailment".
_ROUTE = "entailment as if alone"


class Encoded(NamedTuple):
    ids: Ids
    types: Ids
    """Which of the pair's texts each token belongs to, if the model asks for that."""


def entailment_class(config: Any) -> int | None:
    """Give the place of "entailment" among a classifier's outputs."""
    names = getattr(config, "id2label", None) or {}
    return next((int(place) for place, name in names.items() if str(name).lower().startswith("entail")), None)


class EntailmentModel(LocalModel):
    """An answer's score is the logit that the text entails its sentence, normalised over the answers."""

    abilities: frozenset[Ability] = frozenset({"score", "compare sentences", "forget its weights"})

    def scored_by(self, scoring: Scoring) -> Self:
        Backend.scored_by(self, scoring)
        return self

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        return [len(answers)] * len(clozes)

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        def longest(pairs: list[Encoded]) -> int:
            return max(len(pair.ids) for pair in pairs)

        step = max(1, _PAIRS_PER_BLOCK // len(answers))
        for start in range(0, len(clozes), step):
            fitted = [
                fit(cloze, lambda cloze: self._pairs(cloze, answers), longest, self._most_tokens)
                for cloze in clozes[start : start + step]
            ]
            identities = {pair: json.dumps(pair).encode() for pairs, _ in fitted for pair in pairs}
            logits = self._recall(
                memo, _ROUTE, identities, lambda missing: self._spread(self._compute, missing)
            )
            for pairs, cut in fitted:
                scores = log_softmax(np.concatenate([as_floats(logits[pair]) for pair in pairs]))
                yield cut.of(Scored(scores, has_unknown_tokens=self._tokens.unknown_id in pairs[0].ids))

    def entailment_log_odds(self, pairs: Sequence[tuple[str, str]], memo: Memo) -> Floats:
        """Give the log-odds that each first text entails its second. The texts must be short."""
        encoded = self._encoded(*zip(*pairs, strict=True))
        identities = {pair: json.dumps(pair).encode() for pair in encoded}
        stored = self._recall(
            memo, "all logits", identities, lambda missing: self._compute(missing, all_classes=True)
        )
        logits, entailed = np.stack([as_floats(stored[pair]) for pair in encoded]), self._entailed
        log_odds: Floats = logits[:, entailed] - logsumexp(np.delete(logits, entailed, axis=1), axis=1)
        return log_odds

    @property
    def _entailed(self) -> int:
        return cast("int", entailment_class(self._model.config))

    def _pairs(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Encoded]:
        parts = parted(cloze)
        return self._encoded([parts.text] * len(answers), list(map(parts.sentence, answers)))

    def _encoded(self, premises: Sequence[str], hypotheses: Sequence[str]) -> list[Encoded]:
        batch = self._tokens.tokenizer(
            list(premises), list(hypotheses), split_special_tokens=True, verbose=False
        )
        types = batch.get("token_type_ids") or [()] * len(premises)
        return [Encoded(tuple(ids), tuple(own)) for ids, own in zip(batch["input_ids"], types, strict=True)]

    def _compute(self, pairs: list[Encoded], *, all_classes: bool = False) -> Iterator[dict[Encoded, bytes]]:
        def run(batch: Sequence[Encoded]) -> dict[Encoded, bytes]:
            logits = finite(self._logits(batch, self._pad_id or 0))
            if not all_classes:
                logits = logits[:, [self._entailed]]
            return dict(zip(batch, map(as_bytes, logits.numpy()), strict=True))

        if self._pad_id is None:
            return self._batcher.run(pairs, lambda rest, tokens: 1, run)
        return self._batcher.snug(pairs, lambda pair: len(pair.ids), run)

    @cached_property
    def _pad_id(self) -> int | None:
        """The token that fills a batch without changing a logit, or None if each pair must run alone.

        A decoder finds its last token by the pad id of its configuration, whatever the tokenizer's is.
        """
        config = self._model.config.get_text_config()
        pad_id: int | None = getattr(config, "pad_token_id", None)
        if pad_id is None or not 0 <= pad_id < config.vocab_size:
            return None
        return pad_id if self._ignores_padding(pad_id) else None

    def _ignores_padding(self, pad_id: int) -> bool:
        pairs = self._pairs(Cloze("a ", 2, ((0, 1),)), ("b c d e f g h i j k l m", "b"))
        alone = torch.cat([self._logits([pair], pad_id) for pair in pairs])
        return agrees(lambda: self._logits(pairs, pad_id), alone, self._model.dtype)

    def _logits(self, batch: Sequence[Encoded], pad_id: int) -> torch.Tensor:
        ids, is_text = pad([pair.ids for pair in batch], device_of(self._model), pad_id)
        inputs = {"input_ids": ids, "attention_mask": is_text}
        if batch[0].types:
            inputs["token_type_ids"], _ = pad([pair.types for pair in batch], ids.device, 0)
        with (
            evaluating(self._model),
            torch.inference_mode(),
            fast_layers(self._model),
            positions_within(self._model, ids.shape[1]),
        ):
            logits: torch.Tensor = self._model(**inputs).logits
        return logits.float().cpu()
