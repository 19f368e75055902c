"""Writing token by token, alike for every local model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
import xxhash

from promptsearch.backends.completions import Completion, Decoding, Finish
from promptsearch.backends.huggingface.answerwise import Text
from promptsearch.backends.huggingface.holding import Holder
from promptsearch.backends.huggingface.output_layer import OutputLayer, finite
from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.records import Floats


class Writer(Protocol):
    """A batch of prompts in a model."""

    def start(self) -> torch.Tensor:
        """For each prompt, the vector of its first token."""

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """Go on with the rows `kept` of the last step, each extended by its token."""


class _Draft:
    def __init__(self, prompt: Text, decoding: Decoding, tokens: Tokens, end_ids: frozenset[int]) -> None:
        self._decoding, self._tokens, self._end_ids = decoding, tokens, end_ids
        self._holder = Holder(prompt.pattern, tokens, end_ids) if prompt.pattern else None
        # Seeded by its own prompt, so that a row is sampled alike in any batch.
        self._random = np.random.default_rng(xxhash.xxh3_128_intdigest(decoding.key() + prompt.identity()))
        self.ids: Ids = ()
        self._pieces: list[str] = []
        self._log_probabilities: list[float] = []
        self._text = ""
        self._ended = False

    def extend(self, log_probabilities: torch.Tensor) -> bool:
        """Choose a token, and tell whether to go on."""
        token = self._choose(log_probabilities)
        if token is None or token in self._end_ids:
            self._ended = True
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

    def _choose(self, log_probabilities: torch.Tensor) -> int | None:
        merits = self._merits(log_probabilities)
        if self._holder is None:
            return int(merits.argmax())
        return self._holder.take(map(int, np.argsort(-merits, kind="stable")))

    def _merits(self, log_probabilities: torch.Tensor) -> Floats:
        """Give scores whose maximum, over any set of tokens, is a draw from that set."""
        if not self._decoding.temperature:
            return log_probabilities.numpy()
        tempered = (log_probabilities.double() - log_probabilities.max()) / self._decoding.temperature
        if self._decoding.top_p < 1:
            ordered, tokens = tempered.softmax(dim=0).sort(descending=True, stable=True)
            tempered[tokens[ordered.cumsum(dim=0) - ordered >= self._decoding.top_p]] = -torch.inf
        # Unlike a draw from the cumulative sum, the noisy maximum is hardly ever moved by rounding.
        noisy: Floats = tempered.numpy() + self._random.gumbel(size=len(tempered))
        return noisy


def decode(
    writer: Writer,
    prompts: Sequence[Text],
    decoding: Decoding,
    output: OutputLayer,
    tokens: Tokens,
    end_ids: frozenset[int],
) -> list[Completion]:
    """`prompts` are the writer's."""
    drafts = running = [_Draft(prompt, decoding, tokens, end_ids) for prompt in prompts]
    vectors = writer.start()
    while True:
        rows = output.log_probabilities(finite(vectors)).cpu()
        kept = [row for row, draft in enumerate(running) if draft.extend(rows[row])]
        if not (running := [running[row] for row in kept]):
            return [draft.completion() for draft in drafts]
        vectors = writer.advance(kept, [draft.ids[-1] for draft in running])
