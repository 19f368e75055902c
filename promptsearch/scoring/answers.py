"""What one system answered, row by row, and what that is worth under its task's metric."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from promptsearch.backends.completions import Completion, Finish
from promptsearch.errors import some
from promptsearch.metrics.ranks import NO_RANK, top_places
from promptsearch.metrics.ratios import Ratio
from promptsearch.records import Bools, Floats, Ints

LOGPROB_DIGITS = 5
UNLISTED_BY_SERVER = (
    "The server's lists of likely tokens leave the best answer unknown. Choose answers that the model would "
    "write, in the case that it would use."
)


class Judged(NamedTuple):
    output: Any
    """As JSON. None if there is no answer, which counts as wrong."""
    gained: float
    possible: float = 1.0
    correct: bool = False
    """Whether it is wholly right."""
    confidence: float | None = None
    truncated: bool = False
    outside: bool = False
    unfinished: bool = False
    """Whether a reply ran into its limit of tokens."""
    reply: str | None = None
    """Of the heaviest member."""
    dropped_shots: int = 0
    cause: str | None = None
    """Why there is no answer, where that is known, with the remedy."""
    rank: int | None = None
    """Of the best true answer among those listed. A reply gives none."""
    feedback: str = ""
    """What the metric said."""
    logprob: float | None = None
    """Of the best true answer, if that is known exactly."""
    top: Sequence[Sequence[Any]] = ()
    """The best answers, each with its logprob."""
    unit: Hashable = None
    """What the row asks, where that is known."""
    withheld: Finish | None = None
    """How the reply ended, if a filter or an endless thought kept the answer back."""
    lenient: bool = False
    """Whether the answer had to be picked out of the reply, or respelled."""
    ungraded: bool = False
    """Whether the judge's verdict could not be read. Nothing is then gained, or possible."""

    @property
    def share(self) -> float:
        """The row's own score. Where nothing was to be found, finding nothing is right."""
        return self.gained / self.possible if self.possible else float(self.correct)


class Answers(list[Judged]):
    def part(self, places: Iterable[int]) -> "Answers":
        return Answers(self[place] for place in places)

    @property
    def ratio(self) -> Ratio:
        gained, possible = (np.array([answer[at] for answer in self], float) for at in (1, 2))
        return Ratio(gained, possible, self.units, np.array([bool(answer.withheld) for answer in self], bool))

    @property
    def units(self) -> list[Hashable]:
        return [answer.unit for answer in self]

    @property
    def accuracy(self) -> Ratio:
        """The share of the rows that are wholly right."""
        return replace(self.ratio, gained=self.correct.astype(float), possible=np.ones(len(self)))

    @property
    def correct(self) -> Bools:
        return np.array([answer.correct for answer in self], bool)

    @property
    def ranks(self) -> Ints:
        return np.array([answer.rank or NO_RANK for answer in self])

    @property
    def outputs(self) -> list[Any]:
        return [answer.output for answer in self]

    @property
    def unanswered(self) -> int:
        return sum(answer.output is None for answer in self)

    def count_of(self, loss: str) -> int:
        return sum(getattr(answer, loss) for answer in self)


def top_answers(answers: Sequence[Any], scores: Floats, count: int, inexact: Bools | None) -> list[list[Any]]:
    """Give the best, each with its logprob, or with None where the score is only a bound or an order."""
    return [
        [
            answers[place],
            None if inexact is not None and inexact[place] else round(float(scores[place]), LOGPROB_DIGITS),
        ]
        for place in top_places(scores, count)
    ]


def why_unread(reply: Completion, stop: Sequence[str]) -> str | None:
    """What kept a reply from being read, if not its wording, and the remedy."""
    if reply.finish == "filtered":
        return "The server's content filter withheld a reply."
    if reply.thought and not reply.text.strip():
        return (
            f"The model wrote only a thought, in reasoning_content or <think>: {some([reply.thought])}. "
            "Raise --max-tokens, or switch thinking off, as by --request-fields "
            """'{"reasoning_effort": "none"}'."""
        )
    if reply.finish == "stop" and stop and not reply.ended_by_itself:
        return (
            f"A reply may have been cut at the task's stop, {some(stop)}. For replies over several "
            "lines, give the task another stop, or stop=[] for none."
        )
    return None
