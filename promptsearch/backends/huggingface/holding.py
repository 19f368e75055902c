"""Holding a reply to a pattern while it is written."""

from collections.abc import Iterable
from functools import cache, partial

import regex

from promptsearch.backends.huggingface.tokens import Ids, Tokens

_HALF_A_CHARACTER = "\ufffd"
_MOST_BYTES_PENDING = 3


class Holder:
    """It follows one reply, and lets only those tokens pass with which the pattern can still be met."""

    def __init__(self, pattern: str, tokens: Tokens, end_ids: frozenset[int]) -> None:
        self._pattern, self._tokens, self._end_ids = regex.compile(pattern), tokens, end_ids
        self._beyond_ascii = {_HALF_A_CHARACTER, *(letter for letter in pattern if not letter.isascii())}
        self._text = ""
        self._pending: Ids = ()
        """The tokens that have only begun a character."""

    def take(self, preferred: Iterable[int]) -> int | None:
        """Give the first token that fits, or None if the model can spell nothing that does."""
        fits = cache(partial(self._fits, self._text))
        is_whole = not self._pending and self._pattern.fullmatch(self._text)
        for token in preferred:
            if token in self._end_ids:
                if is_whole:
                    return token
                continue
            piece = self._tokens.piece((*self._pending, token))
            if (settled := piece.rstrip(_HALF_A_CHARACTER)) == piece:
                # The first character alone rules out most tokens, and its verdict is kept.
                if piece and fits(piece[0]) and fits(piece):
                    self._text, self._pending = self._text + piece, ()
                    return token
            elif len(self._pending) < _MOST_BYTES_PENDING and any(
                fits(settled + letter) for letter in self._beyond_ascii
            ):
                self._pending += (token,)
                return token
        return None

    def _fits(self, text: str, piece: str) -> bool:
        return self._pattern.fullmatch(text + piece, partial=True) is not None
