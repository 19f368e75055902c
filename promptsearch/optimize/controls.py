"""A search's test, with the controls that only a search has: a random candidate and an untrained model."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from promptsearch.backends.base import OpenBackend
from promptsearch.declarations import declared
from promptsearch.errors import muting_warnings, warn
from promptsearch.evaluation.assessment import Assessment, assess
from promptsearch.evaluation.controls import rival
from promptsearch.evaluation.metrics import metrics_of
from promptsearch.evaluation.shift import warn_if_unlike
from promptsearch.optimize.found import Found
from promptsearch.optimize.setup import Setup
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.flaws import FLAWS
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.usage import used

Search = Callable[[Setup, Scorer], Found]


def assess_search(setup: Setup, found: Found, scorer: Scorer, search: Search) -> Assessment:
    if (test := setup.test) is None:
        return Assessment()
    used("oracle")
    recipe = setup.recipe
    others = found.pool.entrants if recipe.oracle else []
    has_all = recipe.controls == "all" and setup.space.task.judged_by_rank
    # Later rounds' templates descend from winners, so they are no fair draw.
    rivals = [
        template
        for template in found.pool.entrants
        if template != setup.baseline and found.pool.rounds.get(template, 1) == 1
    ]
    drawn = random.Random(recipe.seed).choice(rivals) if has_all and rivals else None
    biases = found.table.fit_biases([*others, *filter(None, [drawn])], found.table.calibration_rows)
    predictor = replace(found.predictor, biases={**biases, **found.predictor.biases})
    untrained = _on_an_untrained_model(search, setup, scorer, test) if has_all else None
    assessment = assess(
        predictor, scorer, test, setup.train, others, controls=recipe.controls != "none", drawn=drawn
    )
    figures, outcomes = assessment.figures, assessment.outcomes
    assert outcomes and outcomes.baseline  # noqa: PT018
    if untrained:
        figures["controls"] = (figures["controls"] or {}) | {
            "untrained_model": rival(untrained, test, outcomes.result)
        }
    if len(predictor.ensemble.templates) > 1 and found.best in outcomes.alone:
        figures["baselines"].best_prompt = metrics_of(outcomes.alone[found.best], test, setup.space)
    warn_if_unlike(setup.train, test, setup.space)
    if flaw := declared(setup.method.ranker).flaw:
        # Scored again, since only the result's answers come with a confidence.
        [baseline] = open_table(scorer, setup.space.as_given(), test).answers_of([System.of(setup.baseline)])
        setattr(figures["metrics"], flaw, FLAWS[flaw](test.examples, outcomes.result))
        setattr(figures["baselines"].seed, flaw, FLAWS[flaw](test.examples, baseline))
    return assessment


def _on_an_untrained_model(search: Search, setup: Setup, scorer: Scorer, test: GradedRows) -> Answers | None:
    """Run the same search there. Words are still proposed by a trained model."""
    if "forget its weights" not in scorer.backend.abilities:
        warn(f"An untrained model needs the architecture, which {scorer.backend.name} does not share.")
        return None
    if setup.others:
        warn("The control on an untrained model is left out, since the search has several models.")
        return None
    backend = cast("OpenBackend", scorer.backend).randomised(setup.recipe.seed)
    with muting_warnings(), scorer.for_another(backend, setup.recipe.budget, "untrained") as other:
        return search(setup, other).predictor.answer(other, test)
