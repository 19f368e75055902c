"""One run's questions to a back end: rows under templates, a batch at a time."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Self, cast

import numpy as np

from promptsearch.backends.base import Backend, Scored, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.soft import DebiasingBackend, SoftTemplate, TunableBackend
from promptsearch.errors import InputError, ModelError, warn_in_total
from promptsearch.records import Bools, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.helpers import HelperModels
from promptsearch.scoring.members import Headed, Member, backend_of
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.reading import TemplateChecks
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations, Written
from promptsearch.tasks.labels import LabelSpace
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


class Scorer:
    """Fills templates with rows, after any demonstrations that are `shown`, and asks the back end."""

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
        self.backend, self.shown = backend, shown
        self.meter = Meter(cache, progress, budget)
        self.helpers = HelperModels(backend, self.meter, word_model)
        self._checks: dict[int, TemplateChecks] = {}

    def price(self, template: Template, examples: Sequence[Example], space: Space) -> int:
        """The most texts that one row takes under this template."""
        examples = examples if template.slot_touches_input else examples[:1]
        counts = (
            count
            for start in range(0, len(examples), _CLOZES_PER_CALL)
            for count in backend_of(template, self.backend).count_texts(
                self.clozes(
                    [template], examples[start : start + _CLOZES_PER_CALL], space.written, space.words
                ),
                space.words,
            )
        )
        return max(counts, default=1)

    def rows(
        self,
        templates: Sequence[Template],
        examples: Sequence[Example],
        space: Space,
        *,
        debias: bool = False,
    ) -> Iterator[RowScores]:
        backends = [*self._backends(templates, space, debias=debias)]
        step = max(1, _CLOZES_PER_CALL // len(templates))
        for start in range(0, len(examples), step):
            chunk = examples[start : start + step]
            clozes = list(zip(cycle(backends), self.clozes(templates, chunk, space.written, space.words)))
            scored = {
                id(backend): iter(
                    self._score(
                        backend,
                        [cloze for own, cloze in clozes if own is backend],
                        _words_for(backend, space),
                    )
                )
                for backend in {id(backend): backend for backend in backends}.values()
            }
            for example in chunk:
                cells = [next(scored[id(backend)]) for backend in backends]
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

    def on(self, backend: Backend) -> Self:
        """Give a scorer of another of the run's models, under the same budget."""
        other = copy.copy(self)
        other.backend, other.helpers = backend, replace(self.helpers, searched=backend)
        return other

    @contextmanager
    def for_another(self, backend: Backend, budget: int | None, name: str) -> Iterator["Scorer"]:
        """Ask another model, with the same cache, demonstrations and helpers. Its cost counts here too."""

        def progress(stage: str, done: int, total: int | None) -> None:
            self.meter.progress(f"{stage} ({name})", done, total)

        other = Scorer(backend, self.meter.cache, progress, budget, shown=self.shown)
        other.helpers = replace(self.helpers, meter=other.meter, control=backend)
        yield other
        self.meter.add(other.meter)

    def complete(
        self, template: Template, examples: Sequence[Example], decoding: Decoding, written: Written = str
    ) -> list[Completion]:
        used(*("seed", "top_p") * bool(decoding.temperature))
        completions = self.backend.generate(self.clozes([template], examples, written), decoding, self.meter)
        for example, completion in zip(examples, completions, strict=True):
            if completion.dropped_shots:
                warn_in_total(_SHORT_OF_SHOTS, example.question)
        return completions

    def can_spell(self, text: str) -> bool:
        return self.backend.spell([text])[0] is not None

    def _backends(self, templates: Sequence[Template], space: Space, *, debias: bool) -> Iterator[Backend]:
        """Give the back end as it scores each template."""
        debiased: dict[int, Backend] = {}
        for template in templates:
            backend = backend_of(template, self.backend)
            if isinstance(template, SoftTemplate):
                require(
                    backend, "tune soft prompts", "Use the local model that the soft prompt was tuned for."
                )
                if debias:
                    raise InputError(
                        "A soft prompt learns which answers are common. Drop --calibrate=debias."
                    )
                backend = cast("TunableBackend", backend).steered(template)
            elif isinstance(template, Member) and template.head is not None:
                backend = Headed(
                    backend, template, [len(label.words) for label in cast("LabelSpace", space).labels]
                )
            elif debias:
                require(backend, "debias", "That takes a local masked model. Use --calibrate=null.")
                backend = debiased.setdefault(id(backend), cast("DebiasingBackend", backend).debiased())
            yield backend

    def _checks_of(self, backend: Backend) -> TemplateChecks:
        return self._checks.setdefault(id(backend), TemplateChecks(backend))

    def _score(self, backend: Backend, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        used("scoring")
        return backend.score(clozes, words, self.meter)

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

        ends = [
            self._checks_of(backend_of(template, self.backend)).is_ended(template, answers)
            for template in templates
        ]
        return [
            replace(fill(template, row), ended=True) if ended else fill(template, row)
            for row in examples
            for template, ended in zip(templates, ends, strict=True)
        ]


def _words_for(backend: Backend, space: Space) -> tuple[str, ...]:
    return space.described if "compare sentences" in backend.abilities else space.words


def is_undecided(scores: Floats, bounded: Bools | None) -> bool:
    """Whether the best score is only a bound under each of its templates, so that there is no answer."""
    return bounded is not None and bool(bounded[:, scores.argmax()].all())
