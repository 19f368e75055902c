"""Ranking without labels, by keyword flips and by agreement with the templates that follow them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, permutations
from typing import ClassVar, NamedTuple

import numpy as np

from promptsearch.errors import warn
from promptsearch.rankers.information import agreement, centred
from promptsearch.rankers.probes import collect_probes, labels_of
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Example, Floats, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_MOST_FLIPS = 100
_INPUTS_PER_FLIP = 4
_WORDS_AROUND_KEYWORD = 6
# With fewer inputs than this, agreement is measured on the probes too.
_FEWEST_INPUTS = 20


class Flip(NamedTuple):
    """Row `row` holds a word of the label `one`, and the next row one of `other` in its place."""

    row: int
    one: int
    other: int


@dataclass(frozen=True)
class Trial:
    """Pairs of probes between plain inputs, so that a race sees both in any prefix."""

    rows: list[Example]
    flips: list[Flip]
    inputs: list[int]

    def flip_strengths(self, scores: Floats) -> Floats:
        """From -1 to 1: how surely each template moves towards the label whose word is put in."""
        moves = [
            (scores[row] - scores[row + 1])[:, one] - (scores[row] - scores[row + 1])[:, other]
            for row, one, other in self.flips
            if row + 1 < len(scores)
        ]
        strengths: Floats = np.tanh(np.array(moves) / 4).mean(axis=0)
        return strengths

    def agreements(self, scores: Floats) -> Floats:
        """Of each template with the flip-weighted mean of all."""
        has_inputs = len(self.inputs) >= _FEWEST_INPUTS
        plain = scores[[row for row in self.inputs if row < len(scores)]] if has_inputs else scores
        return agreement(centred(plain), self.flip_strengths(scores).clip(min=0))


@dataclass(frozen=True)
class Sensitivity:
    """The default without labels, where enough inputs hold a label word.

    Swapping one label's word in an input for another's shows which templates respond, and in the right
    direction. Together those stand in for the missing labels, on inputs as they are.
    """

    label_free: ClassVar[bool] = True

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        trial = plan_trial(table)
        rows = table.on(trial.rows)

        def judge(entrants: Sequence[Template], count: int) -> list[tuple[float, ...]]:
            scores = np.stack(list(rows.scores(entrants, count)))
            # Rounding keeps the noise of batching from deciding between equal templates.
            return list(zip(*(key.round(4).tolist() for key in self._keys(trial, scores)), strict=True))

        ranking = race(rows, templates, judge, budget, finalists)
        if ranking and ranking[0].score <= 0:
            warn("No template follows the label words, so the ranking says little. Try other words.")
        return ranking

    def _keys(self, trial: Trial, scores: Floats) -> list[Floats]:
        return [trial.agreements(scores), trial.flip_strengths(scores)]


def plan_trial(table: ScoreTable) -> Trial:
    labels = labels_of(table).labels
    # Each label's words take turns, and so do the pairs of labels, in an order that reaches all labels early.
    words = [cycle(label.words) for label in labels]
    pairs = cycle(
        sorted(permutations(range(len(labels)), 2), key=lambda pair: (pair[1] - pair[0]) % len(labels))
    )
    probes = collect_probes(table)
    trial = Trial([], [], [])
    for number in range(min(_MOST_FLIPS, max(len(probes), len(table) // _INPUTS_PER_FLIP))):
        probe, pair = probes[number % len(probes)].shortened(_WORDS_AROUND_KEYWORD), next(pairs)
        trial.flips.append(Flip(len(trial.rows), *pair))
        trial.rows.extend(probe.with_word(next(words[label])) for label in pair)
        for example in table.examples[number * _INPUTS_PER_FLIP : (number + 1) * _INPUTS_PER_FLIP]:
            trial.inputs.append(len(trial.rows))
            trial.rows.append(example)
    return trial
