"""What a perturbation is, and what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal, TypeVar

from promptsearch.perturbations.marked import Marked
from promptsearch.perturbations.sources import Sources
from promptsearch.records import Example
from promptsearch.text.edits import Edit

SEVERITIES = (1, 2, 3, 4, 5)
_SHARES = dict(zip(SEVERITIES, (0.05, 0.1, 0.2, 0.3, 0.4), strict=True))
Item = TypeVar("Item")
Level = Literal["character", "word", "sentence", "token", "trigger", "own", "task"]


Edits = Callable[[Marked, int, Random], list[Edit]]
"""From a text and a severity to its edits. There are none if the text cannot be changed."""


Transform = Callable[[Example, Sources, Random], Example | None]
"""From a task's row to another whose answer is right, or to None if it does not apply."""


@dataclass(frozen=True)
class Perturbation:
    """It has `edits`, or at the level of a task a `transform`. Sentences go to the sources' `rewriter`."""

    name: str
    level: Level
    edits: Edits = lambda marked, severity, random: []
    transform: Transform | None = None
    tasks: tuple[str, ...] = ()
    needs: str = ""
    """For a message, if it changes no row."""
    parses: bool = False
    uses_wordnet: bool = False
    prepare: Callable[[Sequence[Example], Sources], None] | None = None
    """Told of rows that are to come, so that a model can take them in batches."""


def chosen(eligible: Sequence[Item], severity: int, random: Random, fewest: int = 1) -> list[Item]:
    """A severity's share. Under one seed, it begins with the choice of each lower severity."""
    count = max(fewest, int(_SHARES[severity] * len(eligible) + 0.5))
    return sorted(eligible, key=lambda _: random.random())[:count]
