"""BM25, from bm25s, which is imported on first use."""

from collections.abc import Iterable

from promptsearch.records import Floats
from promptsearch.text.matching import name_key
from promptsearch.text.words import spaced_out


class Bm25:
    def __init__(self, texts: Iterable[str]) -> None:
        import bm25s

        self._index = bm25s.BM25()
        self._index.index(list(map(_terms, texts)), show_progress=False)

    def scores(self, query: str) -> Floats:
        scores: Floats = self._index.get_scores(_terms(query))
        return scores


def _terms(text: str) -> list[str]:
    return name_key(spaced_out(text)).split() or ["\0"]
