"""Making a cloze fit a model's window: demonstrations go first, and only then the end of the inputs."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from promptsearch.backends.base import Scored
from promptsearch.backends.completions import Completion
from promptsearch.errors import InputError, some
from promptsearch.template import Cloze

Layout = TypeVar("Layout")
Outcome = TypeVar("Outcome", Scored, Completion)
MOST_CHARACTERS_PER_TOKEN = 100


class Cut(NamedTuple):
    """What a cloze lost."""

    truncated: bool = False
    dropped_shots: int = 0

    def of(self, outcome: Outcome) -> Outcome:
        """The outcome, marked with these losses besides its own."""
        if not any(self):
            return outcome
        dropped = max(outcome.dropped_shots, self.dropped_shots)
        return replace(outcome, truncated=outcome.truncated or self.truncated, dropped_shots=dropped)


def fit(
    cloze: Cloze, lay_out: Callable[[Cloze], Layout], length: Callable[[Layout], int], most_tokens: int
) -> tuple[Layout, Cut]:
    """Lay out as much of the cloze as fits. The first demonstration is the first to go."""
    most_characters = most_tokens * MOST_CHARACTERS_PER_TOKEN

    def if_it_fits(shorter: Cloze) -> Layout | None:
        # The first test saves tokenising what could never fit.
        if any(end - start > most_characters for start, end in shorter.inputs):
            return None
        return layout if length(layout := lay_out(shorter)) <= most_tokens else None

    if (whole := if_it_fits(cloze)) is not None:
        return whole, Cut()
    shots = len(cloze.shots)
    dropped = bisect_left(
        range(shots + 1), True, 1, key=lambda count: if_it_fits(cloze.without_shots(count)) is not None
    )
    if dropped <= shots:
        return lay_out(cloze.without_shots(dropped)), Cut(dropped_shots=dropped)
    alone = cloze.without_shots(shots)
    longest = min(most_characters, max((end - start for start, end in alone.inputs), default=0))
    too_long = bisect_left(
        range(longest + 1), True, 1, key=lambda size: if_it_fits(alone.with_inputs_cut(size)) is None
    )
    if too_long == 1:
        raise InputError(
            f"The template {some([alone.with_inputs_cut(0).text])} and the longest answer leave no room "
            f"for an input in the model's {most_tokens} tokens. Shorten them."
        )
    return lay_out(alone.with_inputs_cut(too_long - 1)), Cut(True, shots)
