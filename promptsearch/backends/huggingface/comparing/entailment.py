"""The back end for models of natural language inference, as transformers' zero-shot pipeline uses them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax

from promptsearch.backends.base import Scored
from promptsearch.backends.huggingface.comparing.base import ComparingModel, Encoded, parted
from promptsearch.backends.huggingface.fitting import fit
from promptsearch.backends.recall import Memo
from promptsearch.template import Cloze

_PAIRS_PER_BLOCK = 2048


def entailment_class(config: Any) -> int | None:
    """Give the place of "entailment" among a classifier's outputs."""
    names = getattr(config, "id2label", None) or {}
    return next((int(place) for place, name in names.items() if str(name).lower().startswith("entail")), None)


class EntailmentModel(ComparingModel):
    """An answer's score is the logit that the text entails its sentence, normalised over the answers."""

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
            logits = self._computed([pair for pairs, _ in fitted for pair in pairs], "entailment", memo)
            for pairs, cut in fitted:
                scores = log_softmax(np.concatenate([logits[pair] for pair in pairs]))
                yield cut.of(Scored(scores, has_unknown_tokens=self._tokens.unknown_id in pairs[0].ids))

    def _pairs(self, cloze: Cloze, answers: tuple[str, ...]) -> list[Encoded]:
        parts = parted(cloze)
        batch = self._tokens.tokenizer(
            [parts.text] * len(answers),
            list(map(parts.sentence, answers)),
            split_special_tokens=True,
            verbose=False,
        )
        types = batch.get("token_type_ids") or [()] * len(answers)
        return [Encoded(tuple(ids), tuple(own)) for ids, own in zip(batch["input_ids"], types, strict=True)]

    def _forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        logits: torch.Tensor = self._model(**inputs).logits
        return logits[:, [entailment_class(self._model.config)]]
