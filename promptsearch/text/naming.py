"""Which of some names a free reply gives as its answer."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import regex

from promptsearch.text.words import FUNCTION_WORDS

_THOUGHT = re.compile(r"(?is)\A.*</(?:think|thinking|thought|reasoning)>")
_CONCLUSION = re.compile(r"(?i)\b(?:answer|label|conclusion|verdict)\b[\s*_\"']*(?:is\b|:)")
_STRESSED = re.compile(r"\*\*(.+?)\*\*|`(.+?)`")
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|non|neither|nor|never|than)|n[’']t)(?:\s+(?:an?|very|about))?[\s*\"'-]+\Z"
)
_LONGEST_DENIAL = 24
_LETTER = r"[\p{L}\p{N}--\p{Han}--\p{Hiragana}--\p{Katakana}--\p{Thai}]"


def named_in(reply: str, names: Sequence[str]) -> set[int]:
    r"""Give the places of the names in the part of the reply that tells most. With several, it is unclear.

    >>> names = ["play music", "get weather", "music"]
    >>> named_in("Sure! **Play music**.", names), named_in("Get weather? No.\nAnswer: play_music", names)
    ({0}, {0})
    >>> named_in("Not get weather", names), named_in("Music, or get weather", names)
    (set(), {1, 2})
    """
    reply, names = _THOUGHT.sub("", reply).strip(), tuple(names)
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(reply), dict):
            reply = "\n".join(map(str, parsed.values()))
    conclusion = _CONCLUSION.split(reply)[1:][-1:]
    stressed = [bold or code for bold, code in _STRESSED.findall(reply)]
    keys = _keys(names)
    for parts in ([reply], conclusion, reply.splitlines(), stressed):
        if whole := {place for part in parts for place in keys.get(_key(part), ())}:
            return {place for place in whole if names[place] == reply} or whole
        if parts is conclusion and (found := _mentioned("".join(conclusion), names)):
            return found
    return _mentioned(reply, names)


def _key(text: str) -> str:
    """Signs stay where they may be part of a name, as in C++ and -1."""
    return " ".join(
        re.sub(r"(?<=\w)[_-](?=\w)", " ", text.casefold()).strip(" \t\n.,:;!*_`\"'“”‘’()[]。").split()
    )


@lru_cache(maxsize=16)
def _keys(names: tuple[str, ...]) -> dict[str, list[int]]:
    keys: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        keys.setdefault(_key(name) or name, []).append(place)
    return keys


@lru_cache(maxsize=16)
def _pattern(names: tuple[str, ...]) -> regex.Pattern[str]:
    """The longest name wins where one holds another. "A" or "no" counts only where it opens no phrase."""
    forms = (
        r"[\s_-]+".join(map(regex.escape, key.split()))
        + r"(?! +\w)" * (len(key) == 1 or key in FUNCTION_WORDS)
        for key in sorted(_keys(names), key=len, reverse=True)
    )
    return regex.compile(rf"(?iV1)(?<!{_LETTER}['’]?)(?:{'|'.join(forms)})(?![+#]|['’]?{_LETTER})")


def _mentioned(text: str, names: tuple[str, ...]) -> set[int]:
    return {
        place
        for found in _pattern(names).finditer(text)
        if not _DENIAL.search(text[max(0, found.start() - _LONGEST_DENIAL) : found.start()])
        for place in _keys(names).get(_key(found[0]) or found[0], ())
    }
