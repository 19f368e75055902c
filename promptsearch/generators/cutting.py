"""From some passages of a corpus to the templates that they hold. It runs here or on a worker."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from itertools import product
from typing import Any

import xxhash

from promptsearch.data.corpus import Piece, decoded
from promptsearch.data.relations import relation_key
from promptsearch.errors import InputError
from promptsearch.records import Lines, Passage, Span, Statement, Token
from promptsearch.template import ANSWER, INPUT
from promptsearch.text import parsing
from promptsearch.text.dependency import path_stretch
from promptsearch.text.matching import FactIndex, Pair, name_key
from promptsearch.text.words import FUNCTION_WORDS

MOST_CHARACTERS_PER_SENTENCE = 1000
MIDDLE_WORD, DEPENDENCY_PATH = METHODS = ("middle-word", "dependency-path")
Cut = tuple[str, ...]
"""A template, its method, the subject, the object, and a digest of the sentence."""

# How a stretch of one sentence becomes a template that could suit other facts. The rules are for English.
MOST_WORDS = 10
_TOKEN = re.compile(r"(?:[^\W\d]\.){2,}|'s\b|\w+|\S")
# Any other sign, as in markup, WikiText's <unk> or a template's own slots, rules the stretch out.
_PROSE = re.compile(r"[\w\s.,;:()'\"/&–—-]*")
_QUOTES = str.maketrans({"’": "'", "‘": "'", "“": '"', "”": '"'})
_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_DATE = rf"(?:(?:(?:on|in) )?(?:\d\d? )?{_MONTH} (?:\d\d? (?:, )?)?|(?:in|since) )\d{{4}} (?:, )?"
_NAME = r"(?:[A-ZÀ-ÖØ-ÞČŁŚŠŻŽ][\w.]* (?:(?:-|of|de|upon) )?)+"
_ASIDE = r"\( [^()\[]*\) "
_ADDRESS = rf"(?:{_NAME}, )+(?=\[[XY]\] $)"
_PRUNED = re.compile(rf"""(?<![^ ])(?:{_ASIDE}|{_DATE}|{_ADDRESS}|["'] )""")
_MOST_CHARACTERS_BEFORE_PRUNING = 250


@dataclass(frozen=True, slots=True)
class Occurrence:
    """A sentence, with the subject's and the object's span for each fact that it states."""

    text: str
    facts: tuple[tuple[Span, Span], ...]
    tokens: tuple[Token, ...] | None


@dataclass(frozen=True)
class Cutter:
    methods: Sequence[str]
    relation: str | None
    train_facts: FactIndex
    test_facts: FactIndex

    def key(self, pieces: Sequence[Piece]) -> bytes:
        """Give what identifies their cuts in the cache."""
        texts = [
            (piece.text, _name_of(piece.decode)) if isinstance(piece, Lines) else piece for piece in pieces
        ]
        return xxhash.xxh3_128_digest(self._settings + ascii(texts).encode())

    def stored(self, pieces: Sequence[Piece]) -> tuple[bytes, bytes]:
        """Give the key, and the cuts and counts as JSON."""
        return self.key(pieces), json.dumps(self(pieces)).encode()

    @cached_property
    def _settings(self) -> bytes:
        parser = parsing.has_parser() and version(parsing.PARSER)
        facts = self.train_facts.digest, self.test_facts.digest
        return ascii(
            (list(self.methods), self.relation, facts, parser, version("spacy"), version("promptsearch"))
        ).encode()

    def __call__(self, pieces: Sequence[Piece]) -> tuple[list[Cut], Counter[str]]:
        passages = list(decoded(pieces))
        counts = Counter(passages=len(passages))
        found = [sentence for passage in passages for sentence in self._occurrences(passage, counts)]
        return list(self._cut(found, counts)), counts

    def _occurrences(self, passage: Passage, counts: Counter[str]) -> Iterator[Occurrence]:
        """Find the sentences that state a fact of the relation, less those that state a test fact."""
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
        sentences = [(0, len(passage.text))] if passage.is_sentence else parsing.split_sentences(passage.text)
        for start, end in sentences:
            named = _within(pairs, start, end)
            if end - start > MOST_CHARACTERS_PER_SENTENCE:
                counts["sentences_too_long"] += bool(named)
            elif _closest(_within(forbidden, start, end)):
                counts["sentences_with_test_facts"] += 1
            elif facts := _closest(named):
                counts["sentences_matched"] += 1
                yield Occurrence(passage.text[start:end], facts, passage.tokens)

    def _cut(self, batch: list[Occurrence], counts: Counter[str]) -> Iterator[Cut]:
        for sentence, tokens in zip(batch, self._parses(batch, counts), strict=True):
            digest = xxhash.xxh3_64_hexdigest(name_key(sentence.text).encode())
            for subject, target in sentence.facts:
                stretches = {
                    MIDDLE_WORD: (min(subject, target)[0], max(subject, target)[1]),
                    DEPENDENCY_PATH: path_stretch(tokens, subject, target) if tokens else None,
                }
                names = [name_key(sentence.text[start:end]) for start, end in (subject, target)]
                for method in self.methods:
                    stretch = stretches[method]
                    if stretch and (template := cut_template(sentence.text, stretch, subject, target)):
                        yield template, method, *names, digest

    def _parses(self, batch: list[Occurrence], counts: Counter[str]) -> list[tuple[Token, ...] | None]:
        unparsed = [sentence.text for sentence in batch if sentence.tokens is None]
        if unparsed and DEPENDENCY_PATH in self.methods:
            if parsing.has_parser():
                counts["sentences_parsed"] += len(unparsed)
                fresh = iter(parsing.parse(unparsed))
                return [sentence.tokens or next(fresh) for sentence in batch]
            if MIDDLE_WORD not in self.methods:
                raise InputError(f"Dependency paths need spaCy's parser: {parsing.INSTALL_PARSER}")
            counts["sentences_without_parser"] += len(unparsed)
        return [sentence.tokens for sentence in batch]


def _name_of(decode: Any) -> list[Any]:
    """Name the functions that read a format."""
    if isinstance(decode, partial):
        return [_name_of(part) for part in (decode.func, *decode.args) if callable(part)]
    return [decode.__qualname__]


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


def cut_template(text: str, stretch: Span, subject: Span, target: Span) -> str | None:
    """The stretch with slots for the two mentions, or None if it is too long or says nothing.

    Asides in brackets, dates, and the names in an address before the last slot are pruned:

    >>> cut_template("Deal (pop. 30,000) is a town in Dover District, Kent", (0, 52), (0, 4), (48, 52))
    '[X] is a town in [Y] .'
    """
    (first, first_slot), (second, second_slot) = sorted([(subject, INPUT), (target, ANSWER)])
    pieces = [text[stretch[0] : first[0]], text[first[1] : second[0]], text[second[1] : stretch[1]]]
    if sum(map(len, pieces)) > _MOST_CHARACTERS_BEFORE_PRUNING:
        return None
    before, between, after = (_TOKEN.findall(piece.translate(_QUOTES)) for piece in pieces)
    spaced = _PRUNED.sub("", " ".join([*before, first_slot, *between, second_slot, *after, ""]))
    tokens = _balanced(spaced.split())
    literal = [token for token in tokens if token not in (INPUT, ANSWER)]
    if len(tokens) - len(literal) != 2 or not _PROSE.fullmatch("".join(literal)) or "." in literal:
        return None
    words = [token for token in literal if any(map(str.isalnum, token))]
    if len(words) > MOST_WORDS or all(word.lower() in FUNCTION_WORDS for word in words):
        return None
    # Tokenised corpora split hyphenated words and plain text does not; both must give one template.
    return re.sub(r"(?<=[^\W\d]) - (?=[a-z])", "-", " ".join([*tokens, "."]))


def has_particulars(template: str) -> bool:
    """Whether it holds a name or a number, which may belong to just one sentence."""
    wording = template.replace(INPUT, "").replace(ANSWER, "")
    return any(character.isupper() or character.isdigit() for character in wording)


def _balanced(tokens: list[str]) -> list[str]:
    """Close the brackets that the stretch opens, and drop those that it only closes."""
    kept, depth = [], 0
    for token in tokens:
        if token == ")" and depth == 0:
            continue
        depth += (token == "(") - (token == ")")
        kept.append(token)
    return kept + [")"] * depth
