"""The latest scores over a long list of answers, which take long to read out of the cached vectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from promptsearch.backends.base import MOST_ANSWERS_ONE_BY_ONE, Backend, Scored
from promptsearch.cloze import Cloze

_MOST_SCORES = 2**25


class RecentScores:
    """One run's. Each stage of a race reads the rows of the stages before, and so does the ensembler."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._words = backend, tuple[str, ...]()
        self._cells: dict[Cloze, Scored] = {}

    def recall(
        self,
        backend: Backend,
        clozes: Sequence[Cloze],
        words: tuple[str, ...],
        score: Callable[[Sequence[Cloze]], Iterator[Scored]],
    ) -> Iterator[Scored]:
        if backend is not self._backend or len(words) <= MOST_ANSWERS_ONE_BY_ONE:
            yield from score(clozes)
            return
        if words != self._words:
            self._words, self._cells = words, {}
        cells = self._cells
        known = list(map(cells.get, clozes))
        missing = [cloze for cloze, cell in zip(clozes, known, strict=True) if cell is None]
        fresh = score(missing) if missing else iter(())
        for cloze, cell in zip(clozes, known, strict=True):
            cells.pop(cloze, None)
            if cells and (len(cells) + 1) * len(words) > _MOST_SCORES:
                del cells[next(iter(cells))]
            yield cells.setdefault(cloze, cell or _detached(next(fresh)))


def _detached(cell: Scored) -> Scored:
    """A line of a batch's table would keep the whole table in memory."""
    return replace(cell, scores=cell.scores.copy())
