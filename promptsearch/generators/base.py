"""What a generator is, and what it is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Protocol

from promptsearch.backends.workers import Workers
from promptsearch.errors import InputError
from promptsearch.perturbations.gradient_search import usable_words
from promptsearch.records import Candidate, Example, Floats, Progress, no_progress
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex

SEED = "seed"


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

    def samples(self, count: int) -> list[tuple[Example, str]]:
        """Inputs, each with an answer for the slot. A row's label is never read: the words take turns."""
        examples = [example for example in self.train if example.input]
        if self.labels is None:
            # The listed answers are the kind that the search wants.
            rows = examples if self.table is None else self.table.listed().examples or self.table.examples
            written = self.table.space.written if self.table else str
            return [(row, written(row.answers[0]) or "") for row in rows if row.answers][:count]
        words = cycle([label.given[0] for label in reversed(self.labels.labels)])
        return list(zip(examples[:count], words, strict=False))

    def searching(self, generator: str, *, with_labels: bool = False) -> tuple[Scorer, ScoreTable]:
        """For a generator that tries templates on the training rows."""
        if self.scorer is None or self.table is None:
            raise InputError(
                f"The generator {generator} tries templates on training rows. Use it in a search."
            )
        if with_labels and not any(row.answers for row in self.train):
            raise InputError(f"The generator {generator} needs labels. Use it with --ranker=accuracy.")
        return self.scorer, self.table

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
    return usable_words(vocabulary, answers, state.train)
