"""Words that mislead a model on any input (Wallace, Feng, Kandpal, Gardner and Singh 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from promptsearch.errors import InputError
from promptsearch.perturbations.gradient_search import (
    PADDING,
    batches,
    best_swaps,
    gains_of_right_answers,
    usable_words,
)
from promptsearch.records import Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template

_STEPS_PER_WORD = 3
_TRIES = 8
_ROWS = 12


@dataclass(frozen=True)
class TriggerSearch:
    """Against one template, on the table's rows. Neither their answers nor `barred` words are used."""

    scorer: Scorer
    table: ScoreTable
    template: Template
    barred: Sequence[str]

    def best(self, length: int) -> str:
        """As the generator `gradient` does, but to lower the right answers."""
        known = set(vocabulary := self.scorer.helpers.gradient_model.vocabulary())
        words = list(dict.fromkeys([*(word for word in PADDING if word in known), *self._usable]))[:length]
        rows, steps = batches(self.table.first(), _ROWS), _STEPS_PER_WORD * (length + 1)
        for step in range(steps):
            self.scorer.meter.progress("Finding a trigger", step, steps)
            batch = _followed_by(next(rows), words)
            gains = gains_of_right_answers(self.scorer, self.table.space, self.template, batch, words)
            swaps = best_swaps(self._allowed - gains, words, vocabulary, _TRIES)
            rivals = [words, *([*words[:place], new, *words[place + 1 :]] for place, new in swaps)]
            words = rivals[int(self._likelihoods(next(rows), rivals).round(4).argmin())]
        self.scorer.meter.progress("Finding a trigger", steps, steps)
        return " ".join(words)

    def random(self, length: int, seed: int) -> str:
        """A control: as many of the same words, drawn by chance."""
        return " ".join(np.random.default_rng(abs(seed)).permutation(self._usable)[:length])

    @cached_property
    def _allowed(self) -> Floats:
        rows = self.table.examples
        answers = [*self.barred, *(answer for row in rows for answer in row.answers)]
        labels = self.table.space.words if isinstance(self.table.space, LabelSpace) else ()
        return usable_words(self.scorer.helpers.gradient_model.vocabulary(), [*answers, *labels], rows)

    @cached_property
    def _usable(self) -> list[str]:
        vocabulary = self.scorer.helpers.gradient_model.vocabulary()
        if not (usable := list(compress(vocabulary, self._allowed == 0))):
            raise InputError("The model has no lower-case word that a trigger may use. Give --trigger.")
        return usable

    def _likelihoods(self, batch: GradedRows, rivals: Sequence[Sequence[str]]) -> Floats:
        trial = self.table.of(sum((_followed_by(batch, rival) for rival in rivals), GradedRows([], [], [])))
        each_row = trial.outcomes([self.template], len(trial)).log_probabilities
        means: Floats = each_row.reshape(len(rivals), -1).mean(axis=1)
        return means


def _followed_by(rows: GradedRows, words: Sequence[str]) -> GradedRows:
    return replace(rows, examples=[row.perturbed(" ".join([row.input, *words])) for row in rows.examples])
