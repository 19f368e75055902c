"""The score table: template by row by answer, filled only where it is read and never held whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from promptsearch.metrics.ranks import best_rank
from promptsearch.records import Bools, Floats, Ints
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.facts import GradedRows
from promptsearch.template import Template


@dataclass(frozen=True)
class Outcomes:
    """One line per template, one column per row."""

    ranks: Ints
    log_probabilities: Floats
    """Of the right answers, among all answers."""

    @property
    def correct(self) -> Bools:
        correct: Bools = self.ranks == 1
        return correct


class ScoreTable:
    """Callers name the first so many rows. Training rows are shuffled, so those are a fair sample."""

    def __init__(self, scorer: Scorer, graded: GradedRows) -> None:
        self.right = graded.right
        self.truncated: set[int] = set()
        self.with_unknown_tokens: set[int] = set()
        self._scorer = scorer
        self._examples = graded.examples
        self._outcomes: dict[Template, list[tuple[int, float]]] = defaultdict(list)
        self._prices: dict[Template, int] = {}

    def __len__(self) -> int:
        return len(self._examples)

    def price(self, template: Template) -> int:
        """The most texts that one row takes under this template: one for each length of answer."""
        if template not in self._prices:
            self._prices[template] = self._scorer.price(template, self._examples)
        return self._prices[template]

    def stage(self, name: str, texts: int) -> AbstractContextManager[None]:
        """Report progress while about this many texts are asked about."""
        return self._scorer.stage(name, texts)

    def scores(self, templates: Sequence[Template], rows: int) -> Iterator[Floats]:
        """Row by row, the log scores with a line per template and a column per answer."""
        return self._scan(templates, 0, rows)

    def outcomes(self, templates: Sequence[Template], rows: int) -> Outcomes:
        behind: dict[int, list[Template]] = defaultdict(list)
        for template in dict.fromkeys(templates):
            behind[len(self._outcomes[template])].append(template)
        for start, waiting in behind.items():
            for _ in self._scan(waiting, start, rows):
                pass
        cells = np.array([self._outcomes[template][:rows] for template in templates]).reshape(-1, rows, 2)
        return Outcomes(cells[..., 0].astype(int), cells[..., 1])

    def _scan(self, templates: Sequence[Template], start: int, stop: int) -> Iterator[Floats]:
        for row, scored in enumerate(self._scorer.rows(templates, self._examples[start:stop]), start):
            if scored.truncated:
                self.truncated.add(row)
            if scored.has_unknown_tokens:
                self.with_unknown_tokens.add(row)
            right = list(self.right[row])
            for template, scores in zip(templates, scored.scores, strict=True):
                if len(self._outcomes[template]) == row:
                    log_probability = float(np.logaddexp.reduce(log_softmax(scores)[right]))
                    self._outcomes[template].append((best_rank(scores, right), log_probability))
            yield scored.scores
