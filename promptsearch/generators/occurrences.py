"""The sentences of a corpus that state a fact of the relation, less those that state a test fact."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from promptsearch.data.relations import relation_key
from promptsearch.records import Passage, Span, Statement, Token
from promptsearch.text.matching import FactIndex, Pair
from promptsearch.text.parsing import split_sentences

MOST_CHARACTERS_PER_SENTENCE = 1000


@dataclass(frozen=True, slots=True)
class Occurrence:
    """A sentence, with the subject's and the object's span for each fact that it states."""

    text: str
    facts: tuple[tuple[Span, Span], ...]
    tokens: tuple[Token, ...] | None


@dataclass(frozen=True)
class OccurrenceFinder:
    relation: str | None
    train_facts: FactIndex
    test_facts: FactIndex
    counts: Counter[str]

    def find(self, passage: Passage) -> Iterator[Occurrence]:
        wanted = self.relation and relation_key(self.relation)
        annotated = [
            _pair(statement) for statement in passage.statements if relation_key(statement.relation) == wanted
        ]
        pairs = annotated + self.train_facts.pairs(passage.text, mind_case=True)
        forbidden = self.test_facts.pairs(passage.text) + [
            _pair(statement)
            for statement in passage.statements
            if self.test_facts.is_stated_by(statement, passage.text)
        ]
        if not pairs and not forbidden:
            return
        for start, end in [(0, len(passage.text))] if passage.is_sentence else split_sentences(passage.text):
            named = _within(pairs, start, end)
            if end - start > MOST_CHARACTERS_PER_SENTENCE:
                self.counts["sentences_too_long"] += bool(named)
            elif _closest(_within(forbidden, start, end)):
                self.counts["sentences_with_test_facts"] += 1
            elif facts := _closest(named):
                self.counts["sentences_matched"] += 1
                yield Occurrence(passage.text[start:end], facts, passage.tokens)


def _pair(statement: Statement) -> Pair:
    return Pair(statement.subject.spans, statement.object.spans)


def _within(pairs: Iterable[Pair], start: int, end: int) -> list[Pair]:
    """The pairs that one sentence holds, with offsets in that sentence."""

    def inside(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple((first - start, last - start) for first, last in spans if start <= first < last <= end)

    narrowed = (Pair(inside(pair.subjects), inside(pair.objects)) for pair in pairs)
    return [pair for pair in narrowed if pair.subjects and pair.objects]


def _closest(pairs: Iterable[Pair]) -> tuple[tuple[Span, Span], ...]:
    """Each pair's two nearest mentions. The Nevada in "Nevada County" is no mention of its own."""

    def gap(mentions: tuple[Span, Span]) -> int:
        return max(mentions)[0] - min(mentions)[1]

    choices = ([spans for spans in product(pair.subjects, pair.objects) if gap(spans) >= 0] for pair in pairs)
    return tuple(dict.fromkeys(min(separate, key=gap) for separate in choices if separate))
