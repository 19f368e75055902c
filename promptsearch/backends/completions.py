"""How text is generated, and what comes back."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Literal

from promptsearch.errors import InputError
from promptsearch.spending import Tokens
from promptsearch.text.replies.thoughts import answer_span, split_thought

Finish = Literal["stop", "length", "filtered"]


def unseen_input(model: str) -> InputError:
    return InputError(f"{model} writes from left to right, and would not see the input. Put [Y] after it.")


@dataclass(frozen=True)
class Decoding:
    """At a temperature of zero, the likeliest token is taken."""

    max_tokens: int = 32
    temperature: float = 0.0
    top_p: float = 1.0
    stop: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        if self.max_tokens < 1:
            raise InputError(f"max_tokens must be 1 or more, not {self.max_tokens}.")
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"The temperature must be 0 or more, not {self.temperature}.")
        if not 0 < self.top_p <= 1:
            raise InputError(f"top_p must be above 0 and at most 1, not {self.top_p}.")
        if not all(self.stop):
            raise InputError("A stop string cannot be empty.")

    def key(self) -> bytes:
        """For the cache. What cannot change a greedy reply is left out."""
        sampling = [float(self.temperature), float(self.top_p), self.seed] if self.temperature else []
        return json.dumps([self.max_tokens, sorted(self.stop), *sampling]).encode()

    def stop_at(self, reply: str) -> int | None:
        """Give the place of the first stop string that stands in no thought."""
        start, end = answer_span(reply)
        return min(
            (place for stop in self.stop if (place := reply.find(stop, start, end)) >= 0), default=None
        )


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: Sequence[str] | None
    log_probabilities: Sequence[float] | None
    """Before temperature and top_p. Like the tokens, None if a server gives none."""
    finish: Finish
    truncated: bool = False
    dropped_shots: int = 0
    ended_by_itself: bool = False
    """Whether it is known that no stop string cut it."""
    thought: str = ""
    """What the model reasoned first, if anything. The text is without it."""
    usage: Tokens | None = None
    """As a server counted them, if it did. The server's own entry of the cache keeps them."""

    @property
    def is_withheld(self) -> bool:
        """Whether a filter, or a thought that never ended, kept back what the model would have answered."""
        return self.finish == "filtered" or bool(self.thought and not self.text.strip())

    def stopped(self, decoding: Decoding) -> "Completion":
        """Keep the answer alone, with its tokens: what follows any thought, up to the first stop string."""
        (start, end), stop = answer_span(self.text), decoding.stop_at(self.text)
        cut = replace(self, thought=self.thought or split_thought(self.text)[1])
        if stop is not None:
            cut, end = replace(cut, finish="stop", ended_by_itself=False), stop
        cut = replace(cut, text=self.text[start:end])
        if self.tokens is None or self.log_probabilities is None:
            return replace(cut, tokens=None, log_probabilities=None)
        ends = list(accumulate(map(len, self.tokens)))
        first = sum(token_end <= start for token_end in ends) if start else 0
        last = len(ends) if cut.finish == "length" else sum(before < end for before in [0, *ends][:-1])
        return replace(
            cut, tokens=self.tokens[first:last], log_probabilities=self.log_probabilities[first:last]
        )

    def to_bytes(self) -> bytes:
        return json.dumps({key: value for key, value in asdict(self).items() if key != "usage"}).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Completion":
        return cls(**json.loads(stored))
