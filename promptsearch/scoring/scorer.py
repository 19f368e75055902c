"""One run's questions to a back end: rows under templates, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from promptsearch.backends.base import Backend, Scored
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.errors import ModelError, warn_in_total
from promptsearch.records import Bools, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.helpers import HelperModels
from promptsearch.scoring.meter import Meter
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
        self._checks = TemplateChecks(backend)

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
        of_unlisted = self._own_scores(templates, examples, space)
        for row, scores in zip(self.rows(templates, examples, space), of_unlisted, strict=True):
            yield replace(row, scores=np.column_stack([row.scores, scores]))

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

    def _score(self, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        used("scoring")
        return self.backend.score(clozes, words, self.meter)

    def _own_scores(self, templates: Sequence[Template], examples: Sequence[Example], space: Space) -> Floats:
        truths = [example.answers[0] for example in examples]
        by_length: dict[int, list[int]] = defaultdict(list)
        for row, spelling in enumerate(self.backend.spell(truths)):
            by_length[len((spelling or "").split())].append(row)
        scores = np.empty((len(examples), len(templates)), np.float32)
        for alike in by_length.values():
            first = self.clozes(templates, [examples[alike[0]]], space.written, space.words)
            # A masked model scores all answers of one length in one text, so their rows can share batches.
            shared = max(self.backend.count_texts(first, tuple({truths[row] for row in alike}))) == 1
            for rows in [alike] if shared else [[row] for row in alike]:
                answers = tuple(dict.fromkeys(truths[row] for row in rows))
                clozes = self.clozes(templates, [examples[row] for row in rows], space.written, space.words)
                for (row, column), cell in zip(
                    product(rows, range(len(templates))), self._score(clozes, answers), strict=True
                ):
                    scores[row, column] = cell.scores[answers.index(truths[row])]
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


def is_undecided(scores: Floats, bounded: Bools | None) -> bool:
    """Whether the best score is only a bound under each of its templates, so that there is no answer."""
    return bounded is not None and bool(bounded[:, scores.argmax()].all())
