"""One run's questions to a back end: batched, cached, counted and reported."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from promptsearch.backends.base import Backend, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS, load_model
from promptsearch.errors import ModelError
from promptsearch.records import Bools, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations, Written
from promptsearch.template import Cloze, Template

# Enough to fill batches of one length each, and few enough to hold their vectors.
_CLOZES_PER_CALL = 4096


@dataclass(frozen=True, slots=True)
class RowScores:
    """One row under several templates: `scores` has a line per template and a column per answer."""

    scores: Floats
    truncated: bool
    has_unknown_tokens: bool
    bounded: Bools | None
    """Shaped like `scores`, if some of them are only upper bounds."""
    shortlisted: bool


class Scorer:
    """`queries` counts the texts that the model ran, `cached` those that earlier runs spared it.

    `usage` has a server's requests and tokens. `shown` go before every row.
    """

    def __init__(
        self,
        backend: Backend,
        cache: ScoreCache,
        progress: Progress = no_progress,
        budget: int | None = None,
        *,
        shown: Demonstrations | None = None,
        word_model: Backend | str | None = None,
    ) -> None:
        self.backend = backend
        self.queries = 0
        self.cached = 0
        self.usage: Counter[str] = Counter()
        self.shown = shown
        self._word_model = word_model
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

    @cached_property
    def word_model(self) -> Backend:
        """Proposes synonyms and label words, which takes a masked model. It is loaded only if needed."""
        model = self._word_model
        if model is None:
            model = self.backend if "fill masks" in self.backend.abilities else DEFAULT_MODEL_FOR_LABELS
        backend = load_model(model) if isinstance(model, str) else model
        require(backend, "fill masks", "Name a masked model with --word-model.")
        return backend.scored_by("slot")

    def fill(self, clozes: Sequence[Cloze], words: tuple[str, ...] | None = None) -> Floats:
        """A line for each cloze, with the word model's log score for each word; by default, of its own."""
        scored = self.word_model.score(clozes, words or tuple(self.word_model.vocabulary()), self)
        return np.stack([each.scores for each in scored])

    def price(self, template: Template, examples: Sequence[Example], space: Space) -> int:
        """The most texts that one row takes under this template."""
        examples = examples if template.slot_touches_input else examples[:1]
        counts = (
            count
            for start in range(0, len(examples), _CLOZES_PER_CALL)
            for count in self.backend.count_texts(
                self._fill([template], examples[start : start + _CLOZES_PER_CALL], space.written), space.words
            )
        )
        return max(counts, default=1)

    def rows(
        self, templates: Sequence[Template], examples: Sequence[Example], space: Space
    ) -> Iterator[RowScores]:
        step = max(1, _CLOZES_PER_CALL // len(templates))
        for start in range(0, len(examples), step):
            chunk = examples[start : start + step]
            scored = iter(self.backend.score(self._fill(templates, chunk, space.written), space.words, self))
            for _ in chunk:
                cells = list(islice(scored, len(templates)))
                scores = np.stack([cell.scores for cell in cells])
                if not np.isfinite(scores).all():
                    raise ModelError(f"{self.backend.name} gave a score that is not a number.")
                bounded = None
                if any(cell.bounded is not None for cell in cells):
                    marks = [
                        np.zeros(scores.shape[1]) if cell.bounded is None else cell.bounded for cell in cells
                    ]
                    bounded = space.from_words(np.array(marks, float)) > 0
                yield RowScores(
                    space.from_words(scores),
                    truncated=any(cell.truncated for cell in cells),
                    has_unknown_tokens=any(cell.has_unknown_tokens for cell in cells),
                    bounded=bounded,
                    shortlisted=any(cell.shortlisted for cell in cells),
                )

    def complete(
        self, template: Template, examples: Sequence[Example], decoding: Decoding
    ) -> list[Completion]:
        return self.backend.generate(self._fill([template], examples, str), decoding, self)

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

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self._cache.get(keys)
        self.cached += len(found.keys() - self._asked)
        self._asked.update(found)
        self._report()
        return found

    def store(self, values: Mapping[bytes, bytes]) -> None:
        self._cache.put(values)
        self.queries += len(values)
        self._asked.update(values)
        self._report()

    def charge(self, usage: Mapping[str, int]) -> None:
        self.usage.update(usage)

    def _fill(
        self, templates: Sequence[Template], examples: Sequence[Example], written: Written
    ) -> list[Cloze]:
        return [
            self.shown.fill(template, row, written) if self.shown else template.fill(row.input, row.columns)
            for row in examples
            for template in templates
        ]

    def _report(self) -> None:
        if self._stage is not None:
            name, asked_before, total = self._stage
            self._progress(name, min(self.asked - asked_before, total), total)


def is_undecided(scores: Floats, bounded: Bools | None) -> bool:
    """Whether the best score is only a bound under each of its templates, so that there is no answer."""
    return bounded is not None and bool(bounded[:, scores.argmax()].all())
