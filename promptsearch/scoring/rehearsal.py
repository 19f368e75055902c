"""A scorer that counts its questions and makes up the answers, so that a search can be costed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend, Scored
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.records import Example, Floats
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.demonstrations import Written
from promptsearch.template import Cloze, Template

_FIRST_SAMPLE, _LARGEST_SAMPLE = 8, 512
_SECONDS_OF_A_SAMPLE = 2


class Rehearsal(Scorer):
    """Only the word model is really asked, since its words decide how many templates there are."""

    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        self._random = np.random.default_rng(0)

    def gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str]) -> Floats:
        self._asked.update(repr((question, words)).encode() for question in questions)
        return self._random.random((len(words), len(self.open_model.vocabulary())))

    def write(self, writer: Backend, prompt: Cloze, decoding: Decoding, *, like: str) -> Completion:
        self._asked.add(repr((prompt, decoding)).encode())
        return Completion(like, None, None, "stop")

    def complete(
        self, template: Template, examples: Sequence[Example], decoding: Decoding, written: Written = str
    ) -> list[Completion]:
        self._asked.update(repr(each).encode() for each in self.clozes([template], examples, written))
        return [Completion("", None, None, "stop")] * len(examples)

    def queries_per_second(
        self, clozes: Sequence[Cloze], words: tuple[str, ...], decoding: Decoding | None = None
    ) -> float:
        """Timed on ever more of the clozes, with no cache. A server is asked about the first few only."""
        size, largest = _FIRST_SAMPLE, _LARGEST_SAMPLE if "list words" in self.backend.abilities else 0
        while True:
            with ScoreCache(gigabytes=0) as empty:
                timed, started = Scorer(self.backend, empty), time.perf_counter()
                if decoding:
                    self.backend.generate(clozes[:size], decoding, timed)
                else:
                    list(self.backend.score(clozes[:size], words, timed))
                seconds = time.perf_counter() - started
            self.queries += timed.queries
            self.usage.update(timed.usage)
            if seconds > _SECONDS_OF_A_SAMPLE or size >= min(largest, len(clozes)):
                return timed.queries / seconds
            size *= 4

    def _score(self, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        for cloze, count in zip(clozes, self.backend.count_texts(clozes, words), strict=True):
            self._asked.update(repr((cloze, words[0], number)).encode() for number in range(count))
            yield Scored(self._random.random(len(words), np.float32))
