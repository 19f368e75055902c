"""One run's questions to a back end: batched, cached, counted and reported."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import cast

import numpy as np

from promptsearch.backends.base import Backend, FillingBackend, OpenBackend, Scored, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.loading import DEFAULT_MODEL_FOR_LABELS, load_model
from promptsearch.errors import ModelError, warn_in_total
from promptsearch.records import Bools, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.reading import TemplateChecks
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations, Written
from promptsearch.template import Cloze, Template
from promptsearch.usage import used

# Enough to fill batches of one length each, and few enough to hold their vectors.
_CLOZES_PER_CALL = 4096
_SHORT_OF_SHOTS = "Dropped demonstrations to fit the model, in {} of the rows that it was asked about."


@dataclass(frozen=True, slots=True)
class RowScores:
    """One row under several templates: `scores` has a line per template and a column per answer."""

    scores: Floats
    truncated: bool
    has_unknown_tokens: bool
    bounded: Bools | None
    """Shaped like `scores`, if some of them are only upper bounds."""
    shortlisted: bool
    dropped_shots: int


class _UncachedError(Exception):
    pass


class Scorer:
    """`queries` counts the texts that the model ran, `cached` those that earlier runs spared it.

    `usage` has a server's requests and tokens. `shown` go before every row.
    """

    def __init__(
        self,
        backend: Backend,
        cache: ScoreCache | MemoryCache,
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
        self._budget = math.inf if budget is None else budget
        self._helpers: dict[str | None, Backend] = {None: backend}
        self._cache = cache
        self.progress = progress
        self._asked: set[bytes] = set()
        self._stage: tuple[str, int, int] | None = None
        self._only_cached = self._is_private = False
        self._checks = TemplateChecks(backend)

    @property
    def asked(self) -> int:
        """The distinct texts asked about so far, cached or not."""
        return len(self._asked)

    @property
    def spent(self) -> dict[str, int]:
        return {"queries": self.queries, "cached": self.cached, **self.usage}

    @property
    def left(self) -> float:
        """What is left of the budget. Whoever asks must keep within it."""
        return self._budget - self.asked

    @cached_property
    def word_model(self) -> Backend:
        """Proposes words for templates and labels, which takes a masked model. It is loaded on first use."""
        used("word_model")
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

    def fill_blanks(self, texts: Sequence[Sequence[str]]) -> Floats:
        return cast("FillingBackend", self.word_model).fill_blanks(texts, self)

    def price(self, template: Template, examples: Sequence[Example], space: Space) -> int:
        """The most texts that one row takes under this template."""
        examples = examples if template.slot_touches_input else examples[:1]
        counts = (
            count
            for start in range(0, len(examples), _CLOZES_PER_CALL)
            for count in self.backend.count_texts(
                self.clozes(
                    [template], examples[start : start + _CLOZES_PER_CALL], space.written, space.words
                ),
                space.words,
            )
        )
        return max(counts, default=1)

    def rows(
        self, templates: Sequence[Template], examples: Sequence[Example], space: Space
    ) -> Iterator[RowScores]:
        step = max(1, _CLOZES_PER_CALL // len(templates))
        for start in range(0, len(examples), step):
            chunk = examples[start : start + step]
            scored = iter(self._score(self.clozes(templates, chunk, space.written, space.words), space.words))
            for example in chunk:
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
                if dropped := max(cell.dropped_shots for cell in cells):
                    warn_in_total(_SHORT_OF_SHOTS, example.question)
                yield RowScores(
                    space.from_words(scores),
                    truncated=any(cell.truncated for cell in cells),
                    has_unknown_tokens=any(cell.has_unknown_tokens for cell in cells),
                    bounded=bounded,
                    shortlisted=any(cell.shortlisted for cell in cells),
                    dropped_shots=dropped,
                )

    def rows_with_own_answers(
        self, templates: Sequence[Template], examples: Sequence[Example], space: Space
    ) -> Iterator[RowScores]:
        """As `rows`, with a last column for each row's own answer."""
        own = self._own_scores(templates, examples, space)
        for row, scores in zip(self.rows(templates, examples, space), own, strict=True):
            yield replace(row, scores=np.column_stack([row.scores, scores]))

    @cached_property
    def open_model(self) -> OpenBackend:
        """Gives gradients. For a server, the word model stands in."""
        backend = self.backend if "give gradients" in self.backend.abilities else self.word_model
        return cast("OpenBackend", backend.scored_by("slot"))

    def gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str]) -> Floats:
        return self.open_model.word_gains(questions, words, self)

    def helper(self, name: str | None) -> Backend:
        """A model that a generator names, loaded once for all rounds; by default, the trained one."""
        if name not in self._helpers:
            self._helpers[name] = load_model(name)
        return self._helpers[name]

    def write(self, writer: Backend, prompt: Cloze, decoding: Decoding, *, like: str) -> Completion:
        """`like` is a reply of the kind that is hoped for, which a rehearsal gives instead."""
        return writer.generate([prompt], decoding, self)[0]

    @contextmanager
    def limited(self, texts: float) -> Iterator[None]:
        """Leave at most this much of the budget, for a while."""
        whole, self._budget = self._budget, min(self._budget, self.asked + texts)
        try:
            yield
        finally:
            self._budget = whole

    @contextmanager
    def until_uncached(self) -> Iterator[None]:
        """The block ends, and counts for nothing, at the first text that the model would have to run."""
        before, self._only_cached = (self.cached, set(self._asked)), True
        try:
            yield
        except _UncachedError:
            self.cached, self._asked = before
        finally:
            self._only_cached = False

    @contextmanager
    def for_another(self, backend: Backend, budget: int | None, name: str) -> Iterator["Scorer"]:
        """The same cache, demonstrations and word model. What it costs is added to this one's counts."""

        def progress(stage: str, done: int, total: int | None) -> None:
            self.progress(f"{stage} ({name})", done, total)

        words = self._word_model or (self.backend if "fill masks" in self.backend.abilities else None)
        other = Scorer(backend, self._cache, progress, budget, shown=self.shown, word_model=words)
        other._helpers = self._helpers
        yield other
        self.queries, self.cached = self.queries + other.queries, self.cached + other.cached
        self.usage.update(other.usage)

    def complete(
        self, template: Template, examples: Sequence[Example], decoding: Decoding, written: Written = str
    ) -> list[Completion]:
        used(*("seed", "top_p") * bool(decoding.temperature))
        completions = self.backend.generate(self.clozes([template], examples, written), decoding, self)
        for example, completion in zip(examples, completions, strict=True):
            if completion.dropped_shots:
                warn_in_total(_SHORT_OF_SHOTS, example.question)
        return completions

    def can_spell(self, text: str) -> bool:
        return self.backend.spell([text])[0] is not None

    @contextmanager
    def stage(self, name: str, texts: int) -> Iterator[None]:
        """Report progress towards about this many new texts."""
        self._stage = (name, self.asked, texts)
        self._report()
        try:
            yield
        finally:
            self._stage = None
        self.progress(name, texts, texts)

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self._cache.get(keys)
        if self._only_cached and found.keys() != set(keys):
            raise _UncachedError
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

    def keep_private(self) -> None:
        if not self._is_private:
            self._is_private, self._cache = True, ScoreCache(gigabytes=0)

    def note(self, key: bytes, update: Callable[[bytes | None], bytes]) -> bytes:
        if (value := update(known := self._cache.get([key]).get(key))) != known:
            self._cache.put({key: value})
        return value

    def _score(self, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        used("scoring")
        return self.backend.score(clozes, words, self)

    def _own_scores(self, templates: Sequence[Template], examples: Sequence[Example], space: Space) -> Floats:
        own = [example.answers[0] for example in examples]
        by_length: dict[int, list[int]] = defaultdict(list)
        for row, spelling in enumerate(self.backend.spell(own)):
            by_length[len((spelling or "").split())].append(row)
        scores = np.empty((len(examples), len(templates)), np.float32)
        for alike in by_length.values():
            first = self.clozes(templates, [examples[alike[0]]], space.written, space.words)
            # A masked model scores all answers of one length in one text, so their rows can share batches.
            shared = max(self.backend.count_texts(first, tuple({own[row] for row in alike}))) == 1
            for rows in [alike] if shared else [[row] for row in alike]:
                answers = tuple(dict.fromkeys(own[row] for row in rows))
                clozes = self.clozes(templates, [examples[row] for row in rows], space.written, space.words)
                for (row, column), cell in zip(
                    product(rows, range(len(templates))), self._score(clozes, answers), strict=True
                ):
                    scores[row, column] = cell.scores[answers.index(own[row])]
        return scores

    def clozes(
        self,
        templates: Sequence[Template],
        examples: Sequence[Example],
        written: Written,
        answers: tuple[str, ...] = (),
    ) -> list[Cloze]:
        """Row by row, a cloze for each template. With no `answers`, they are for the model to write in."""

        def fill(template: Template, row: Example) -> Cloze:
            worded = row.wordings.get(template, template) if row.wordings else template
            return (
                self.shown.fill(worded, row, written) if self.shown else worded.fill(row.input, row.columns)
            )

        ends = [self._checks.is_ended(template, answers) for template in templates]
        return [
            replace(fill(template, row), ended=True) if ended else fill(template, row)
            for row in examples
            for template, ended in zip(templates, ends, strict=True)
        ]

    def _report(self) -> None:
        if self._stage is not None:
            name, asked_before, total = self._stage
            self.progress(name, min(self.asked - asked_before, total), total)


def is_undecided(scores: Floats, bounded: Bools | None) -> bool:
    """Whether the best score is only a bound under each of its templates, so that there is no answer."""
    return bounded is not None and bool(bounded[:, scores.argmax()].all())
