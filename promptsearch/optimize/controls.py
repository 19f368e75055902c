"""A search's test, with the controls that only a search has: a random candidate and an untrained model."""

import random
from dataclasses import replace
from typing import cast

from promptsearch.backends.base import OpenBackend
from promptsearch.errors import muting_warnings, warn
from promptsearch.evaluation.assessment import Assessment, assess
from promptsearch.optimize.finder import Finder, Found
from promptsearch.prediction.calibration import calibration_rows, fit_biases
from promptsearch.prediction.predictor import Predictor
from promptsearch.rankers.penalised import Penalising
from promptsearch.records import Bools
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.flaws import FLAWS
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.usage import used


def assess_search(finder: Finder, found: Found, scorer: Scorer, test: GradedRows | None) -> Assessment:
    if test is None:
        return Assessment()
    used("oracle")
    recipe, entrants = finder.recipe, finder.entrants(found.pool)
    others = entrants if recipe.oracle else []
    # Later rounds' templates descend from winners, so they are no fair draw.
    rivals = [each for each in entrants if each != finder.seed and found.pool.rounds.get(each, 1) == 1]
    drawn = random.Random(recipe.seed).choice(rivals) if recipe.controls == "all" and rivals else None
    tested = [*others, *([drawn] if drawn else [])]
    biases = fit_biases(found.table, tested, calibration_rows(found.table)) | found.choice.biases
    assessment = assess(
        replace(found.predictor, biases=biases),
        scorer,
        test,
        finder.train.listed(),
        others,
        controls=recipe.controls != "none",
        drawn=drawn,
        untrained=_on_an_untrained_model(finder, scorer, test) if recipe.controls == "all" else None,
    )
    if isinstance(ranker := finder.method.ranker, Penalising):
        seed = Predictor(scorer.backend, Ensemble({finder.seed: 1.0}), finder.space.as_given())
        figures = assessment.figures
        for metrics, own in ((figures["metrics"], found.predictor), (figures["baselines"].seed, seed)):
            setattr(metrics, ranker.flaw, FLAWS[ranker.flaw](test.examples, own.answer(scorer, test)))
    return assessment


def _on_an_untrained_model(finder: Finder, scorer: Scorer, test: GradedRows) -> Bools | None:
    """The test rows that the same search gets right there. Words are still proposed by a trained model."""
    if "forget its weights" not in scorer.backend.abilities:
        warn(f"An untrained model needs the architecture, which {scorer.backend.name} does not share.")
        return None
    backend = cast("OpenBackend", scorer.backend).randomised(finder.recipe.seed)
    with muting_warnings(), scorer.for_another(backend, finder.recipe.budget, "untrained") as other:
        return assess(finder.find(other).predictor, other, test, None, controls=False).correct
