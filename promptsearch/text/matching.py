"""Finding facts in text: which known subjects and objects a passage names, and where."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import xxhash
from ahocorasick_rs import AhoCorasick

from promptsearch.records import Entity, Example, Span, Statement

# With combining accents, which a corpus in decomposed Unicode has.
_WORD = re.compile(r"[\w\u0300-\u036f]+")


def name_key(name: str) -> str:
    """A name without its case, spacing and punctuation, in which corpora differ."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", name.lower())))


def question_key(example: Example) -> tuple[str, ...]:
    """Equal for rows that ask the same, however they are spaced or cased."""
    return tuple(name_key(text) or text for text in example.clean_question)


@dataclass(frozen=True, slots=True)
class Pair:
    """Where one fact's subject and object stand in a text. Either may be named more than once."""

    subjects: tuple[Span, ...]
    objects: tuple[Span, ...]


class FactIndex:
    """Matches whole words, in time that grows with the text and not with the number of facts."""

    def __init__(self, facts: Iterable[Example]) -> None:
        self._objects_of: dict[str, dict[str, None]] = defaultdict(dict)
        self._ids: set[tuple[str, str]] = set()
        self._capitalised: set[str] = set()
        for fact in facts:
            if subject := name_key(fact.input):
                self._objects_of[subject] |= dict.fromkeys(filter(None, map(name_key, fact.answers)))
            self._capitalised |= {
                name_key(name) for name in (fact.input, *fact.answers) if name[:1].isupper()
            }
            if fact.ids:
                self._ids.add(fact.ids)
        self._subjects = list(self._objects_of)

    @cached_property
    def _automaton(self) -> AhoCorasick:
        return AhoCorasick([f" {subject} " for subject in self._subjects])

    @property
    def digest(self) -> str:
        objects = sorted((subject, sorted(names)) for subject, names in self._objects_of.items())
        return xxhash.xxh3_128_hexdigest(
            ascii((objects, sorted(self._ids), sorted(self._capitalised))).encode()
        )

    def __getstate__(self) -> dict[str, object]:
        """The automaton cannot be sent to a worker, which builds its own."""
        return {name: value for name, value in vars(self).items() if name != "_automaton"}

    def holds(self, fact: Example) -> bool:
        objects = self._objects_of.get(name_key(fact.input), {})
        return fact.ids in self._ids or any(name_key(answer) in objects for answer in fact.answers)

    def is_stated_by(self, statement: Statement, text: str) -> bool:
        """Whether an annotation links a pair of ours, by identifier or by any name of each."""
        if (statement.subject.id, statement.object.id) in self._ids:
            return True
        objects = _names(statement.object, text)
        return any(
            objects & self._objects_of.get(name, {}).keys() for name in _names(statement.subject, text)
        )

    def pairs(self, text: str, *, mind_case: bool = False) -> list[Pair]:
        """The facts whose subject and object both occur in the text.

        With `mind_case`, a name such as Reading does not match the common word, unless the text is
        all in lower case.
        """
        # Lowering word by word, as the spans below need, is several times slower and seldom differs.
        if not self._automaton.find_matches_as_indexes(f" {name_key(text)} "):
            return []
        words = list(_WORD.finditer(text))
        keys = [name_key(word[0]) for word in words]
        plain = f" {' '.join(keys)} "
        starts, ends, offset = {}, {}, 0
        for word, key in zip(words, keys, strict=True):
            starts[offset], ends[offset + len(key) + 2] = word.start(), word.end()
            offset += len(key) + 1
        mind_case = mind_case and not text.islower()

        def mentions(name: str) -> tuple[Span, ...]:
            places = (
                (hit.start(), hit.start() + len(name) + 2) for hit in re.finditer(f"(?= {name} )", plain)
            )
            spans = [(starts[start], ends[end]) for start, end in places if start in starts and end in ends]
            if mind_case and name in self._capitalised:
                return tuple((start, end) for start, end in spans if not text[start:end].islower())
            return tuple(spans)

        hits = self._automaton.find_matches_as_indexes(plain, overlapping=True)
        found = (
            Pair(mentions(subject), mentions(target))
            for subject in dict.fromkeys(self._subjects[index] for index, _, _ in hits)
            for target in self._objects_of[subject]
            if f" {target} " in plain
        )
        return [pair for pair in found if pair.subjects and pair.objects]


def _names(entity: Entity, text: str) -> set[str]:
    return {name_key(name) for name in (*entity.names, *(text[start:end] for start, end in entity.spans))}
