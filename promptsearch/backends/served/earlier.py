"""Which cached replies may serve, since other weights can come to answer under a server's name.

A reply serves the run that got it, also when that run is resumed. It serves another run only where the
server is shown to be the same: it answers the probes as it did, and also some of those very questions.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import xxhash

from promptsearch.attempts import STAMP_BYTES, Attempt
from promptsearch.backends.recall import Memo
from promptsearch.data.sampling import in_turns

# A server's logprobs vary a little with the batch that a request falls into.
_SAME_WITHIN, _SAME_WITHIN_SHARE = 0.05, 0.01
_LEAST_COMPARED = math.log(0.001)


@dataclass(frozen=True)
class Replies:
    """Those to one kind of question. An entry is a stamp, the digest of `sample`, and a reply.

    A reply is a line of JSON, and then a line with its tokens, which vary with a model's hidden thoughts.
    """

    memo: Memo
    attempt: Attempt
    salt: bytes
    sample: str
    """What the server wrote in a probe, where another model would write something else."""
    ask: Callable[[list[str]], Iterable[Mapping[str, bytes]]]

    def to(self, questions: Sequence[str]) -> dict[str, bytes]:
        """Give the reply to each question, and ask the server for those that no entry can give."""
        keys = {question: self._key(question) for question in questions}
        self.attempt.resumed |= self.memo.begin(xxhash.xxh3_128_digest(b"".join(keys.values())), self.attempt)
        entries = self.memo.fetch(list(keys.values()))
        replies: dict[str, bytes] = {}
        doubtful: dict[bytes, dict[str, bytes]] = defaultdict(dict)
        for question, key in keys.items():
            if not (entry := entries.get(key)):
                continue
            stamp, reply = entry[:STAMP_BYTES], entry[len(self._header) :]
            if stamp == self.attempt.stamp or stamp in self.attempt.resumed:
                replies[question] = reply
            elif entry.startswith(self._header[STAMP_BYTES:], STAMP_BYTES):
                doubtful[stamp][question] = reply
        for stamp, earlier in doubtful.items():
            if stamp not in self.attempt.refuted:
                replies |= self._checked(stamp, earlier)
        for batch in self.ask([question for question in keys if question not in replies]):
            self.memo.store(self._entries(batch))
            replies |= batch
        return replies

    def _checked(self, stamp: bytes, earlier: dict[str, bytes]) -> dict[str, bytes]:
        """Ask some again. Give all of another run's replies if those are the same, and else the new ones."""
        again = {
            question: reply for batch in self.ask(_some_of(earlier)) for question, reply in batch.items()
        }
        if all(
            _alike(*(json.loads(_content(own[question])) for own in (earlier, again))) for question in again
        ):
            self.memo.renew(self._entries(earlier))
            return earlier
        self.attempt.refuted.add(stamp)
        self.memo.store(self._entries(again))
        return again

    @property
    def _header(self) -> bytes:
        return self.attempt.stamp + xxhash.xxh3_64_digest(ascii(self.sample).encode())

    def _key(self, question: str) -> bytes:
        return xxhash.xxh3_128_digest(self.salt + question.encode())

    def _entries(self, replies: Mapping[str, bytes]) -> dict[bytes, bytes]:
        return {self._key(question): self._header + reply for question, reply in replies.items()}


def _content(reply: bytes) -> bytes:
    return reply.partition(b"\n")[0]


def _some_of(replies: Mapping[str, bytes]) -> list[str]:
    """Choose the square root of their number, with as many different replies among them as can be."""
    by_reply = defaultdict(list)
    for question, reply in replies.items():
        by_reply[_content(reply)].append(question)
    return in_turns(list(by_reply.values()))[: math.ceil(math.sqrt(len(replies)))]


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return _alike(list(one.items()), list(other.items()))
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, abs_tol=_SAME_WITHIN, rel_tol=_SAME_WITHIN_SHARE)
    return bool(one == other)


def edition(memo: Memo, fingerprint: str, probe: Mapping[str, float]) -> bytes:
    """Give the first logprobs for the probe that the cache has seen and that are like these, for its keys."""

    def is_like(known: Mapping[str, float]) -> bool:
        compared = (token for token in probe if token in known and probe[token] > _LEAST_COMPARED)
        return all(_alike(probe[token], known[token]) for token in compared)

    def with_probe(stored: bytes | None) -> bytes:
        seen = json.loads(stored or "[]")
        return json.dumps(seen if any(map(is_like, seen)) else [*seen, probe]).encode()

    probes = json.loads(memo.note(xxhash.xxh3_128_digest(f"probes of {fingerprint}".encode()), with_probe))
    return json.dumps(next(filter(is_like, probes))).encode()
