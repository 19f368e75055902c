"""From tokens and their tags to a text and its spans."""

from collections.abc import Sequence

import regex

from promptsearch.records import Span

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
_TOKEN = regex.compile(rf"{_UNSPACED.pattern}|(?:(?!{_UNSPACED.pattern})\w)+|\S")


def is_unspaced(text: str) -> bool:
    """Whether it is mostly in a script that puts no spaces between words."""
    return 2 * len(_UNSPACED.findall(text)) > sum(letter.isalpha() for letter in text)


def joined(tokens: Sequence[str]) -> tuple[str, list[Span]]:
    """
    >>> joined(["New", "York"]), joined(["北", "京"])
    (('New York', [(0, 3), (4, 8)]), ('北京', [(0, 1), (1, 2)]))
    """
    gap = "" if is_unspaced("".join(tokens)) else " "
    spans, start = [], 0
    for token in tokens:
        spans.append((start, start + len(token)))
        start += len(token) + len(gap)
    return gap.join(tokens), spans


def chunks(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """Each entity's first token, the one after its last, and its type, from IOB1, BIO, BIOES or BILOU.

    >>> chunks(["I-PER", "I-PER", "B-PER", "O", "S-LOC"])
    [(0, 2, 'PER'), (2, 3, 'PER'), (4, 5, 'LOC')]
    """
    found: list[tuple[int, int, str]] = []
    open_kind = None
    for place, tag in enumerate(tags):
        prefix, _, kind = tag.partition("-")
        if kind and kind == open_kind and prefix.upper() in "IMEL":
            found[-1] = (found[-1][0], place + 1, kind)
        elif kind:
            found.append((place, place + 1, kind))
        open_kind = kind if prefix.upper() in "BIM" else None
    return found


def occurrences(text: str, phrase: str) -> list[Span]:
    """As whole words, and in the phrase's own letter case if it occurs so."""
    pattern = r"\s*".join(map(regex.escape, regex.findall(r"\w+|\S", phrase)))
    whole = pattern if is_unspaced(text) else rf"(?<!\w){pattern}(?!\w)"
    for flags in (0, regex.IGNORECASE) if pattern else ():
        if found := [match.span() for match in regex.finditer(whole, text, flags)]:
            return found
    return []


def phrases(text: str, most_tokens: int) -> list[str]:
    """Give each run of words and marks that begins with a word and stays on its line.

    >>> phrases("the U.S.", 3)
    ['the', 'the U', 'the U.', 'U', 'U.', 'U.S', 'S', 'S.']
    """
    tokens = list(_TOKEN.finditer(text))
    runs = (
        text[first.start() : last.end()]
        for place, first in enumerate(tokens)
        if first[0][0].isalnum()
        for last in tokens[place : place + most_tokens]
    )
    return [run for run in dict.fromkeys(runs) if run.isprintable()]


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def nearest_span(text: str, phrase: str, start: int | None) -> Span | None:
    """Where a phrase stands that a file puts at `start`, which cleaning the text may have moved."""
    if start is not None and phrase and text[start : start + len(phrase)] == phrase:
        return start, start + len(phrase)
    inside = [(at, at + len(phrase))] if phrase and (at := text.find(phrase)) >= 0 else []
    return min(
        occurrences(text, phrase) or inside, key=lambda span: abs(span[0] - (start or 0)), default=None
    )
