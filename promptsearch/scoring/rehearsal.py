"""A scorer that counts its questions and makes up the answers, so that a search can be costed."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend, Scored, is_served
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.soft import Lesson, Tuned
from promptsearch.cloze import Cloze
from promptsearch.records import Floats
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.helpers import HelperModels
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.scorer import Scorer
from promptsearch.spending import Tokens

FIRST_SAMPLE, _LARGEST_SAMPLE = 8, 512
_SECONDS_OF_A_SAMPLE = 2


@dataclass(frozen=True)
class _PretendingHelpers(HelperModels):
    """Only the word model is really asked, since its words decide how many templates there are."""

    exchanged: list[tuple[int, int]] = field(default_factory=list)
    """The characters of each request to a writer on a server, and of its reply."""

    def gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str]) -> Floats:
        self.meter.pretend(repr((question, words)).encode() for question in questions)
        return np.random.default_rng(self.meter.asked).random(
            (len(words), len(self.gradient_model.vocabulary()))
        )

    def _tuned(self, lessons: Sequence[Lesson], held: Sequence[Lesson], seed: int) -> Tuned:
        return Tuned(np.zeros(0, np.float32), 0)

    def write(self, writer: Backend, prompt: Cloze, decoding: Decoding, *, like: str) -> Completion:
        self.meter.pretend([repr((prompt, decoding)).encode()])
        if is_served(writer):
            self.exchanged.append((len(prompt.text), len(like)))
        return Completion(like, None, None, "stop")


class Rehearsal(Scorer):
    def __init__(self, *given: Any, **options: Any) -> None:
        super().__init__(*given, **options)
        self.helpers = _PretendingHelpers(self.backend, self.meter, self.helpers.chosen_word_model)
        self.with_a_writer = self.helpers.exchanged
        self._random = np.random.default_rng(0)
        self.sent: dict[str, dict[Cloze, None]] = defaultdict(dict)
        """What each model would have been asked."""

    def _generate(self, backend: Backend, clozes: Sequence[Cloze], decoding: Decoding) -> list[Completion]:
        self.meter.pretend(repr(cloze).encode() for cloze in clozes)
        self.sent[backend.name] |= dict.fromkeys(clozes)
        return [Completion("", None, None, "stop")] * len(clozes)

    def _score(self, backend: Backend, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        self.sent[backend.name] |= dict.fromkeys(clozes)
        for cloze, count in zip(clozes, backend.count_texts(clozes, words), strict=True):
            self.meter.pretend(
                repr((backend.name, _as_run(backend, cloze), words[0], number)).encode()
                for number in range(count)
            )
            yield Scored(self._random.random(len(words), np.float32))


def _as_run(backend: Backend, cloze: Cloze) -> object:
    """An embedding model runs an input once for all templates."""
    return [cloze.text[start:end] for start, end in cloze.inputs] if "embed" in backend.abilities else cloze


def sampled(
    scorer: Scorer, clozes: Sequence[Cloze], words: tuple[str, ...], decoding: Decoding | None
) -> tuple[float, Tokens]:
    """Run ever more of the clozes, with no cache. Give the queries a second, and the tokens that they took.

    A server gets the first few only.
    """
    backend = scorer.backend
    getattr(backend, "charge_probes", id)(scorer.meter)  # Or they would count as the sample's.
    size, largest = FIRST_SAMPLE, _LARGEST_SAMPLE if "list words" in backend.abilities else 0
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
            return timed.queries / seconds, Tokens(
                timed.usage["prompt_tokens"], timed.usage["completion_tokens"]
            )
        size *= 4
