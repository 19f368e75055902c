"""One run's questions to a back end: rows under templates, a batch at a time."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Self, cast

import numpy as np

from promptsearch.backends.base import Backend, Scored, VectorBackend, answers_by_reply, require
from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.soft import DebiasingBackend
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, ModelError, warn_in_total
from promptsearch.forms import Form
from promptsearch.records import Bools, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.helpers import HelperModels
from promptsearch.scoring.members import AnswerHead, Member, SoftTemplate, as_member, backend_of
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.reading import TemplateChecks, require_roles
from promptsearch.scoring.recent import RecentScores
from promptsearch.scoring.votes import until_its_end, vote, voting_form
from promptsearch.spending import Tokens
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations, Written
from promptsearch.template import Template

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
    shortlisted: Bools | None
    """The same for those that missed a shortlist, and tell only an order."""
    dropped_shots: int
    replies: Sequence[Completion | None] = ()
    """One for each template, if any of them was answered by its reply."""
    withheld: Sequence[Completion | None] = ()
    """One for each template: the reply that ended before any answer, if it did."""
    usages: Sequence[Tokens | None] = ()

    @property
    def inexact(self) -> Bools | None:
        if self.bounded is None or self.shortlisted is None:
            return self.shortlisted if self.bounded is None else self.bounded
        return self.bounded | self.shortlisted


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
        self._recent = RecentScores(backend)
        self._checks: dict[int, TemplateChecks] = {}

    def price(self, template: Template, examples: Sequence[Example], space: Space) -> int:
        """The most texts that one row takes under this template."""
        if self.votes_under(template):
            return 1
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
        per_reading = max(counts, default=1)
        if examples and as_member(template).second_reading(examples[0]):
            return 2 * per_reading
        return per_reading

    def rows(
        self,
        templates: Sequence[Template],
        examples: Sequence[Example],
        space: Space,
        *,
        debias: bool = False,
    ) -> Iterator[RowScores]:
        members = list(map(as_member, templates))
        backends = [*self._backends(members, space, debias=debias)]
        # Templates on one back end are scored together, and one that is answered by its replies alone.
        ways = [
            (id(backend), template if self.votes_under(template) else None)
            for template, backend in zip(templates, backends, strict=True)
        ]
        step = max(1, _CLOZES_PER_CALL // len(templates))
        for start in range(0, len(examples), step):
            chunk = examples[start : start + step]
            clozes = list(zip(cycle(ways), self.clozes(templates, chunk, space.written, space.words)))
            scored = {
                way: self._cells(backend, [cloze for own, cloze in clozes if own == way], space, way[1])
                for way, backend in dict(zip(ways, backends, strict=True)).items()
            }
            seconds = {
                place: self._second_readings(member, chunk, backends[place], space)
                for place, member in enumerate(members)
                if member.second_reading(chunk[0])
            }
            for example in chunk:
                cells = [next(scored[way]) for way in ways]
                for place, second in seconds.items():
                    cells[place] = members[place].joined(cells[place], next(second))
                scores = np.stack([cell.scores for cell in cells])
                if not np.isfinite(scores).all():
                    raise ModelError(f"{self.backend.name} gave a score that is not a number.")
                if dropped := max(cell.dropped_shots for cell in cells):
                    warn_in_total(_SHORT_OF_SHOTS, example.question)
                yield RowScores(
                    scores,
                    truncated=any(cell.truncated for cell in cells),
                    has_unknown_tokens=any(cell.has_unknown_tokens for cell in cells),
                    bounded=_stacked([cell.bounded for cell in cells]),
                    shortlisted=_stacked([cell.shortlisted for cell in cells]),
                    dropped_shots=dropped,
                    replies=replies if any(replies := [cell.reply for cell in cells]) else (),
                    withheld=[cell.withheld for cell in cells],
                    usages=[cell.usage for cell in cells],
                )

    def vectors(self, template: Template, examples: Sequence[Example], space: Space) -> Floats:
        """Give the vector that each row's scores are read from. It costs nothing once they are."""
        clozes = self.clozes([template], examples, space.written, space.words)
        backend = cast("VectorBackend", backend_of(template, self.backend))
        return np.stack([row.scores for row in backend.vectors(clozes, space.words, self.meter)])

    def votes_under(self, template: Template) -> bool:
        """Whether the answers under a template are read from replies."""
        backend = backend_of(template, self.backend)
        require_roles(backend, template)
        return answers_by_reply(backend, chat=template.is_chat)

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
        self,
        template: Template,
        examples: Sequence[Example],
        decoding: Decoding,
        written: Written = str,
        form_for: Callable[[Example], Form | None] = lambda row: None,
    ) -> list[Completion]:
        clozes = [
            held_to(form_for(row), cloze, self.backend)
            for row, cloze in zip(examples, self.clozes([template], examples, written), strict=True)
        ]
        completions = self._generate(self.backend, clozes, until_its_end(template, decoding))
        for example, completion in zip(examples, completions, strict=True):
            if completion.dropped_shots:
                warn_in_total(_SHORT_OF_SHOTS, example.question)
        return completions

    def can_spell(self, text: str) -> bool:
        return self.backend.spell([text])[0] is not None

    def _backends(self, members: Sequence[Member], space: Space, *, debias: bool) -> Iterator[Backend]:
        """Give the back end as it scores each member. Those that share one are scored in the same batches."""
        debiased: dict[int, Backend] = {}
        for member in members:
            model = member.backend or self.backend
            if debias and isinstance(member, SoftTemplate | AnswerHead):
                raise InputError(
                    "A soft prompt or a head learns which answers are common. Drop --calibrate=debias."
                )
            if debias and not member.is_head:
                require(model, "debias", "That takes a local masked model. Use --calibrate=null.")
                model = debiased.setdefault(id(model), cast("DebiasingBackend", model).debiased())
            yield member.scored_by(model, space)

    def _second_readings(
        self, member: Member, examples: Sequence[Example], backend: Backend, space: Space
    ) -> Iterator[Scored]:
        if self.votes_under(member):
            raise InputError("A contrast needs logprobs, but answers are read from replies. Search again.")
        rows = [member.second_reading(row) or row for row in examples]
        return self._cells(backend, self.clozes([member], rows, space.written, space.words), space, None)

    def _checks_of(self, backend: Backend) -> TemplateChecks:
        return self._checks.setdefault(id(backend), TemplateChecks(backend))

    def _cells(
        self, backend: Backend, clozes: Sequence[Cloze], space: Space, voting: Template | None
    ) -> Iterator[Scored]:
        """Give each cloze's score for each answer: from its words' logprobs, or from a reply."""
        if voting is not None:
            decoding, form = until_its_end(voting, Decoding(space.task.max_tokens)), voting_form(space)
            held = [held_to(form, cloze, backend) for cloze in clozes]
            yield from (vote(reply, space) for reply in self._generate(backend, held, decoding))
            return
        for cell in self._score(backend, clozes, _words_for(backend, space)):
            if len(space.words) == len(space.answers):
                yield cell
            else:
                bounded, missed = (
                    None if marks is None else space.from_words(marks.astype(float)) > 0
                    for marks in (cell.bounded, cell.shortlisted)
                )
                yield replace(cell, scores=space.from_words(cell.scores), bounded=bounded, shortlisted=missed)

    def _generate(self, backend: Backend, clozes: Sequence[Cloze], decoding: Decoding) -> list[Completion]:
        return backend.generate(clozes, decoding, self.meter)

    def _score(self, backend: Backend, clozes: Sequence[Cloze], words: tuple[str, ...]) -> Iterator[Scored]:
        return self._recent.recall(backend, clozes, words, lambda new: backend.score(new, words, self.meter))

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
            shown = as_member(template).shown or self.shown
            return shown.fill(worded, row, written) if shown else worded.fill(row.input, row.columns)

        ends = [
            self._checks_of(backend_of(template, self.backend)).is_ended(template, answers)
            for template in templates
        ]
        return [
            replace(fill(template, row), ended=True) if ended else fill(template, row)
            for row in examples
            for template, ended in zip(templates, ends, strict=True)
        ]


def held_to(form: Form | None, cloze: Cloze, backend: Backend) -> Cloze:
    """Give the cloze with a form for its reply, unless the template has tools or has begun the reply.

    Whoever asks for `reply` scoring wants to see the model as it is, so it is not held either.
    """
    if form is None or cloze.has_tools or cloze.reply_start or cloze.before.rstrip().endswith(("[", "{")):
        return cloze
    if backend.settings().get("scoring") == "reply" and "score" in backend.abilities:
        return cloze
    return replace(cloze, form=form)


def _stacked(marks: Sequence[Bools | None]) -> Bools | None:
    """None stands for a line with no mark."""
    if (marked := next((line for line in marks if line is not None), None)) is None:
        return None
    return np.array([np.zeros_like(marked) if line is None else line for line in marks])


def _words_for(backend: Backend, space: Space) -> tuple[str, ...]:
    return space.described if "compare sentences" in backend.abilities else space.words


def is_undecided(scores: Floats, bounded: Bools | None) -> bool:
    """Whether the best score is only a bound under each of its templates, so that there is no answer."""
    return bounded is not None and bool(bounded[:, scores.argmax()].all())
