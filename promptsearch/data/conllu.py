"""CoNLL-U: sentences that come with their dependency parse."""

import re
from collections.abc import Iterator
from itertools import groupby

from promptsearch.data.files import TextFile, within_one_row
from promptsearch.errors import InputError
from promptsearch.records import Passage, Token

_FIRST_WORD = re.compile(r"(?:\s*#.*\n)*\s*1(?:-\d+)?(?:\t[^\t\n]*){9}$", re.MULTILINE)


def is_conllu(head: str) -> bool:
    return _FIRST_WORD.match(head) is not None


def read_conllu(file: TextFile) -> Iterator[Passage]:
    for lines in blocks(file):
        words = []
        for number, line in lines:
            if line.startswith("#"):
                continue
            if len(cells := line.rstrip("\n").split("\t")) != 10:
                raise InputError(
                    f"{file.path}, line {number}: {len(cells)} columns, not CoNLL-U's 10. Mend it."
                )
            # Ranges and empty nodes, such as 3-4 and 5.1, are not part of the tree.
            if cells[0].isdecimal():
                words.append((number, cells))
        if words:
            yield _sentence(words, file)


def blocks(file: TextFile) -> Iterator[list[tuple[int, str]]]:
    """The runs of lines that blank ones part. Each is a row."""
    for is_blank, lines in groupby(file.lines(), lambda numbered: numbered[1].isspace()):
        if not is_blank:
            first = next(lines)
            yield [first, *within_one_row(lines, f"{file.path}, line {first[0]}")]  # noqa: B031


def _sentence(words: list[tuple[int, list[str]]], file: TextFile) -> Passage:
    text, tokens = "", []
    for index, (number, (position, form, *_, head, _, _, misc)) in enumerate(words):
        if int(position) != index + 1 or not (head == "_" or (head.isdecimal() and int(head) <= len(words))):
            raise InputError(f"{file.path}, line {number}: a word's number or head is out of place. Mend it.")
        tokens.append(Token(len(text), len(text) + len(form), index if head in "_0" else int(head) - 1))
        text += form if "SpaceAfter=No" in misc else form + " "
    parsed = any(token.head != index for index, token in enumerate(tokens))
    return Passage(text.rstrip(), is_sentence=True, tokens=tuple(tokens) if parsed else None)
