"""BM25, from bm25s, which is imported on first use."""

from collections.abc import Iterable

from promptsearch.records import Floats
from promptsearch.text.matching import name_key
from promptsearch.text.words import spaced_out


class Bm25:
    def __init__(self, texts: Iterable[str], *, by_letters: bool = False) -> None:
        import bm25s

        self._index, self._terms = bm25s.BM25(), _trigrams if by_letters else _words
        self._index.index(list(map(self._terms, texts)), show_progress=False)

    def scores(self, query: str) -> Floats:
        scores: Floats = self._index.get_scores(self._terms(query))
        return scores


def _words(text: str) -> list[str]:
    return name_key(spaced_out(text)).split() or ["\0"]


def _trigrams(text: str) -> list[str]:
    """
    >>> _trigrams("Oslo")
    [' os', 'osl', 'slo', 'lo ']
    """
    return [f" {word} "[start : start + 3] for word in _words(text) for start in range(len(word))]
