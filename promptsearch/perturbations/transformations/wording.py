"""The small edits that the transformations share."""

from collections.abc import Sequence
from random import Random

from promptsearch.perturbations.characters import SLIPS
from promptsearch.perturbations.marked import WORD, Marked, reworded
from promptsearch.records import Example, Mark, Span
from promptsearch.tasks.marks import Replacement
from promptsearch.text.edits import edited
from promptsearch.text.spans import is_unspaced

PRONOUNS = frozenset("i me my we us our you your he him his she her it its they them their".split())  # noqa: SIM905
_TYPOS = [SLIPS[name] for name in ("char-insert", "char-delete", "char-replace", "char-swap")]


def put(text: str, span: Span, new: str) -> list[Replacement]:
    """A word in a span's place, with its capital, and with "a" or "an" before it mended."""
    return [(edit.start, edit.end, str(edit.parts[0])) for edit in reworded(Marked(text), span, new)]


def rewritten(text: str, replacements: Sequence[Replacement]) -> str:
    for start, end, new in sorted(replacements, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def typo(example: Example, mark: Mark, random: Random) -> list[Replacement]:
    """One slip in one of the mark's words, which spares the first letter."""
    shortest = 3 if is_unspaced(example.input) else 4
    if not (words := [match for match in WORD.finditer(example.text_of(mark)) if len(match[0]) >= shortest]):
        return []
    word = random.choice(words)
    new = edited(word[0][1:], random.choice(_TYPOS)(Marked(word[0][1:]), 1, random))
    return [(mark.start + word.start() + 1, mark.start + word.end(), new.text)] if new else []


def sentence_end(text: str) -> int:
    """Where the closing punctuation begins."""
    return len(text.rstrip(" .!?"))
