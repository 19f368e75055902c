"""One slip in each of some words."""

import string
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache
from random import Random

import regex

from promptsearch.perturbations.base import Edits, chosen
from promptsearch.perturbations.marked import Marked
from promptsearch.text.edits import Edit

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: [
        _KEY_ROWS[row + down][column + right]
        for down, right in ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))
        if 0 <= row + down < len(_KEY_ROWS) and 0 <= column + right < len(_KEY_ROWS[row + down])
    ]
    for row, keys in enumerate(_KEY_ROWS)
    for column, key in enumerate(keys)
}
_LOOK_ALIKES = {
    "rn": ["m"],
    "cl": ["d"],
    "m": ["rn"],
    "d": ["cl"],
    "w": ["vv"],
    "a": ["o"],
    "b": ["6", "h"],
    "c": ["e"],
    "e": ["c"],
    "f": ["t"],
    "g": ["9", "q"],
    "h": ["b"],
    "i": ["1", "l"],
    "l": ["1", "I"],
    "n": ["r"],
    "o": ["0"],
    "q": ["g"],
    "s": ["5"],
    "t": ["f"],
    "u": ["v"],
    "v": ["u"],
    "z": ["2"],
    "B": ["8"],
    "D": ["O"],
    "E": ["F"],
    "G": ["6"],
    "I": ["1", "l"],
    "O": ["0"],
    "S": ["5"],
    "Z": ["2"],
}
# No bracket or brace, which could make a slot.
_SYMBOLS = "@#$%&*^~+="
_WORDS_KEPT = 30_000
_LETTER = r"\p{L}\p{M}*+"
_HAS_TWO_LETTERS = regex.compile(r"\p{L}.*\p{L}")


def _slip(change: Callable[[regex.Match, Random], str], *places: str) -> Edits:
    """A word is eligible if it has two letters, so numbers stay. Its first kind of place is used."""
    patterns = list(map(regex.compile, places))

    @lru_cache(_WORDS_KEPT)
    def places_in(word: str) -> list[regex.Match]:
        kinds = (list(pattern.finditer(word, overlapped=True)) for pattern in patterns)
        return next(filter(None, kinds), []) if _HAS_TWO_LETTERS.search(word) else []

    def edits(marked: Marked, severity: int, random: Random) -> list[Edit]:
        made = []
        for word in chosen([word for word in marked.words() if places_in(word[0])], severity, random):
            at = random.choice(places_in(word[0]))
            made.append(Edit(word.start() + at.start(), word.start() + at.end(), (change(at, random),)))
        return made

    return edits


@cache
def _others(letter: str) -> list[str]:
    """Letters of the same script and case. Outside ASCII, those are its neighbours in Unicode."""
    code, kind = ord(letter), unicodedata.category(letter)
    near = [] if letter.isascii() else list(map(chr, range(code - 8, code + 9)))
    alike = [key for key in near if key != letter and unicodedata.category(key) == kind]
    alphabet = string.ascii_uppercase if letter.isupper() else string.ascii_lowercase
    return alike or [other for other in alphabet if other != letter]


def _neighbour(at: regex.Match, random: Random) -> str:
    key = random.choice(_NEIGHBOURS[at[0].lower()])
    return key.upper() if at[0].isupper() else key


SLIPS = {
    "char-replace": _slip(lambda at, random: random.choice(_others(at[0][0])), _LETTER),
    "char-delete": _slip(lambda at, random: "", _LETTER),
    "char-insert": _slip(lambda at, random: at[0] + random.choice(_others(at[0][0])), _LETTER),
    "char-swap": _slip(lambda at, random: at[2] + at[1], rf"({_LETTER})(?!\1)({_LETTER})"),
    "keyboard": _slip(_neighbour, "[a-zA-Z]"),
    "ocr": _slip(lambda at, random: random.choice(_LOOK_ALIKES[at[0]]), "|".join(_LOOK_ALIKES)),
    "symbols": _slip(
        lambda at, random: "" if at.lastindex else at[0] + random.choice(_SYMBOLS),
        "(['’-])",
        _LETTER + r"(?=\p{L})",
    ),
}
