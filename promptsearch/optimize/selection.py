"""Generating, ranking, ensembling and validating under one budget."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from promptsearch.backends.remote import copies_of
from promptsearch.declarations import declared
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.generators.base import SearchState
from promptsearch.optimize.pool import Pool
from promptsearch.optimize.rounds import challenge, ensembled, finalists_of, is_affordable, ranked
from promptsearch.optimize.setup import Setup
from promptsearch.optimize.soft_prompts import softened
from promptsearch.optimize.validation import (
    FEWEST_TRAINING_ROWS,
    Choice,
    Validator,
    divide,
    validation_passes,
)
from promptsearch.optimize.wording import Wording
from promptsearch.rankers.overtime import settled
from promptsearch.rankers.successive_halving import FEWEST_FINALISTS, FEWEST_ROWS_PER_ROUND
from promptsearch.records import Example, Ranked
from promptsearch.scoring.calibration import CONTENT_FREE
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template


class Budget(NamedTuple):
    races: float
    """The texts that ranking may ask about."""
    total: int | None
    calibration_rows: int


class Selection:
    """The steps of a search between its setup and its predictor, and the score table that they share."""

    def __init__(self, setup: Setup, scorer: Scorer) -> None:
        self.setup, self.scorer, self.method, self.recipe = setup, scorer, setup.method, setup.recipe
        self.rows = divide(setup.train, self.recipe.validation or 0, self.method.spare_rows)
        if self.recipe.calibrate == "debias":
            # The aim is what the model knows of a subject, so no answer may win by being common.
            self.rows = replace(
                self.rows, ranking=self.rows.ranking.by_turns(), validation=self.rows.validation.by_turns()
            )
        self.table = open_table(scorer, setup.space, self.rows.ranking, self.recipe.calibrate or "none")
        if not is_affordable(self.method, self.table, [setup.baseline]):
            price = self.table.cost([setup.baseline])
            raise InputError(f"The baseline alone takes {price:,} queries a row. Raise --prediction-budget.")

    def generate(self) -> Pool:
        setup, copies = self.setup, copies_of(self.scorer.backend)
        state = SearchState(
            setup.baseline,
            self._without_validation_rows(setup.splits.train),
            setup.splits.test_facts,
            self.recipe.relation,
            self.recipe.seed,
            self.scorer.meter.progress,
            labels=setup.space if isinstance(setup.space, LabelSpace) else None,
            scorer=self.scorer,
            best=self._best,
            table=self.table,
            spare=self.rows.spare.examples,
            workers=copies.workers if copies else None,
        )
        return Pool(
            state,
            setup.given,
            self.method.generators,
            unasked=self.method.unasked,
            wording=Wording(state, self.scorer) if self._checks_wording else None,
            training_rows=setup.splits.train,
            without_baseline=self.recipe.without_seed,
            is_affordable=lambda template: is_affordable(self.method, self.table, [template]),
        )

    def divide_budget(self, pool: Pool) -> Budget:
        top_k = self.method.ensembler.top_k
        prices = sorted(map(self.table.price, [self.setup.baseline, *pool.entrants]))
        # Later rounds can fill an ensemble that the first leaves short.
        per_row = sum((prices + prices[-1:] * top_k * (self.method.rounds > 1))[-top_k - 1 :])
        rows = self._calibration_rows(per_row)
        return Budget(*self._races_and_total(pool.entrants, per_row, rows), rows)

    def rank(self, pool: Pool, budget: Budget) -> list[Ranked]:
        """Rank the pool, and let it grow in any later rounds. Those share half of the races' texts."""
        templates, texts = pool.entrants, budget.races
        grow = partial(pool.grow, self.method.refiners)
        rounds, end = self.method.rounds, self.scorer.meter.asked + texts
        finalists = max(self.method.ensembler.top_k, FEWEST_FINALISTS)
        if rounds > 1 and len(templates) == 1 and not self._too_few_rows:
            with self.scorer.meter.limited(texts / 4):
                templates = [*templates, *grow(templates, 1)]
        first = (end - self.scorer.meter.asked) / min(rounds, 2)
        ranking = self._rank(templates, self._for_a_race(first, templates))
        for number in range(2, rounds + 1 if ranking else 0):
            with self.scorer.meter.limited((end - self.scorer.meter.asked) / (rounds + 1 - number)):
                with self.scorer.meter.limited(self.scorer.meter.left / 2):
                    fresh = grow([entry.template for entry in ranking[:finalists]], number)
                left = self.scorer.meter.left
                with self.scorer.meter.limited(left - self._for_blanks(left, fresh)):
                    ranking = challenge(
                        self.scorer, self.table, self.method.ranker, ranking, fresh, finalists
                    )
        return ranking

    def decide(self, ranking: list[Ranked], budget: Budget) -> tuple[list[Ranked], Budget]:
        """Give a race for one winner the preset's overtime. A budget that the user set has none."""
        meter, method = self.scorer.meter, self.method
        texts = budget.races * method.effort.overtime
        is_open = ranking and method.ensembler.top_k == 1 and declared(method.ranker).by_score
        if not (is_open and texts and budget.total and meter.left == math.inf):
            return ranking, budget
        before, ranking = meter.asked, settled(self.table, ranking, texts)
        return ranking, budget._replace(total=budget.total + meter.asked - before)

    def ensemble(self, pool: Pool, ranking: list[Ranked], budget: Budget) -> Choice:
        """Weigh the finalists, and calibrate them and the baseline."""
        baseline = self.setup.baseline
        if ranking:
            ensemble = self._affordable_ensemble(finalists_of(ranking, self.method.ensembler.top_k))
        else:
            ensemble = Ensemble({pool.entrants[0] if len(pool.entrants) == 1 else baseline: 1.0})
        needs_baseline = self.setup.is_first or bool(self.recipe.validation)
        biases = self.table.fit_biases(
            [*ensemble.templates, *[baseline] * needs_baseline], budget.calibration_rows
        )
        return Choice(ranking, ensemble, biases, budget.total, calibration_rows=budget.calibration_rows)

    def validate(self, choice: Choice) -> Choice:
        """Keep of the ensemble, a soft prompt and a prior what holds on rows that chose neither."""
        meter, validator = self.scorer.meter, Validator(self.scorer, self.table, self.rows, self.method)
        if self.recipe.validation:
            with meter.limited(math.inf if choice.budget is None else choice.budget - meter.asked):
                choice = validator.contested(choice, self.setup.baseline)
            if self.recipe.soft_prompt:
                before, choice = meter.asked, softened(validator, choice, self.setup.baseline)
                choice = replace(choice, budget=choice.budget and choice.budget + meter.asked - before)
            with meter.limited(math.inf if choice.budget is None else choice.budget - meter.asked):
                choice = validator.with_prior(choice) if self.recipe.prior else choice
        if declared(self.method.ranker).fits_temperature:
            choice = replace(choice, scored_on=validator.scored_rows(choice))
        return replace(choice, asked=meter.asked)

    def _affordable_ensemble(self, finalists: list[Ranked]) -> Ensemble:
        """Drop the lightest member and weigh the rest again, until a prediction is cheap enough."""
        ensemble = ensembled(self.method, self.table, finalists)
        if is_affordable(self.method, self.table, ensemble.templates):
            return ensemble
        kept = sorted(ensemble.weights, key=lambda member: -ensemble.weights[member])[:-1]
        return self._affordable_ensemble([entry for entry in finalists if entry.template in kept])

    def _without_validation_rows(self, train: Sequence[Example]) -> list[Example]:
        """A template that was made from a row would flatter itself on that row."""
        held = {(row.row, row.question) for row in self.rows.validation.examples}
        return [row for row in train if (row.row, row.question) not in held]

    def _best(self, templates: Sequence[Template]) -> Template | None:
        """A generator's race, for up to half of what is left."""
        if len(templates) < 2 or self._too_few_rows:
            return templates[0] if templates else None
        budget = self._for_a_race(self._allowance(templates, 0.5), templates)
        ranking = ranked(self.method.ranker, self.table, templates, budget, 1)
        return ranking[0].template if ranking else None

    @property
    def _checks_wording(self) -> bool:
        """Mining and translation alone are left as they were published."""
        generators = [*self.method.generators, *self.method.refiners]
        is_ours = self.method.unasked or any(declared(generator).needs_word_model for generator in generators)
        return bool(is_ours) and self.setup.space.task.is_worded_freely(self.setup.baseline)

    @property
    def _too_few_rows(self) -> bool:
        return len(self.table) < (
            1 if self.method.label_free or self.setup.space.task.brings_templates else FEWEST_TRAINING_ROWS
        )

    def _calibration_rows(self, per_row: int) -> int:
        """Calibration has first call on a third of the budget, or on two thirds for its fewest rows."""
        wanted = min(self.table.calibration_rows, self.method.effort.calibration_rows)
        fewest = wanted if self.table.calibrate == "null" else min(wanted, FEWEST_TRAINING_ROWS)
        third = self.scorer.meter.left / 3 / per_row
        if fewest > 2 * third:
            raise InputError(
                "The budget leaves too little for calibration. Raise --budget, or pass --calibrate=none."
            )
        return max(fewest, int(min(wanted, third)))

    def _races_and_total(
        self, templates: Sequence[Template], per_row: int, rows_to_calibrate: int
    ) -> tuple[float, int | None]:
        """The texts for the races, and the whole budget. `per_row` is for the members and the baseline."""
        races, share = self._allowance(templates, 1), self.recipe.validation or 0
        if races == math.inf:
            return races, None
        wanted = len(self.rows.validation.examples) * per_row * validation_passes(self.method)
        calibrating = rows_to_calibrate * per_row
        # A given budget covers all, and a preset's cells only the races.
        if self.scorer.meter.left < math.inf:
            validating = min(wanted, int(share * (races - calibrating)))
            races -= calibrating + validating
        else:
            validating = min(wanted, int(races * share / (1 - share)))
        return races, self.scorer.meter.asked + int(races + validating + calibrating)

    def _allowance(self, templates: Sequence[Template], share: float) -> float:
        """Give a share of the budget, of which a soft prompt gets half; or else the preset's cells."""
        if self.recipe.exhaustive:
            return math.inf
        if self.scorer.meter.left < math.inf:
            return int(share * self.scorer.meter.left / (2 if self.recipe.soft_prompt else 1))
        cells = max(self.method.effort.cells, self.method.effort.cells_per_template * len(templates))
        cells *= declared(self.method.ranker).passes
        return cells * sum(map(self.table.price, templates)) // max(1, len(templates))

    def _for_a_race(self, texts: float, templates: Sequence[Template]) -> int | None:
        return None if texts == math.inf else max(int(texts) - self._for_blanks(texts, templates), 0)

    def _for_blanks(self, texts: float, templates: Sequence[Template]) -> int:
        """Give what a race asks besides its rows, where calibration blanks the input.

        Only the templates that enter are blanked, and each of those reads a first round's rows.
        """
        blanks = {"null": len(CONTENT_FREE), "debias": 1}.get(self.recipe.calibrate or "", 0)
        if not blanks or self.scorer.meter.left == math.inf:
            return 0
        share = blanks / (blanks + min(len(self.table), FEWEST_ROWS_PER_ROUND))
        return min(blanks * sum(map(self.table.price, templates)), math.ceil(share * texts))

    def _rank(self, templates: Sequence[Template], budget: int | None) -> list[Ranked]:
        top_k = self.method.ensembler.top_k
        if len(templates) < 2:
            if not self.recipe.soft_prompt:
                warn(f"{some(templates) or 'The baseline'} is kept, since there is no other candidate.")
            return []
        if self._too_few_rows:
            warn(
                f"The baseline is kept: {counted(len(self.table), 'usable training row')} cannot tell "
                f"templates apart. A search needs {FEWEST_TRAINING_ROWS}, and gains from a hundred or more."
            )
            return []
        ranking = ranked(self.method.ranker, self.table, templates, budget, top_k)
        if not ranking:
            warn(f"The baseline is kept: a race of {budget} texts is too small. Raise --budget.")
        elif len(ranking) < len(templates):
            warn(f"The budget reached only {len(ranking)} of the {len(templates)} templates. Raise --budget.")
        elif len(ranking) < top_k and self.method.rounds == 1:
            warn(f"The ensemble draws on all {len(ranking)} templates, which is fewer than --top-k {top_k}.")
        return ranking
