"""Writing token by token, alike for every local model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
import xxhash

from promptsearch.backends.completions import Completion, Decoding, Finish
from promptsearch.backends.huggingface.output_layer import OutputLayer, finite
from promptsearch.backends.huggingface.tokens import Ids, Tokens


class Writer(Protocol):
    """A batch of prompts in a model."""

    def start(self) -> torch.Tensor:
        """For each prompt, the vector of its first token."""

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """Go on with the rows `kept` of the last step, each extended by its token."""


class _Draft:
    def __init__(self, prompt: bytes, decoding: Decoding, tokens: Tokens) -> None:
        self._decoding, self._tokens = decoding, tokens
        # Seeded by its own prompt, so that a row is sampled alike in any batch.
        self._random = np.random.default_rng(xxhash.xxh3_128_intdigest(decoding.key() + prompt))
        self.ids: Ids = ()
        self._pieces: list[str] = []
        self._log_probabilities: list[float] = []
        self._text = ""
        self._ended = False

    def extend(self, log_probabilities: torch.Tensor, end_ids: frozenset[int]) -> bool:
        """Choose a token, and tell whether to go on."""
        token = self._choose(log_probabilities)
        self._ended = token in end_ids
        if self._ended:
            return False
        self.ids += (token,)
        self._text = self._tokens.decode(self.ids)
        # Half a character waits for the token that completes it.
        self._pieces.append(self._text.rstrip("\ufffd")[sum(map(len, self._pieces)) :])
        self._log_probabilities.append(float(log_probabilities[token]))
        return self._decoding.stop_at(self._text) is None and len(self.ids) < self._decoding.max_tokens

    def completion(self) -> Completion:
        finish: Finish = "stop" if self._ended else "length"
        whole = Completion(self._text, self._pieces, self._log_probabilities, finish, ended_by_itself=True)
        return whole.stopped(self._decoding)

    def _choose(self, log_probabilities: torch.Tensor) -> int:
        if not self._decoding.temperature:
            return int(log_probabilities.argmax())
        tempered = (log_probabilities.double() - log_probabilities.max()) / self._decoding.temperature
        if self._decoding.top_p < 1:
            ordered, tokens = tempered.softmax(dim=0).sort(descending=True, stable=True)
            tempered[tokens[ordered.cumsum(dim=0) - ordered >= self._decoding.top_p]] = -torch.inf
        # Unlike a draw from the cumulative sum, the noisy maximum is hardly ever moved by rounding.
        return int((tempered.numpy() + self._random.gumbel(size=len(tempered))).argmax())


def decode(
    writer: Writer,
    prompts: Sequence[bytes],
    decoding: Decoding,
    output: OutputLayer,
    tokens: Tokens,
    end_ids: frozenset[int],
) -> list[Completion]:
    """`prompts` has the identity of each of the writer's."""
    drafts = running = [_Draft(prompt, decoding, tokens) for prompt in prompts]
    vectors = writer.start()
    while True:
        rows = output.log_probabilities(finite(vectors))
        kept = [row for row, draft in enumerate(running) if draft.extend(rows[row], end_ids)]
        if not (running := [running[row] for row in kept]):
            return [draft.completion() for draft in drafts]
        vectors = writer.advance(kept, [draft.ids[-1] for draft in running])
