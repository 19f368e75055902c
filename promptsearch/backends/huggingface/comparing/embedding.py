"""The back end for embedding models, which sentence-transformers runs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax

from promptsearch.backends.base import Ability, Scored
from promptsearch.backends.huggingface import identity
from promptsearch.backends.huggingface.comparing.base import parted
from promptsearch.backends.huggingface.comparing.encoder import Description, Encoder
from promptsearch.backends.huggingface.fitting import MOST_CHARACTERS_PER_TOKEN
from promptsearch.backends.huggingface.output_layer import lock_of
from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.backends.in_process import InProcess, Options
from promptsearch.backends.recall import Memo, as_floats
from promptsearch.cloze import Cloze

# At this scale, cosines differ about as much as a language model's logprobs of label words.
_SCALE = 10
_ROUTE = "sentence embedding"


class Unloaded(NamedTuple):
    """An encoder that is known from an earlier load. Texts that the cache has need no more of it."""

    load: Callable[[], Encoder]
    tokens: Tokens
    description: Description
    modules: list[str]
    """The Python modules of its classes. While none is imported, nobody has patched one."""


class EmbeddingModel(InProcess):
    """A score is the cosine of the text with an answer's sentence. A text runs once for all templates."""

    abilities: frozenset[Ability] = frozenset(
        {"score", "compare sentences", "forget its weights", "embed", "give vectors"}
    )
    _file_on_the_hub = "modules.json"

    def __init__(self, encoder: Encoder | Unloaded, options: Options) -> None:
        super().__init__(encoder.tokens, options)
        self._encoder = encoder

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._loaded(), self._options)

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        with lock_of(self._tokens.tokenizer):
            return super().spell(answers)

    def randomised(self, seed: int) -> "EmbeddingModel":
        options = replace(self._options, name=f"{self.name}, untrained", frozen=True, copies=None)
        return EmbeddingModel(self._loaded().randomised(seed), options)

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        parts = list(map(parted, clozes))
        frames = {own._replace(text="") for own in parts}
        sentences = iter(self.embed([frame.sentence(answer) for frame in frames for answer in answers], memo))
        labels = {frame: np.stack([next(sentences).scores for _ in answers]) for frame in frames}
        for own, text in zip(parts, self.vectors(clozes, answers, memo), strict=True):
            cosines = np.einsum("ad,d->a", labels[own._replace(text="")], text.scores)
            yield Scored(log_softmax(_SCALE * cosines), text.truncated, text.has_unknown_tokens)

    def vectors(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        return iter(self.embed([parted(cloze).text for cloze in clozes], memo))

    def embed(self, texts: Sequence[str], memo: Memo) -> list[Scored]:
        """Give each text's unit vector."""
        if not texts:
            return []
        description = self._described()
        # Spare the tokenizer what could never fit.
        starts = {text: text[: description.most_tokens * MOST_CHARACTERS_PER_TOKEN] for text in texts}
        prompted = [description.prompt + start for start in starts.values()]
        with lock_of(self._tokens.tokenizer):
            lines = self._tokens.tokenizer(prompted, verbose=False)["input_ids"]
        tokens: dict[str, Ids] = dict(zip(starts, map(tuple, lines), strict=True))
        # Texts with the same tokens have the same vector, so one of them is run.
        questions = {
            ids: (starts[text], min(len(ids), description.most_tokens)) for text, ids in tokens.items()
        }
        identities = {question: np.array(ids, "<u4").tobytes() for ids, question in questions.items()}
        vectors = self._recall(memo, _ROUTE, identities, lambda missing: self._spread(self._compute, missing))
        embedded = {
            text: Scored(
                as_floats(vectors[questions[ids]]),
                truncated=len(ids) > description.most_tokens or starts[text] != text,
                has_unknown_tokens=self._has_unknown_tokens(ids),
            )
            for text, ids in tokens.items()
        }
        return [embedded[text] for text in texts]

    def _has_unknown_tokens(self, ids: Ids) -> bool:
        # Some tokenizers use one token for the unknown and for the end of a text.
        unknown = self._tokens.unknown_id
        return unknown in ids and unknown not in self._tokens.opening + self._tokens.closing

    def _compute(self, questions: list[tuple[str, int]]) -> Iterator[dict[tuple[str, int], bytes]]:
        return self._loaded().encode(questions)

    def _loaded(self) -> Encoder:
        if isinstance(self._encoder, Unloaded):
            self._encoder = self._encoder.load()
        return self._encoder

    def _described(self) -> Description:
        return self._encoder.description if isinstance(self._encoder, Unloaded) else self._encoder.describe()

    def _digest(self) -> str:
        return self._described().fingerprint

    def _foreign_code(self) -> str | None:
        if isinstance(self._encoder, Unloaded) and sys.modules.keys().isdisjoint(self._encoder.modules):
            return identity.foreign_code(torch.nn.Identity())  # Finds what is hooked into all of torch.
        return self._loaded().foreign_code()

    def _placement(self) -> tuple[str, str]:
        description = self._described()
        return description.device, description.dtype

    def _salt(self, route: str) -> bytes:
        description = self._described()
        arithmetic = identity.arithmetic(torch.device(description.device).type)
        return identity.digest_of(
            [description.fingerprint, description.structure, arithmetic, route]
        ).encode()
