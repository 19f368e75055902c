"""What a generator is, and what it is told."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Protocol

import numpy as np

from promptsearch.backends.workers import Workers
from promptsearch.data.sampling import in_turns
from promptsearch.errors import InputError
from promptsearch.perturbations.gradient_search import usable_words
from promptsearch.records import Candidate, Example, Floats, Progress, no_progress
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import holds_its_answer
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex
from promptsearch.text.words import is_stray_letter

SEED = "seed"
PILOT_ROWS = 16


@dataclass(frozen=True)
class SearchState:
    """What a generator is told of the search so far."""

    seed_template: Template
    train: Sequence[Example]
    """Without the validation rows, in a seeded order, and without answers if the search is label-free."""
    test_facts: FactIndex
    """Only tells whether a text or a pair is a test fact, so that it can be left out."""
    relation: str | None = None
    seed: int = 0
    progress: Progress = no_progress
    labels: LabelSpace | None = None
    scorer: Scorer | None = None
    """The model, with what is left of the budget."""
    best: Callable[[Sequence[Template]], Template | None] | None = None
    """Races some templates, for a share of the budget."""
    pool: Mapping[Template, str] = field(default_factory=dict)
    """The baseline, the given templates and those of earlier generators, each with its first origin.

    After the first round: the survivors, best first.
    """
    counts: dict[str, int] = field(default_factory=dict)
    """What a generator saw and left out. It goes into the result, under the generator's name."""
    table: ScoreTable | None = None
    """The rows that templates are ranked on. What earlier races read costs nothing more."""
    spare: Sequence[Example] = ()
    """Labelled rows that rank nothing, as many as the generators' `spare_rows` ask for."""
    workers: Workers | None = None
    protected: Sequence[str] = ()
    """Words of the baseline. A template that lacks any is dropped."""
    fits: Callable[[Template], bool] = lambda template: True
    """Tells whether a template is short enough to be chosen."""

    def samples(self, count: int) -> list[tuple[Example, str]]:
        """Inputs, each with an answer for the slot. A row's label is never read: the words take turns."""
        examples = [example for example in self.train if example.input]
        if self.labels is None:
            written = self.table.space.written if self.table else str
            rows = _typical([row for row in (self.table.examples if self.table else examples) if row.answers])
            return [(row, written(row.answers[0]) or "") for row in rows[:count]]
        words = cycle([label.given[0] for label in reversed(self.labels.labels)])
        return list(zip(examples[:count], words, strict=False))

    def leaders(self, count: int, rows: int) -> list[Template]:
        """Give the templates so far under which the first rows' answers rank highest.

        The race reads those rows too, so this costs little. With no rows or budget, give the first ones.
        """
        templates, table = list(self.pool), self.table
        if table is not None and table.is_labelled and len(templates) > count:
            rows = min(rows, table.affordable(sum(map(table.price, templates)), table.meter.left / 4))
            if rows:
                merits = (1 / table.outcomes(templates, rows).ranks).mean(axis=1)
                templates = [templates[place] for place in np.argsort(-merits, kind="stable")]
        return templates[:count]

    def searching(self, generator: str, *, with_labels: bool = False) -> tuple[Scorer, ScoreTable]:
        """For a generator that tries templates on the training rows."""
        if self.scorer is None or self.table is None:
            raise InputError(
                f"The generator {generator} tries templates on training rows. Use it in a search."
            )
        if with_labels and not any(row.answers for row in self.train):
            raise InputError(f"The generator {generator} needs labels. Use it with --ranker=accuracy.")
        return self.scorer, self.table

    def side_meter(self) -> Meter:
        """For a generator's own model, whose queries are cached and counted, but not against the budget."""
        return self.scorer.meter.aside() if self.scorer else Meter(MemoryCache())

    def derive(self, parent: Template, text: str, step: str, score: float | None = None) -> Candidate:
        """A candidate whose origin lists the steps that led to it, as in "synonyms>positioning"."""
        origin = self.pool.get(parent, SEED)
        return Candidate(text, step if origin == SEED else f"{origin}>{step}", score)


class Generator(Protocol):
    def generate(self, state: SearchState) -> Iterable[Candidate | Template | str]:
        """Propose templates, the most promising first. Malformed ones are dropped and counted."""


def allowed_words(vocabulary: Sequence[str], state: SearchState) -> Floats:
    """Zero for a word that may be used, and else minus infinity."""
    answers = (
        state.labels.words if state.labels else [answer for row in state.train for answer in row.answers]
    )
    is_stray = list(map(is_stray_letter, vocabulary))
    return np.where(is_stray, -np.inf, usable_words(vocabulary, answers, state.train))


def _typical(rows: Sequence[Example]) -> list[Example]:
    """Let the answers take turns, the commonest first. A row whose answer can be copied tells little."""
    by_answer: dict[str, list[Example]] = defaultdict(list)
    for row in rows:
        by_answer[row.answers[0]].append(row)
    return sorted(in_turns(sorted(by_answer.values(), key=len, reverse=True)), key=holds_its_answer)
