"""What a generator is, and what it is told."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from promptsearch.records import Candidate, Example, Progress, no_progress
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex


@dataclass(frozen=True)
class SearchState:
    """The search so far."""

    seed_template: Template
    train: Sequence[Example]
    test_facts: FactIndex
    """Only tells whether a text or a pair is a test fact, so that it can be left out."""
    relation: str | None = None
    seed: int = 0
    progress: Progress = no_progress
    counts: dict[str, int] = field(default_factory=dict)
    """What a generator saw and left out. It goes into the result, under the generator's name."""


class Generator(Protocol):
    def generate(self, state: SearchState) -> Iterable[Candidate | str]:
        """Propose templates, the most promising first. Malformed ones are dropped and counted."""
