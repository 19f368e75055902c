"""A scorer that counts its questions and makes up the answers, so that a search can be costed."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend, Scored
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.soft import Lesson, Tuned
from promptsearch.records import Example, Floats
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.helpers import HelperModels
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.demonstrations import Written
from promptsearch.template import Cloze, Template

_FIRST_SAMPLE, _LARGEST_SAMPLE = 8, 512
_SECONDS_OF_A_SAMPLE = 2


class _PretendingHelpers(HelperModels):
    """Only the word model is really asked, since its words decide how many templates there are."""

    def gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str]) -> Floats:
        self.meter.pretend(repr((question, words)).encode() for question in questions)
        return np.random.default_rng(self.meter.asked).random(
            (len(words), len(self.gradient_model.vocabulary()))
        )

    def _tuned(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int) -> Tuned:
        return Tuned(np.zeros(0, np.float32), 0)

    def write(self, writer: Backend, prompt: Cloze, decoding: Decoding, *, like: str) -> Completion:
        self.meter.pretend([repr((prompt, decoding)).encode()])
        return Completion(like, None, None, "stop")


class Rehearsal(Scorer):
    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        self.helpers = _PretendingHelpers(self.backend, self.meter, self.helpers.chosen_word_model)
        self._random = np.random.default_rng(0)

    def complete(
        self, template: Template, examples: Sequence[Example], decoding: Decoding, written: Written = str
    ) -> list[Completion]:
        self.meter.pretend(repr(cloze).encode() for cloze in self.clozes([template], examples, written))
        return [Completion("", None, None, "stop")] * len(examples)

    def _score(self, backend: Backend, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        for cloze, count in zip(clozes, backend.count_texts(clozes, words), strict=True):
            self.meter.pretend(
                repr((backend.name, _as_run(backend, cloze), words[0], number)).encode()
                for number in range(count)
            )
            yield Scored(self._random.random(len(words), np.float32))


def _as_run(backend: Backend, cloze: Cloze) -> object:
    """An embedding model runs an input once for all templates."""
    return [cloze.text[start:end] for start, end in cloze.inputs] if "embed" in backend.abilities else cloze


def queries_per_second(
    scorer: Scorer, clozes: Sequence[Cloze], words: tuple[str, ...], decoding: Decoding | None
) -> float:
    """Time the model on ever more of the clozes, with no cache. A server gets the first few only."""
    backend = scorer.backend
    size, largest = _FIRST_SAMPLE, _LARGEST_SAMPLE if "list words" in backend.abilities else 0
    while True:
        with ScoreCache(gigabytes=0) as empty:
            timed, started = Meter(empty), time.perf_counter()
            if decoding:
                backend.generate(clozes[:size], decoding, timed)
            else:
                list(backend.score(clozes[:size], words, timed))
            seconds = time.perf_counter() - started
        scorer.meter.add(timed)
        if seconds > _SECONDS_OF_A_SAMPLE or size >= min(largest, len(clozes)):
            return timed.queries / seconds
        size *= 4
