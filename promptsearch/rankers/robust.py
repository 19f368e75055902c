"""Ranking by accuracy under perturbations."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from promptsearch.choices import Target
from promptsearch.declarations import Declarations, Settings
from promptsearch.errors import InputError
from promptsearch.perturbations.base import Perturbation
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import TRIGGER, Rewrite, resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.perturbations.sources import Sources
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, regraded
from promptsearch.template import Template


@dataclass(frozen=True)
class Robust(Settings):
    """Use it when inputs or prompts will not arrive clean. It needs labelled rows.

    A template's score is its `worst` or `mean` accuracy over the clean rows and each perturbation of them,
    and each of those takes a query a row. A row that a perturbation cannot change counts as it is. A
    `writer` model rewrites sentences in place of the rules.
    """

    perturb: str | Sequence[str | Rewrite] = ("keyboard", "word-swap", "word-delete")
    _: KW_ONLY
    severity: int = 3
    target: Target = "input"
    by: Literal["worst", "mean"] = "worst"
    seed: int | None = None
    writer: str | None = None

    # Learned weights would fit the likelihood on clean rows alone, and undo what this ranker chose for.
    defaults: ClassVar[dict[str, Any]] = {"ensemble": {"name": "top-k"}}

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(perturbation.name == TRIGGER for perturbation in self._perturbations):
            raise InputError(
                "A trigger is found for one prompt, so it cannot rank several. Name other perturbations."
            )
        Perturber(self._perturbations[0], self.severity, target=self.target)

    @property
    def passes(self) -> int:
        """How many times it asks about each row."""
        return 1 + len(self._perturbations)

    def for_search(self, seed: int, ensembler: Declarations) -> Self:
        return replace(self, seed=seed) if self.seed is None else self

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        rewriter = Rewriter(table.meter.aside(), self.writer)

        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            # A predictor keeps the calibration that it got on clean rows.
            fitted = table.biases(entrants, rows)
            biases = None if fitted is None else dict(zip(entrants, fitted, strict=True))
            versions = self.versions(table.first(rows), entrants, table.space, rewriter)
            outcomes = [
                version.outcomes(entrants, rows)
                for version in [table, *(table.of(rows, biases) for rows in versions)]
            ]
            accuracies = np.array([outcome.scores for outcome in outcomes])
            # Rounding keeps the noise of batching from deciding between equal templates.
            tie_breaks = np.mean([outcome.log_probabilities for outcome in outcomes], axis=(0, 2)).round(4)
            keys = self.summary(accuracies), accuracies.mean(axis=0).round(9), tie_breaks
            return list(map(tuple, np.transpose(keys).tolist()))

        return race(table, templates, judge, budget, finalists, passes=self.passes)

    def versions(
        self, rows: GradedRows, templates: Sequence[Template], space: Space, rewriter: Rewriter
    ) -> list[GradedRows]:
        """The rows under each perturbation."""
        words = protected_words((), space, self.target)
        sources = Sources(space.task, rows.examples, rows=rows.examples, rewriter=rewriter)
        # A prompt whose slot moved before its input would cost far more than the race has planned for.
        perturbers = [
            Perturber(
                perturbation, self.severity, self.seed or 0, self.target, words, True, sources
            ).checked()
            for perturbation in self._perturbations
        ]
        return [
            regraded(
                rows,
                [perturber.row(row, templates) or row for row in perturber.prepared(rows.examples)],
                space,
            )
            for perturber in perturbers
        ]

    def summary(self, accuracies: Floats) -> Floats:
        """From a line for each version of the rows."""
        summed: Floats = accuracies.min(axis=0) if self.by == "worst" else accuracies.mean(axis=0).round(9)
        return summed

    @cached_property
    def _perturbations(self) -> list[Perturbation]:
        return resolve(self.perturb, self.target)
