"""Paragraphs of plain text: one on each line, or hard-wrapped; also WikiExtractor's and WikiText's."""

import re
from collections.abc import Iterator
from itertools import pairwise

from promptsearch.data.files import TextFile
from promptsearch.records import Passage

_WIDEST_WRAP = 120
_MOST_LINES_PER_PARAGRAPH = 200
_DOCUMENT_TAG = re.compile(r"<doc\b[^>]*>|</doc>")
_WIKITEXT_JOIN = re.compile(r" @([-,.])@ ")


def read_plain_text(file: TextFile) -> Iterator[Passage]:
    block: list[str] = []
    for _, line in file.lines():
        text = _WIKITEXT_JOIN.sub(r"\1", _DOCUMENT_TAG.sub("", line)).strip()
        if 0 < len(text) <= _WIDEST_WRAP and len(block) < _MOST_LINES_PER_PARAGRAPH:
            block.append(text)
            continue
        yield from _paragraphs(block)
        block = []
        if text:
            yield Passage(text)
    yield from _paragraphs(block)


def _paragraphs(lines: list[str]) -> Iterator[Passage]:
    """Lines are one paragraph if a sentence plainly runs on from one to the next."""
    wrapped = any(
        len(line) >= 40 and line[-1] not in '.!?"' and after[0].islower() for line, after in pairwise(lines)
    )
    yield from map(Passage, [" ".join(lines)] if wrapped else lines)
