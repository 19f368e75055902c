"""Which of some names a reply gives as its answer."""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex

from promptsearch.text.replies.values import conclusions, json_in
from promptsearch.text.words import FUNCTION_WORDS

_STRESSED = re.compile(r"\*\*(.+?)\*\*|`(.+?)`")
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|non|neither|nor|never|than|unlike|instead of)|n[’']t)"
    r"(?:\s+(?:an?|very|about|option))?[\s*\"'(-]+\Z"
)
_DENIED = re.compile(r"(?i)[)*\"']* (?:is|would be) (?:wrong|incorrect|not (?:right|correct))\b")
_LONGEST_DENIAL = 24
_BEFORE_A_NAME = re.compile(r"(?i)\W*(?:(?:option|choice)\W+)?")
_ALTERNATIVE = re.compile(r"(?i)[\s)*\"']*(?:,? ?(?:or|and)\b|[/,])[\s(*\"']*")
_LETTER = r"[\p{L}\p{N}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]"
_OPENS_NO_PHRASE = r"(?! +(?!(?:because|since|as|is|which|and|or|but)\b)\w)"


def named_in(reply: str, names: Sequence[str]) -> set[int]:
    r"""Give the places of the names in the part of the reply that tells most. With several, it is unclear.

    >>> names = ["play music", "get weather", "music"]
    >>> named_in("Sure! **Play music**.", names), named_in("Get weather? No.\nAnswer: play_music", names)
    ({0}, {0})
    >>> named_in("Not get weather", names), named_in("Music, or get weather", names)
    (set(), {1, 2})
    """
    reply, names = reply.strip(), tuple(names)
    if whole := _named_by([reply], names):
        return {place for place in whole if names[place] == reply} or whole
    concluded = conclusions(reply)
    values = map(str, (json_in(reply) or {}).values())
    stressed = [bold or code for bold, code in _STRESSED.findall(reply)]
    readings = (
        _named_by(list(values), names),
        *(_named_by([conclusion], names) or _opening(conclusion, names) for conclusion in concluded),
        *(_mentioned(conclusion, names) for conclusion in concluded[:1]),
        _named_by(reply.splitlines(), names),
        _named_by(stressed, names),
    )
    clear = (reading for reading in readings if len(reading) == 1)
    return next(clear, None) or _mentioned(reply, names)


def _named_by(parts: Sequence[str], names: tuple[str, ...]) -> set[int]:
    """Give the names that are the whole of one of these parts."""
    return {place for part in parts for place in _keys(names).get(_key(part), ())}


def _opening(text: str, names: tuple[str, ...]) -> set[int]:
    """Give the name that a text begins with, unless another is offered right after it."""
    pattern = _pattern(names)
    if not (first := pattern.search(text)) or not _BEFORE_A_NAME.fullmatch(text[: first.start()]):
        return set()
    joint = _ALTERNATIVE.match(text, first.end())
    return set() if joint and pattern.match(text, joint.end()) else _named_by([first[0]], names)


def _key(text: str) -> str:
    """Signs stay where they may be part of a name, as in C++ and -1."""
    words = re.sub(r"(?<=\w)[_-](?=\w)", " ", text.casefold()).strip(" \t\n.,:;!*_`\"'“”‘’()[]。").split()
    return " ".join(words) or text


@lru_cache(maxsize=16)
def _keys(names: tuple[str, ...]) -> dict[str, list[int]]:
    keys: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        keys.setdefault(_key(name), []).append(place)
    return keys


@lru_cache(maxsize=16)
def _pattern(names: tuple[str, ...]) -> regex.Pattern[str]:
    """The longest name wins where one holds another."""
    forms = "|".join(map(_form, sorted(_keys(names), key=len, reverse=True)))
    return regex.compile(rf"(?iV1)(?<!{_LETTER}['’]?)(?:{forms})(?![+#]|['’]?{_LETTER})")


def _form(key: str) -> str:
    """A name such as "A", "no" or "2" counts only where it opens no phrase. A capital D is no word."""
    form = r"[\s_-]+".join(map(regex.escape, key.split()))
    if re.fullmatch("[b-hj-z]", key):
        return f"(?-i:{key.upper()})|{form}{_OPENS_NO_PHRASE}"
    return form + _OPENS_NO_PHRASE if len(key) == 1 or key in FUNCTION_WORDS else form


def _mentioned(text: str, names: tuple[str, ...]) -> set[int]:
    affirmed = [
        found[0]
        for found in _pattern(names).finditer(text)
        if not _DENIAL.search(text[max(0, found.start() - _LONGEST_DENIAL) : found.start()])
        and not _DENIED.match(text, found.end())
    ]
    return _named_by(affirmed, names)
