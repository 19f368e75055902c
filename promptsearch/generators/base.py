"""What a generator is, and what it is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from promptsearch.records import Candidate, Example, Progress, no_progress
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex

SEED = "seed"


@dataclass(frozen=True)
class SearchState:
    """The search so far."""

    seed_template: Template
    train: Sequence[Example]
    """In a seeded order, and without answers if the search is label-free."""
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
    """The seed, the given templates and those of earlier generators, each with its first origin."""
    counts: dict[str, int] = field(default_factory=dict)
    """What a generator saw and left out. It goes into the result, under the generator's name."""

    def derive(self, parent: Template, text: str, step: str, score: float | None = None) -> Candidate:
        """A candidate whose origin lists the steps that led to it, as in "synonyms>positioning"."""
        origin = self.pool.get(parent, SEED)
        return Candidate(text, step if origin == SEED else f"{origin}>{step}", score)


class Generator(Protocol):
    def generate(self, state: SearchState) -> Iterable[Candidate | str]:
        """Propose templates, the most promising first. Malformed ones are dropped and counted."""
