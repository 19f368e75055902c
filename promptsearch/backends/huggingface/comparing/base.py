"""How a template is parted into the text and the label's sentence, and what both kinds of model share."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import torch

from promptsearch.backends.base import Ability, Backend
from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.backends.huggingface.local import LocalModel
from promptsearch.backends.huggingface.output_layer import device_of, evaluating, finite
from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.backends.recall import Memo, as_bytes, as_floats
from promptsearch.choices import Scoring
from promptsearch.errors import ModelError
from promptsearch.records import Floats
from promptsearch.template import Cloze


class Parts(NamedTuple):
    text: str
    before: str
    after: str

    def sentence(self, answer: str) -> str:
        return self.before + answer + self.after


class Encoded(NamedTuple):
    ids: Ids
    types: Ids = ()
    """Which of a pair's texts each token belongs to, if the model asks for that."""


def parted(cloze: Cloze) -> Parts:
    """The label's sentence is the template's own wording around the slot, and the text is the rest.

    >>> from promptsearch.template import Template
    >>> parted(Template("Review: [X] . It was [Y] .").fill("Dull"))
    Parts(text='Review: Dull', before='It was ', after=' .')
    """
    if cloze.shots:
        raise ModelError("An entailment or embedding model learns nothing from demonstrations. Drop --shots.")
    start = max((end for _, end in cloze.inputs if end <= cloze.slot), default=0)
    stop = min((begin for begin, end in cloze.inputs if end > cloze.slot), default=len(cloze.text))
    text = f"{cloze.text[:start]} {cloze.text[stop:]}".strip()
    before = re.sub(r"^\W+", "", cloze.text[start : cloze.slot])
    return Parts(text, before, cloze.text[cloze.slot : stop].rstrip())


class ComparingModel(LocalModel):
    abilities: frozenset[Ability] = frozenset({"score", "compare sentences", "forget its weights"})

    @abstractmethod
    def _forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """Give what is kept of each text in a padded batch."""

    def scored_by(self, scoring: Scoring) -> Self:
        Backend.scored_by(self, scoring)
        return self

    def signature(self) -> bytes:
        return self._salt(type(self).__name__)

    def _differentiable(self, cloze: Cloze, answer: str) -> tuple[bytes, Callable[[], torch.Tensor]]:
        raise ModelError(f"The model {self.name} cannot give gradients.")

    def _computed(self, texts: Sequence[Encoded], route: str, memo: Memo) -> dict[Encoded, Floats]:
        identities = {text: json.dumps(text).encode() for text in dict.fromkeys(texts)}
        stored = self._recall(memo, route, identities, lambda missing: self._spread(self._compute, missing))
        return {text: as_floats(value) for text, value in stored.items()}

    def _compute(self, texts: list[Encoded]) -> Iterator[dict[Encoded, bytes]]:
        def run(batch: Sequence[Encoded]) -> dict[Encoded, bytes]:
            def padded(lines: Sequence[Ids], filler: int) -> torch.Tensor:
                filled = [(*line, *[filler] * (len(batch[0].ids) - len(line))) for line in lines]
                return torch.tensor(filled, device=device_of(self._model))

            inputs = {
                "input_ids": padded([text.ids for text in batch], self._tokens.tokenizer.pad_token_id or 0),
                "attention_mask": padded([(1,) * len(text.ids) for text in batch], 0),
            }
            if batch[0].types:
                inputs["token_type_ids"] = padded([text.types for text in batch], 0)
            with evaluating(self._model), torch.inference_mode(), fast_layers(self._model):
                values = finite(self._forward(inputs).float().cpu()).numpy()
            return dict(zip(batch, map(as_bytes, values), strict=True))

        return self._batcher.snug(texts, lambda text: len(text.ids), run)
