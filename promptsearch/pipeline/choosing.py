"""Ranking, ensembling and calibrating under one budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from promptsearch.ensemblers.base import Ensembler
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.pipeline.calibrating import calibration_rows, fit_biases
from promptsearch.rankers.base import Ranker, needs_labels
from promptsearch.records import Floats, Ranked
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

FEWEST_TRAINING_ROWS = 20
_DEFAULT_CELLS = 2000
_DEFAULT_CELLS_PER_TEMPLATE = 50


@dataclass(frozen=True)
class Choice:
    ranking: list[Ranked]
    """Empty where there was no choice to make."""
    ensemble: Ensemble
    biases: dict[Template, Floats]
    budget: int | None
    """The one in force, if none was given."""
    asked: int


@dataclass(frozen=True)
class Chooser:
    scorer: Scorer
    table: ScoreTable
    ranker: Ranker
    exhaustive: bool

    def best(self, templates: Sequence[Template]) -> Template | None:
        """A generator's race, for up to half of what is left."""
        if len(templates) < 2 or self._too_few_rows:
            return templates[0] if templates else None
        ranking = self.ranker.rank(self.table, templates, budget=self._budget(templates, 0.5), finalists=1)
        return ranking[0].template if ranking else None

    def choose(self, seed: Template, templates: Sequence[Template], ensembler: Ensembler) -> Choice:
        # Calibration has first call on up to a third of the budget, for the members and the seed.
        per_row = sum(sorted(map(self.table.price, [seed, *templates]))[-ensembler.top_k - 1 :])
        wanted = calibration_rows(self.table)
        rows = int(min(wanted, self.scorer.left / 3 / per_row))
        if rows < (wanted if self.table.calibrate == "null" else min(wanted, FEWEST_TRAINING_ROWS)):
            raise InputError(
                "The budget leaves too little for calibration. Raise --budget, or pass --calibrate none."
            )
        spent = self.scorer.asked + rows * per_row
        budget = self._budget(templates, 1, rows * per_row)
        ranking = self._rank(templates, budget, ensembler.top_k)
        finalists = ranking[: ensembler.top_k]
        kept = templates[0] if len(templates) == 1 else seed
        ensemble = ensembler.fit(self.table, finalists) if ranking else Ensemble({kept: 1.0})
        biases = fit_biases(self.table, [*ensemble.templates, seed], rows)
        return Choice(
            ranking, ensemble, biases, None if budget is None else spent + budget, self.scorer.asked
        )

    @property
    def _too_few_rows(self) -> bool:
        return len(self.table) < (FEWEST_TRAINING_ROWS if needs_labels(self.ranker) else 1)

    def _budget(self, templates: Sequence[Template], share: float, reserved: int = 0) -> int | None:
        if self.exhaustive:
            return None
        if self.scorer.left < math.inf:
            budget = int(share * self.scorer.left) - reserved
        else:
            cells = max(_DEFAULT_CELLS, _DEFAULT_CELLS_PER_TEMPLATE * len(templates))
            budget = cells * sum(map(self.table.price, templates)) // max(1, len(templates))
        if self.table.calibrate == "null" and self.scorer.left < math.inf:
            budget -= calibration_rows(self.table) * sum(map(self.table.price, templates))
        return max(budget, 0)

    def _rank(self, templates: Sequence[Template], budget: int | None, top_k: int) -> list[Ranked]:
        if len(templates) < 2:
            warn(f"{some(templates) or 'The seed'} is kept, since there is no other candidate.")
            return []
        if self._too_few_rows:
            warn(
                f"The seed is kept: {counted(len(self.table), 'usable training row')} cannot tell templates "
                f"apart. A search needs {FEWEST_TRAINING_ROWS}, and gains from a hundred or more."
            )
            return []
        ranking = self.ranker.rank(self.table, templates, budget=budget, finalists=top_k)
        if not ranking:
            warn(f"The seed is kept: a budget of {budget} cannot tell two templates apart. Raise --budget.")
        elif len(ranking) < len(templates):
            warn(f"The budget reached only {len(ranking)} of the {len(templates)} templates. Raise --budget.")
        elif len(ranking) < top_k:
            warn(f"The ensemble draws on all {len(ranking)} templates, which is fewer than --top-k {top_k}.")
        return ranking
