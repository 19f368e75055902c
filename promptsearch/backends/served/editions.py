"""Noticing that other weights now answer under a server's address and name."""

import json
import math
from collections.abc import Mapping

import xxhash

from promptsearch.backends.recall import Memo

# A server's log-probabilities vary a little with the batch that a request falls into.
_SAME_WITHIN = 0.05
_LEAST_COMPARED = math.log(0.001)


def edition(memo: Memo, fingerprint: str, probe: Mapping[str, float]) -> bytes:
    """The first reply to the probe that the cache has seen and that is like this one, for cache keys."""

    def with_probe(stored: bytes | None) -> bytes:
        seen = json.loads(stored or "[]")
        return json.dumps(
            seen if any(_alike(probe, edition) for edition in seen) else [*seen, probe]
        ).encode()

    probes = json.loads(memo.note(xxhash.xxh3_128_digest(f"probes of {fingerprint}".encode()), with_probe))
    return json.dumps(next(known for known in probes if _alike(probe, known))).encode()


def _alike(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    compared = (token for token in one if token in other and one[token] > _LEAST_COMPARED)
    return all(abs(one[token] - other[token]) <= _SAME_WITHIN for token in compared)
