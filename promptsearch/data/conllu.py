"""CoNLL-U: sentences that come with their dependency parse."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from promptsearch.data.files import TextFile, within_one_row
from promptsearch.errors import InputError, counted
from promptsearch.records import Passage, Token

Block = list[tuple[int, list[str]]]
_FIRST_WORD = re.compile(r"(?:\s*#.*\n)*\s*1(?:-\d+)?(?:\t[^\t\n]*){9}$", re.MULTILINE)


def is_conllu(head: str) -> bool:
    return _FIRST_WORD.match(head) is not None


def read_conllu(file: TextFile) -> Iterator[Passage]:
    return (_sentence(words, file) for _, words in conllu_words(file) if words)


def conllu_words(file: TextFile) -> Iterator[tuple[int, Block]]:
    """Give the number of each sentence's first line that is no comment, and its words."""
    for lines in blocks(file, lambda line: [] if line.startswith("#") else line.rstrip("\n").split("\t")):
        check_width(file.path, lines, 10, "CoNLL-U's 10")
        # Ranges and empty nodes, such as 3-4 and 5.1, are not part of the tree.
        yield lines[0][0], [(number, cells) for number, cells in lines if cells[0].isdecimal()]


def blocks(file: TextFile, cells_of: Callable[[str], list[str]]) -> Iterator[Block]:
    """The runs of lines that blank ones part, without the lines that have no cells. Each is a row."""
    for is_blank, run in groupby(file.lines(), lambda numbered: numbered[1].isspace()):
        if not is_blank:
            first = next(run)
            lines = [first, *within_one_row(run, f"{file.path}, line {first[0]}")]  # noqa: B031
            if kept := [(number, cells) for number, line in lines if (cells := cells_of(line))]:
                yield kept


def check_width(path: Path, lines: Block, width: int, expected: str = "") -> None:
    for number, cells in lines:
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number}: {counted(len(cells), 'column')}, not {expected or width}. Mend it."
            )


def _sentence(words: Block, file: TextFile) -> Passage:
    text, tokens = "", []
    for index, (number, (position, form, *_, head, _, _, misc)) in enumerate(words):
        if int(position) != index + 1 or not (head == "_" or (head.isdecimal() and int(head) <= len(words))):
            raise InputError(f"{file.path}, line {number}: a word's number or head is out of place. Mend it.")
        tokens.append(Token(len(text), len(text) + len(form), index if head in "_0" else int(head) - 1))
        text += form if "SpaceAfter=No" in misc else form + " "
    parsed = any(token.head != index for index, token in enumerate(tokens))
    return Passage(text.rstrip(), is_sentence=True, tokens=tuple(tokens) if parsed else None)
