"""What chooses a default plan: the problem, the model, the ranker and the preset."""

from dataclasses import dataclass
from typing import NamedTuple

from promptsearch.choices import Controls, Named, Preset
from promptsearch.problem.opening import Problem


@dataclass(frozen=True)
class Effort:
    """What a preset stands for. A race gets `cells` of the score table, or so many for each template."""

    cells: int
    cells_per_template: int
    validation_rows: int
    top_k: int
    """The size of a learned ensemble."""
    rounds: int = 1
    controls: Controls = "cheap"
    soft_prompts: int = 1
    writers: tuple[Named, ...] = ()
    """Generators for facts that need a model of their own."""
    for_one_winner: int = 1


PRESETS: dict[Preset, Effort] = {
    "quick": Effort(600, 25, validation_rows=50, top_k=4),
    "standard": Effort(2000, 50, validation_rows=100, top_k=8, for_one_winner=2),
    "thorough": Effort(
        12_000,
        300,
        validation_rows=400,
        top_k=10,
        rounds=3,
        controls="all",
        soft_prompts=3,
        writers=("back-translation", "spans"),
    ),
}


def effort_of(problem: Problem) -> Effort:
    return PRESETS[problem.recipe.preset or "standard"]


class Context(NamedTuple):
    problem: Problem
    effort: Effort
    abilities: frozenset[str]
    """Of the model. None are known before it has loaded."""
    label_free: bool
    """Whether the ranker reads no labels."""
    takes_instructions: bool = False
