"""From some passages of a corpus to the templates that they hold. It runs here or on a worker."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import xxhash

from promptsearch.data.corpus import Piece, decoded
from promptsearch.errors import InputError
from promptsearch.generators.occurrences import Occurrence, OccurrenceFinder
from promptsearch.generators.pruning import cut_template
from promptsearch.records import Lines, Token
from promptsearch.text import parsing
from promptsearch.text.dependency import path_stretch
from promptsearch.text.matching import FactIndex, name_key

MIDDLE_WORD, DEPENDENCY_PATH = METHODS = ("middle-word", "dependency-path")
Cut = tuple[str, ...]
"""A template, its method, the subject, the object, and a digest of the sentence."""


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
        finder = OccurrenceFinder(self.relation, self.train_facts, self.test_facts, counts)
        found = [sentence for passage in passages for sentence in finder.find(passage)]
        return list(self._cut(found, counts)), counts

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
        if DEPENDENCY_PATH not in self.methods or not unparsed:
            return [sentence.tokens for sentence in batch]
        if not parsing.has_parser():
            if MIDDLE_WORD not in self.methods:
                raise InputError(f"Dependency paths need spaCy's parser: {parsing.INSTALL_PARSER}")
            counts["sentences_without_parser"] += len(unparsed)
            return [sentence.tokens for sentence in batch]
        counts["sentences_parsed"] += len(unparsed)
        fresh = iter(parsing.parse(unparsed))
        return [sentence.tokens or next(fresh) for sentence in batch]


def _name_of(decode: Any) -> list[Any]:
    """Name the functions that read a format."""
    if isinstance(decode, partial):
        return [_name_of(part) for part in (decode.func, *decode.args) if callable(part)]
    return [decode.__qualname__]
