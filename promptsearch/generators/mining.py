"""Templates from sentences that state facts (LPAQA: Jiang, Xu, Araki and Neubig 2020)."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any

from pydantic import PositiveInt

from promptsearch.data.corpus import Corpus, Piece
from promptsearch.data.tables import Data, describe, is_path
from promptsearch.declarations import Settings
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.generators.base import SearchState
from promptsearch.generators.cutting import METHODS, MOST_CHARACTERS_PER_SENTENCE, Cutter, has_particulars
from promptsearch.records import Candidate
from promptsearch.text import parsing
from promptsearch.text.matching import FactIndex

_CHARACTERS_PER_SHARD = 200_000
_COUNTS = (
    "passages",
    "sentences_matched",
    "sentences_parsed",
    "sentences_with_test_facts",
    "sentences_too_long",
)
_STAGE = "Mining"


@dataclass(frozen=True)
class Mining(Settings):
    """Use it when you have text that states facts of the relation.

    `corpus` is a file, a folder, a `datasets` set, a list of texts or records, or a list of those.
    The `most` templates found with the largest number of distinct facts are proposed.
    """

    corpus: Any
    _: KW_ONLY
    methods: Sequence[str] = METHODS
    most: PositiveInt = 40

    repeatable = screened = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.methods or set(self.methods) - set(METHODS):
            raise InputError(f"Cannot mine by {self.methods!r}. Choose from {', '.join(METHODS)}.")
        Corpus(self._sources)  # A wrong path fails now, before a model is loaded.

    @property
    def _sources(self) -> list[Data]:
        listed = list(self.corpus) if isinstance(self.corpus, list | tuple) else []
        return listed if listed and all(map(_names_a_source, listed)) else [self.corpus]

    def generate(self, state: SearchState) -> list[Candidate]:
        counts = Counter(dict.fromkeys(_COUNTS, 0))
        cutter = Cutter(self.methods, state.relation, FactIndex(state.train), state.test_facts)
        # A temporary file holds the tally, since rare templates grow without bound with the corpus.
        with closing(sqlite3.connect("")) as tally:
            columns = "template, method, subject, object, sentence"
            tally.execute(f"CREATE TABLE seen ({columns}, UNIQUE ({columns}))")
            for cuts, counted_here in map(json.loads, _cut(cutter, self._shards(state, counts), state)):
                tally.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, ?, ?, ?)", cuts)
                counts.update(counted_here)
            candidates = list(islice(_commonest(tally), self.most))
        state.counts.update(counts)
        self._explain_gaps(state, counts, found=bool(candidates))
        return candidates

    def _shards(self, state: SearchState, counts: Counter[str]) -> Iterator[list[Piece]]:
        corpus = Corpus(self._sources)
        total, read, characters = corpus.total_bytes, 0, 0
        shard: list[Piece] = []
        for read, piece in enumerate(corpus, 1):
            if not shard:
                state.progress(_STAGE, read - 1 if total is None else corpus.bytes_read, total)
            shard.append(piece)
            if (characters := characters + len(piece.text) + 1) >= _CHARACTERS_PER_SHARD:
                yield shard
                shard, characters = [], 0
        yield shard
        done = read if total is None else total
        state.progress(_STAGE, done, done)
        counts["files_skipped"] = len(corpus.skipped_files)
        if names := [path.name for path in corpus.skipped_files]:
            warn(f"Passed over {counted(len(names), 'file')} in no corpus format: {some(names)}.")

    def _explain_gaps(self, state: SearchState, counts: Counter[str], *, found: bool) -> None:
        if not counts["sentences_matched"]:
            annotated = f" or is annotated with {state.relation}" if state.relation else ""
            raise InputError(
                f"No sentence of {', '.join(map(describe, self._sources))} names both the subject and the "
                f"object of a training fact{annotated}. Of {counted(counts['passages'], 'passage')}, "
                f"{counts['sentences_with_test_facts']:,} sentences were left out for stating a test fact "
                f"and {counts['sentences_too_long']:,} for their length. Give another corpus or more facts."
            )
        if unparsed := counts["sentences_without_parser"]:
            warn(
                f"Mined {counted(unparsed, 'sentence')} by middle words only. For dependency paths, "
                f"install spaCy's parser: {parsing.INSTALL_PARSER}"
            )
        if too_long := counts["sentences_too_long"]:
            limit = f"{MOST_CHARACTERS_PER_SENTENCE:,} characters"
            warn(f"Did not mine {counted(too_long, 'sentence')} of over {limit}.")
        if not found:
            warn(
                f"No usable template came of the {counted(counts['sentences_matched'], 'matched sentence')}."
            )


def _cut(cutter: Cutter, shards: Iterator[list[Piece]], state: SearchState) -> Iterator[bytes]:
    """Give each shard's cuts, in any order. Only those that the cache lacks are parsed."""
    cache, known = state.scorer and state.scorer.meter.cache, list[bytes]()

    def missing() -> Iterator[list[Piece]]:
        for shard in shards:
            if cache and (found := cache.get([cutter.key(shard)])):
                known.extend(found.values())
            else:
                yield shard

    for key, cuts in (state.workers.map if state.workers else map)(cutter.stored, missing()):
        if cache:
            cache.put({key: cuts})
        yield cuts
    yield from known


def _names_a_source(item: object) -> bool:
    """In a list, a string with no blank in it or that exists is a path, and any other is a text."""
    if isinstance(item, str):
        return " " not in item or os.path.exists(item)  # noqa: PTH110  Path.exists raises on long texts.
    return is_path(item) or not isinstance(item, Mapping)


def _commonest(tally: sqlite3.Connection) -> Iterator[Candidate]:
    """By distinct facts, of which a sentence counts for one at most.

    Among equals, a template that both methods found comes first, as it is seldom a mere fragment.
    """
    rows = tally.execute(
        """SELECT template, min(method), max(method),
            min(count(DISTINCT subject), count(DISTINCT object), count(DISTINCT sentence))
        FROM seen GROUP BY template
        ORDER BY min(count(DISTINCT subject || '|' || object), count(DISTINCT sentence)) DESC,
            count(DISTINCT method) DESC, length(template), template"""
    )
    for template, one_method, other_method, unrelated_facts in rows:
        if unrelated_facts > 1 or not has_particulars(template):
            yield Candidate(
                template, "+".join(method for method in METHODS if method in (one_method, other_method))
            )
