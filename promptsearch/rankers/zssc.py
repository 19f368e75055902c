"""Keyword sensitivity as published (ZS-SC: Chakraborty, Kulkarni and Li 2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from promptsearch.rankers.probes import Probe, collect_probes, labels_of
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Example, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template
from promptsearch.text.wordnet import synonyms

_VARIANTS_OF_EACH_KIND = 6
# A race reads a prefix of the rows, so each input's variants come in three helpings.
_OF_EACH_KIND_PER_PASS = 2


class _Row(NamedTuple):
    example: Example
    original: int
    """The row of the unchanged input."""
    holds: bool


@dataclass(frozen=True)
class Zssc:
    """Use it to reproduce the paper. It needs no labels, and needs WordNet.

    A label word in an input is replaced by a synonym, and the prediction should hold; or by another
    label's word or its synonym, and it should change. The score is the share of variants that behave.
    """

    label_free: ClassVar[bool] = True
    defaults: ClassVar[dict[str, Any]] = {
        "generators": ("synonyms", "positioning", "subordination"),
        "ensemble": {"name": "weighted"},
        "calibrate": "none",
        "words": 1,
        "refit": False,
    }

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        given = [label.given for label in labels_of(table).labels]
        alike = [
            list(dict.fromkeys([*words, *(synonym for word in words for synonym in synonyms(word))]))
            for words in given
        ]
        rows = _rows(collect_probes(table), alike)
        probes = table.on([row.example for row in rows])

        def judge(entrants: Sequence[Template], count: int) -> list[tuple[float, ...]]:
            probabilities = softmax(np.stack(list(probes.scores(entrants, count))), axis=-1)
            variants = [index for index, row in enumerate(rows[:count]) if row.original != index]
            changed, originals = probabilities[variants], probabilities[[rows[i].original for i in variants]]
            holds = np.array([rows[index].holds for index in variants])[:, None]
            behaves = (changed.argmax(-1) == originals.argmax(-1)) == holds
            # On few rows many templates tie, and how surely they behave decides.
            agreement = (changed * originals).sum(-1)
            sureness = np.where(holds, agreement, 1 - agreement).mean(axis=0).round(4)
            return list(zip(behaves.mean(axis=0).tolist(), sureness.tolist(), strict=True))

        return race(probes, templates, judge, budget, finalists)


def _rows(probes: list[Probe], alike: list[list[str]]) -> list[_Row]:
    rows: list[_Row] = []
    originals: dict[int, int] = {}
    for start in range(0, _VARIANTS_OF_EACH_KIND, _OF_EACH_KIND_PER_PASS):
        for number, probe in enumerate(probes):
            if number not in originals:
                originals[number] = len(rows)
                rows.append(_Row(probe.with_word(probe.word), len(rows), True))
            for place in range(start, start + _OF_EACH_KIND_PER_PASS):
                # Each input begins at another word, so that a prefix is a fair sample of all variants.
                turn = (place + number * _OF_EACH_KIND_PER_PASS) % _VARIANTS_OF_EACH_KIND
                rows += [
                    _Row(probe.with_word(word), originals[number], holds)
                    for word, holds in _words(probe, alike, turn)
                ]
    return rows


def _words(probe: Probe, alike: list[list[str]], turn: int) -> Iterator[tuple[str, bool]]:
    """A word under which the prediction should hold, and one under which it should change."""
    same = [word for word in alike[probe.label] if word.lower() != probe.word.lower()]
    if same:
        yield same[turn % len(same)], True
    others = [words for label, words in enumerate(alike) if label != probe.label]
    other = others[turn % len(others)]
    yield other[turn // len(others) % len(other)], False
