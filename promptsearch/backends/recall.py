"""Computing only what the memo lacks."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

import numpy as np
import xxhash

from promptsearch.backends.base import Memo
from promptsearch.records import Floats

Question = TypeVar("Question", bound=Hashable)


def recall(
    memo: Memo,
    salt: bytes,
    questions: Mapping[Question, bytes],
    compute: Callable[[list[Question]], Iterable[Mapping[Question, bytes]]],
) -> dict[Question, bytes]:
    """Each question comes with the bytes that identify it. `compute` yields its answers in batches."""
    keys = {question: xxhash.xxh3_128_digest(salt + identity) for question, identity in questions.items()}
    known = memo.fetch(list(keys.values()))
    if missing := [question for question, key in keys.items() if key not in known]:
        for batch in compute(missing):
            if computed := {keys[question]: value for question, value in batch.items()}:
                memo.store(computed)
                known |= computed
    return {question: known[key] for question, key in keys.items()}


def as_bytes(values: Floats | float) -> bytes:
    return np.asarray(values, "<f4").tobytes()


def as_floats(stored: bytes) -> Floats:
    return np.frombuffer(stored, "<f4")
