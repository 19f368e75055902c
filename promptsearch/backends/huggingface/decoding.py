"""Writing token by token, alike for every local model."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Protocol

import numpy as np
import regex
import torch
import xxhash

from promptsearch.backends.completions import Completion, Decoding, Finish
from promptsearch.backends.huggingface.answerwise import Text
from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.records import Floats

_HALF_A_CHARACTER = "\ufffd"
_MOST_BYTES_PENDING = 3


class Writer(Protocol):
    """A batch of prompts in a model."""

    def start(self) -> torch.Tensor:
        """For each prompt, the vector of its first token."""

    def advance(self, kept: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
        """Go on with the rows `kept` of the last step, each extended by its token."""


class _Holder:
    """Holds one reply to a pattern: only those tokens pass with which the pattern can still be met."""

    def __init__(self, pattern: str, tokens: Tokens, end_ids: frozenset[int]) -> None:
        self._pattern, self._tokens, self._end_ids = regex.compile(pattern), tokens, end_ids
        self._beyond_ascii = {_HALF_A_CHARACTER, *(letter for letter in pattern if not letter.isascii())}
        self._text = ""
        self._pending: Ids = ()
        """The tokens that have only begun a character."""

    def take(self, preferred: Iterable[int]) -> int | None:
        """Give the first token that fits, or None if the model can spell nothing that does."""
        fits = cache(partial(self._fits, self._text))
        is_whole = not self._pending and self._pattern.fullmatch(self._text)
        for token in preferred:
            if token in self._end_ids:
                if is_whole:
                    return token
                continue
            piece = self._tokens.piece((*self._pending, token))
            if (settled := piece.rstrip(_HALF_A_CHARACTER)) == piece:
                # The first character alone rules out most tokens, and its verdict is kept.
                if piece and fits(piece[0]) and fits(piece):
                    self._text, self._pending = self._text + piece, ()
                    return token
            elif len(self._pending) < _MOST_BYTES_PENDING and any(
                fits(settled + letter) for letter in self._beyond_ascii
            ):
                self._pending += (token,)
                return token
        return None

    def _fits(self, text: str, piece: str) -> bool:
        return self._pattern.fullmatch(text + piece, partial=True) is not None


class Draft:
    def __init__(self, prompt: Text, decoding: Decoding, tokens: Tokens, end_ids: frozenset[int]) -> None:
        self._decoding, self._tokens, self._end_ids = decoding, tokens, end_ids
        self._holder = _Holder(prompt.pattern, tokens, end_ids) if prompt.pattern else None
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
        self._pieces.append(self._text.rstrip(_HALF_A_CHARACTER)[sum(map(len, self._pieces)) :])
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
