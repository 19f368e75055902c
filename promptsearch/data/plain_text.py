"""Paragraphs of plain text: one on each line, or hard-wrapped; also WikiExtractor's and WikiText's."""

import re
from collections.abc import Iterator
from itertools import pairwise

from promptsearch.data.files import TextFile
from promptsearch.records import Lines, Passage

_NARROWEST_WRAP, _FULL_LINE, _WIDEST_WRAP = 40, 60, 120
_STOPS = '.!?"'
_MOST_LINES_PER_PARAGRAPH = 200
_LONGEST_MEAN_SENTENCE = 600
_TO_LAST_EMPTY_LINE = re.compile(r".*\n[ \t]*\n", re.DOTALL)
_DOCUMENT_TAG = re.compile(r"<doc\b[^>]*>|</doc>")
_WIKITEXT_JOIN = re.compile(r" @([-,.])@ ")


def read_plain_text(file: TextFile) -> Iterator[Lines]:
    """Cut at an empty line where there is one, since a paragraph may run over several."""
    rest = ""
    for _, stretch in file.stretches():
        ended = _TO_LAST_EMPTY_LINE.match(stretch)
        cut = ended.end() if ended else len(stretch)
        yield Lines(rest + stretch[:cut], _passages)
        rest = stretch[cut:]
    yield Lines(rest, _passages)


def _passages(lines: str) -> Iterator[Passage]:
    block: list[str] = []
    for line in lines.split("\n"):
        marked = "<" in line or "@" in line
        text = (_WIKITEXT_JOIN.sub(r"\1", _DOCUMENT_TAG.sub("", line)) if marked else line).strip()
        if 0 < len(text) <= _WIDEST_WRAP and len(block) < _MOST_LINES_PER_PARAGRAPH:
            block.append(text)
            continue
        yield from _paragraphs(block)
        block = []
        if text:
            yield Passage(text)
    yield from _paragraphs(block)


def _paragraphs(lines: list[str]) -> Iterator[Passage]:
    """Lines are one paragraph if a sentence runs on into a lower-case word, or from a full line to a stop."""
    wide = max(map(len, lines), default=0) >= _NARROWEST_WRAP
    joined = " ".join(lines)
    punctuated = len(joined) <= _LONGEST_MEAN_SENTENCE * sum(map(joined.count, _STOPS))
    wrapped = (
        wide
        and punctuated
        and any(
            line[-1] not in _STOPS
            and (after[0].islower() or (len(line) >= _FULL_LINE and lines[-1][-1] in _STOPS))
            for line, after in pairwise(lines)
        )
    )
    yield from map(Passage, [joined] if wrapped else lines)
