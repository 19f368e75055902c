"""Names replaced by others of their type, for relations and entities alike."""

import re
from collections import Counter
from collections.abc import Callable
from random import Random

from promptsearch.perturbations.sources import NAMED_ROLES, Sources, kind_key
from promptsearch.perturbations.transformations.wording import PRONOUNS, typo
from promptsearch.records import Example, Mark
from promptsearch.tasks.marks import TAG, replaced, restated
from promptsearch.text.spans import is_unspaced, occurrences

Pool = Callable[[Sources, str], list[str]]
"""From a kind to the names that may stand for it."""

# One event or nationality cannot stand for another, and a new date could put a death before a birth.
_KEPT_KINDS = ("misc", "miscellaneous", "date", "time", "duration", "num", "number")
_LONG_FROM_WORDS, _LONG_FROM_CHARACTERS = 3, 6
_MOST_COINED = 500
_SENTENCES_JOINED = 3
_BEFORE_A_PLACE = re.compile(r"(?i)\b(?:in|near|outside|towards?|capital of) $")
# These relations say more of their object than that it is a place or an organization.
_NARROWS_ITS_OBJECT = re.compile(r"(?i)cit(?:y|ies)|countr|state|province|school")


def any_name(sources: Sources, kind: str) -> list[str]:
    return [name for name in sources.pools.get(kind, ()) if name.lower() not in PRONOUNS]


def rare(sources: Sources, kind: str) -> list[str]:
    return [name for name in any_name(sources, kind) if sources.pools[kind][name] <= 1]


def ambiguous(sources: Sources, kind: str) -> list[str]:
    kinds = Counter(name for pool in sources.pools.values() for name in pool)
    return [name for name in any_name(sources, kind) if kinds[name] > 1]


def long(sources: Sources, kind: str) -> list[str]:
    """An airport that bears a person's name would be read as that person."""
    first_names = {name.split()[0] for name in sources.pools.get("person", ()) if " " in name}
    return [
        name
        for name in any_name(sources, kind)
        if (
            len(name) >= _LONG_FROM_CHARACTERS if is_unspaced(name) else len(name.split()) >= _LONG_FROM_WORDS
        )
        and (kind == "person" or name.split()[0] not in first_names)
    ]


def unseen(sources: Sources, kind: str) -> list[str]:
    """The user's names that share no word with the training rows, or else halves of two known ones."""
    seen = {word.lower() for row in sources.train for word in row.input.split()}
    known = any_name(sources, kind)
    if given := [
        name for name in known if not sources.pools[kind][name] and seen.isdisjoint(name.lower().split())
    ]:
        return given
    words = sorted(
        {
            name.split()[-1]
            for name in known
            if name.split()[-1].isalpha() and len(name) > 2 and not name.isupper()
        }
    )
    pairs = zip(words, Random(0).sample(words, len(words)), strict=True)
    coined = (one[: (len(one) + 1) // 2] + other[len(other) // 2 :] for one, other in pairs)
    return [name for name in coined if name.lower() not in seen and name not in sources.pools[kind]][
        :_MOST_COINED
    ]


def swap(pool: Pool, example: Example, sources: Sources, random: Random) -> Example | None:
    """A name gets one replacement, wherever it stands. An argument that is a pronoun stays."""
    chosen: dict[str, str] = {}
    changes = []
    for mark in example.marked(*NAMED_ROLES):
        old, names = example.text_of(mark), _fitting(pool, example, mark, sources)
        drawn = random.sample(names, min(len(names), 10))
        new = chosen.get(old) or next(
            (
                replacement
                for replacement in drawn
                if replacement.lower() not in example.input.lower() and replacement not in chosen.values()
            ),
            None,
        )
        if new:
            chosen[old] = new
            # An argument's other mentions have no marks of their own.
            spans = {mark.span, *([] if mark.role == TAG else occurrences(example.input, old))}
            changes += [(*span, new) for span in spans]
    return replaced(example, changes)


def _fitting(pool: Pool, example: Example, mark: Mark, sources: Sources) -> list[str]:
    """Give the names with which the row's answer still holds."""
    old, kind = example.text_of(mark), kind_key(mark.kind)
    if old.lower() in PRONOUNS or kind in _KEPT_KINDS:
        return []
    names = sources.derived(pool, kind)
    if pool is ambiguous and mark.role == TAG and kind != "person":
        # Only the context can tell such a name's type, as it must have done if the old name was one too.
        is_told = old in names or (
            kind == "location" and _BEFORE_A_PLACE.search(example.input, 0, mark.start)
        )
        return names if is_told else []
    relation = "".join(example.answers[:1])
    if (
        mark.role == "object"
        and kind in ("location", "organization")
        and _NARROWS_ITS_OBJECT.search(relation)
    ):
        return sorted(sources.derived(_objects, relation).intersection(names))
    return names


def _objects(sources: Sources, relation: str) -> set[str]:
    rows = (row for row in sources.train if relation in row.answers)
    return {row.text_of(mark) for row in rows for mark in row.marked("object")}


def misspell(example: Example, sources: Sources, random: Random) -> Example | None:
    return replaced(example, [edit for mark in example.marked(TAG) for edit in typo(example, mark, random)])


def join_next(example: Example, sources: Sources, random: Random) -> Example | None:
    place = sources.derived(_places).get(example.row, len(sources.rows))
    if len(following := sources.rows[place + 1 : place + _SENTENCES_JOINED]) < _SENTENCES_JOINED - 1:
        return None
    text, marks = example.input, list(example.marks)
    for row in map(sources.task.prepared, following):
        text += "" if is_unspaced(text) else " "
        marks += [mark._replace(start=mark.start + len(text), end=mark.end + len(text)) for mark in row.marks]
        text += row.input
    return restated(example, text, marks)


def _places(sources: Sources) -> dict[int, int]:
    return {row.row: place for place, row in enumerate(sources.rows)}
