"""The prompt joined to the input by a conjunction (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

from promptsearch.generators.base import SearchState
from promptsearch.generators.clauses import rearranged
from promptsearch.records import Candidate


@dataclass(frozen=True)
class Subordination:
    """For each template so far, `[X] so it was [Y] .` and `It was [Y] because [X] .`."""

    reads_rows = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(
            state,
            "subordination",
            lambda each: [f"{each.input} so {each.continuing} .", f"{each.opening} because {each.input} ."],
        )
