"""Names replaced by others of their type, for relations and entities alike."""

from collections import Counter
from collections.abc import Callable
from random import Random

from promptsearch.perturbations.base import Transform
from promptsearch.perturbations.sources import NAMED_ROLES, Sources, kind_key
from promptsearch.perturbations.transformations.wording import PRONOUNS, typo
from promptsearch.records import Example
from promptsearch.tasks.marks import TAG, replaced, restated
from promptsearch.text.spans import is_unspaced, occurrences

Pool = Callable[[Sources, str], list[str]]
"""From a kind to the names that may stand for it."""

# One event or nationality cannot stand for another, and a new date could put a death before a birth.
_KEPT_KINDS = ("misc", "miscellaneous", "date", "time", "duration", "num", "number")
_LONG_FROM_WORDS, _LONG_FROM_CHARACTERS = 3, 6
_MOST_COINED = 500
_SENTENCES_JOINED = 3


def any_name(sources: Sources, kind: str) -> list[str]:
    return [each for each in sources.pools.get(kind, ()) if each.lower() not in PRONOUNS]


def rare(sources: Sources, kind: str) -> list[str]:
    return [each for each in any_name(sources, kind) if sources.pools[kind][each] <= 1]


def ambiguous(sources: Sources, kind: str) -> list[str]:
    kinds = Counter(name for own in sources.pools.values() for name in own)
    return [each for each in any_name(sources, kind) if kinds[each] > 1]


def long(sources: Sources, kind: str) -> list[str]:
    return [
        each
        for each in any_name(sources, kind)
        if (
            len(each) >= _LONG_FROM_CHARACTERS if is_unspaced(each) else len(each.split()) >= _LONG_FROM_WORDS
        )
    ]


def unseen(sources: Sources, kind: str) -> list[str]:
    """The user's names that share no word with the training rows, or else halves of two known ones."""
    seen = {word.lower() for row in sources.train for word in row.input.split()}
    known = any_name(sources, kind)
    if given := [
        each for each in known if not sources.pools[kind][each] and seen.isdisjoint(each.lower().split())
    ]:
        return given
    words = sorted(
        {
            each.split()[-1]
            for each in known
            if each.split()[-1].isalpha() and len(each) > 2 and not each.isupper()
        }
    )
    pairs = zip(words, Random(0).sample(words, len(words)), strict=True)
    coined = (one[: (len(one) + 1) // 2] + other[len(other) // 2 :] for one, other in pairs)
    return [each for each in coined if each.lower() not in seen and each not in sources.pools[kind]][
        :_MOST_COINED
    ]


def swapping(pool: Pool) -> Transform:
    """A name gets one replacement, wherever it stands. An argument that is a pronoun stays."""

    def transform(example: Example, sources: Sources, random: Random) -> Example | None:
        chosen: dict[str, str] = {}
        changes = []
        for mark in example.marked(*NAMED_ROLES):
            old, kind = example.text_of(mark), kind_key(mark.kind)
            names = [] if old.lower() in PRONOUNS or kind in _KEPT_KINDS else sources.derived(pool, kind)
            drawn = random.sample(names, min(len(names), 10))
            new = chosen.get(old) or next(
                (
                    each
                    for each in drawn
                    if each.lower() not in example.input.lower() and each not in chosen.values()
                ),
                None,
            )
            if new:
                chosen[old] = new
                # An argument's other mentions have no marks of their own.
                spans = {mark.span, *([] if mark.role == TAG else occurrences(example.input, old))}
                changes += [(*span, new) for span in spans]
        return replaced(example, changes)

    return transform


def misspell(example: Example, sources: Sources, random: Random) -> Example | None:
    return replaced(example, [each for mark in example.marked(TAG) for each in typo(example, mark, random)])


def join_next(example: Example, sources: Sources, random: Random) -> Example | None:
    place = sources.derived(_places).get(example.row, len(sources.rows))
    if len(following := sources.rows[place + 1 : place + _SENTENCES_JOINED]) < _SENTENCES_JOINED - 1:
        return None
    text, marks = example.input, list(example.marks)
    for row in map(sources.task.prepared, following):
        text += "" if is_unspaced(text) else " "
        marks += [each._replace(start=each.start + len(text), end=each.end + len(text)) for each in row.marks]
        text += row.input
    return restated(example, text, marks)


def _places(sources: Sources) -> dict[int, int]:
    return {each.row: place for place, each in enumerate(sources.rows)}
