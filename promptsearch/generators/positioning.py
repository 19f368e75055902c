"""The prompt before or after the input (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

from promptsearch.generators.base import SearchState
from promptsearch.generators.clauses import rearranged
from promptsearch.records import Candidate


@dataclass(frozen=True)
class Positioning:
    """For each template so far, `[X] . It was [Y] .` and `It was [Y] . [X] .`."""

    reads_rows = False

    def generate(self, state: SearchState) -> Iterator[Candidate]:
        return rearranged(
            state,
            "positioning",
            lambda each: [f"{each.input} . {each.opening} .", f"{each.opening} . {each.input} ."],
        )
