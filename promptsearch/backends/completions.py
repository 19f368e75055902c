"""How text is generated, and what comes back."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Literal

from promptsearch.errors import InputError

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

    def stop_at(self, text: str) -> int | None:
        return min((text.index(stop) for stop in self.stop if stop in text), default=None)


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
    """What a server's model reasoned before it, if anything."""

    def stopped(self, decoding: Decoding) -> "Completion":
        """Cut before the first stop string, without the tokens that lie wholly past the text."""
        end = decoding.stop_at(self.text)
        text, finish = self.text[:end], self.finish if end is None else "stop"
        cut = replace(self, text=text, finish=finish, ended_by_itself=self.ended_by_itself and end is None)
        if self.tokens is None or self.log_probabilities is None:
            return replace(cut, tokens=None, log_probabilities=None)
        starts = list(accumulate(map(len, self.tokens), initial=0))[:-1]
        kept = len(starts) if finish == "length" else sum(start < len(text) for start in starts)
        return replace(cut, tokens=self.tokens[:kept], log_probabilities=self.log_probabilities[:kept])

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Completion":
        return cls(**json.loads(stored))
