"""One run's questions to a back end: batched, cached, counted and reported."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.errors import ModelError
from promptsearch.records import Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.tasks.base import Space
from promptsearch.template import Cloze, Template

# Enough to fill batches of one length each, and few enough to hold their vectors.
_CLOZES_PER_CALL = 4096


@dataclass(frozen=True, slots=True)
class RowScores:
    """One row under several templates: `scores` has a line per template and a column per answer."""

    scores: Floats
    truncated: bool
    has_unknown_tokens: bool


class Scorer:
    """`queries` counts the texts that the model ran, `cached` those that earlier runs spared it."""

    def __init__(
        self, backend: Backend, cache: ScoreCache, progress: Progress = no_progress, budget: int | None = None
    ) -> None:
        self.backend = backend
        self.queries = 0
        self.cached = 0
        self._budget = budget
        self._cache = cache
        self._progress = progress
        self._asked: set[bytes] = set()
        self._stage: tuple[str, int, int] | None = None

    @property
    def asked(self) -> int:
        """The distinct texts asked about so far, cached or not."""
        return len(self._asked)

    @property
    def left(self) -> float:
        """What is left of the budget. Whoever asks must keep within it."""
        return math.inf if self._budget is None else self._budget - self.asked

    def fill(self, clozes: Sequence[Cloze]) -> Floats:
        """A line for each cloze, with the log score of each of the model's own words."""
        return np.stack(
            [each.scores for each in self.backend.score(clozes, tuple(self.backend.vocabulary()), self)]
        )

    def price(self, template: Template, examples: Sequence[Example], space: Space) -> int:
        """The most texts that one row takes under this template."""
        examples = examples if template.slot_touches_input else examples[:1]
        counts = (
            count
            for start in range(0, len(examples), _CLOZES_PER_CALL)
            for count in self.backend.count_texts(
                _fill([template], examples[start : start + _CLOZES_PER_CALL]), space.words
            )
        )
        return max(counts, default=1)

    def rows(
        self, templates: Sequence[Template], examples: Sequence[Example], space: Space
    ) -> Iterator[RowScores]:
        step = max(1, _CLOZES_PER_CALL // len(templates))
        for start in range(0, len(examples), step):
            chunk = examples[start : start + step]
            scored = iter(self.backend.score(_fill(templates, chunk), space.words, self))
            for _ in chunk:
                cells = list(islice(scored, len(templates)))
                scores = np.stack([cell.scores for cell in cells])
                if not np.isfinite(scores).all():
                    raise ModelError(f"{self.backend.name} gave a score that is not a number.")
                yield RowScores(
                    space.from_words(scores),
                    truncated=any(cell.truncated for cell in cells),
                    has_unknown_tokens=any(cell.has_unknown_tokens for cell in cells),
                )

    @contextmanager
    def stage(self, name: str, texts: int) -> Iterator[None]:
        """Report progress towards about this many new texts."""
        self._stage = (name, self.asked, texts)
        self._report()
        try:
            yield
        finally:
            self._stage = None
        self._progress(name, texts, texts)

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, Floats]:
        found = self._cache.get(keys)
        self.cached += len(found.keys() - self._asked)
        self._asked.update(found)
        self._report()
        return found

    def store(self, values: Mapping[bytes, Floats]) -> None:
        self._cache.put(values)
        self.queries += len(values)
        self._asked.update(values)
        self._report()

    def _report(self) -> None:
        if self._stage is not None:
            name, asked_before, total = self._stage
            self._progress(name, min(self.asked - asked_before, total), total)


def _fill(templates: Sequence[Template], examples: Sequence[Example]) -> list[Cloze]:
    return [template.fill(example.input, example.columns) for example in examples for template in templates]
