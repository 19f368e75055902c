"""Ranking by accuracy under perturbations."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from promptsearch.choices import Target
from promptsearch.declarations import Declarations, Settings
from promptsearch.errors import InputError
from promptsearch.metrics.ratios import Ratio
from promptsearch.perturbations.base import Perturbation
from promptsearch.perturbations.perturber import Perturber, protected_words
from promptsearch.perturbations.registry import TRIGGER, Rewrite, resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.perturbations.sources import Sources
from promptsearch.rankers.accuracy import team_weights
from promptsearch.rankers.base import PROMPTS_ALONE
from promptsearch.rankers.successive_halving import race
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, regraded
from promptsearch.template import Template


@dataclass(frozen=True)
class Robust(Settings):
    """Use it when inputs or prompts will not arrive clean. It needs labelled rows.

    A template's score is its `worst` or `mean` accuracy over the clean rows and each perturbation of them,
    and each of those takes a query a row. A row that a perturbation cannot change counts as it is. A
    `writer` model rewrites sentences in place of the rules. `teamwork` is as for `Accuracy`.
    """

    perturb: str | Sequence[str | Rewrite] = ("keyboard", "word-swap", "word-delete")
    _: KW_ONLY
    severity: int = 3
    target: Target = "input"
    by: Literal["worst", "mean"] = "worst"
    seed: int | None = None
    writer: str | None = None
    teamwork: bool | None = None
    # A head would be fitted to the clean texts alone.
    defaults: ClassVar[dict[str, Any]] = PROMPTS_ALONE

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

    @property
    def levers(self) -> list[dict[str, Any]]:
        """Demonstrations, of which half show the model the slips that it will meet."""
        names = [each.name for each in self._perturbations if each.level in ("character", "word")]
        shown = {"perturb": names, "severity": self.severity} if names and self.target == "input" else {}
        return [{"name": "demonstrations", "k": "auto", "sets": 4, "orders": 1, **shown}]

    def for_search(self, seed: int, ensembler: Declarations) -> Self:
        teamwork = ensembler.fits_weights if self.teamwork is None else self.teamwork
        return replace(self, seed=seed if self.seed is None else self.seed, teamwork=teamwork)

    def rank(
        self, table: ScoreTable, templates: Sequence[Template], *, budget: int | None, finalists: int
    ) -> list[Ranked]:
        def judge(entrants: Sequence[Template], rows: int) -> list[tuple[float, ...]]:
            outcomes = self.stressed(table, entrants, rows).outcomes(entrants, rows * self.passes)
            versions = zip(
                *(np.hsplit(part, self.passes) for part in (outcomes.gained, outcomes.possible)), strict=True
            )
            accuracies = np.array(
                [[Ratio(*own).value for own in zip(*version, strict=True)] for version in versions]
            )
            # Rounding keeps the noise of batching from deciding between equal templates.
            tie_breaks = outcomes.log_probabilities.mean(axis=1).round(4)
            keys = self.summary(accuracies), accuracies.mean(axis=0).round(9), tie_breaks
            return list(map(tuple, np.transpose(keys).tolist()))

        def team(entrants: Sequence[Template], rows: int) -> Floats:
            return team_weights(self.stressed(table, entrants, rows), entrants, rows * self.passes)

        ranking = race(
            table, templates, judge, budget, finalists, team if self.teamwork else None, passes=self.passes
        )
        self._rewriter.warn_of_rejections()
        return ranking

    def stressed(self, table: ScoreTable, templates: Sequence[Template], rows: int) -> ScoreTable:
        """Give a table of the first rows, and then of each perturbation of them."""
        table.outcomes(templates, rows)  # So that it counts what the clean rows lose.
        # A predictor keeps the calibration that it got on clean rows.
        fitted = table.biases(templates, rows)
        biases = None if fitted is None else dict(zip(templates, fitted, strict=True))
        versions = self.versions(clean := table.first(rows), templates, table.space, table.meter)
        return table.of(sum(versions, clean), biases)

    def versions(
        self, rows: GradedRows, templates: Sequence[Template], space: Space, meter: Meter
    ) -> list[GradedRows]:
        """The rows under each perturbation."""
        words = protected_words((), space, self.target)
        self._rewriter.meter = meter.aside()
        sources = Sources(space.task, rows.examples, rows=rows.examples, rewriter=self._rewriter)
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

    @cached_property
    def _rewriter(self) -> Rewriter:
        return Rewriter(writer=self.writer)
