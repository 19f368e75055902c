"""Templates that take some of their words from one parent and the rest from another."""

from dataclasses import KW_ONLY, dataclass
from itertools import islice, permutations
from typing import Annotated

from pydantic import Field

from promptsearch.declarations import Settings
from promptsearch.generators.base import SearchState
from promptsearch.records import Candidate


@dataclass(frozen=True)
class Crossing(Settings):
    """Among the first `parents` templates so far, each borrows another's words before, between or after
    the slots. Two templates cross only if their slots are in the same order.
    """

    _: KW_ONLY
    parents: Annotated[int, Field(ge=2)] = 4

    screened = True

    def generate(self, state: SearchState) -> list[Candidate]:
        children: dict[str, Candidate] = {}
        for one, other in permutations(islice(state.pool, self.parents), 2):
            if one.parts[1::2] != other.parts[1::2]:
                continue
            for place in range(0, len(one.parts), 2):
                text = "".join([*one.parts[:place], other.parts[place], *one.parts[place + 1 :]])
                if text not in (one.text, other.text):
                    children.setdefault(text, state.derive(one, text, "crossing"))
        return list(children.values())
