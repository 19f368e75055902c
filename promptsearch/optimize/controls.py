"""A search's test, with the controls that only a search has: a random candidate and an untrained model."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from promptsearch.backends.base import OpenBackend
from promptsearch.choices import Controls
from promptsearch.declarations import declared
from promptsearch.errors import muting_warnings, warn
from promptsearch.evaluation.assessment import Assessment, assess
from promptsearch.evaluation.controls import rival
from promptsearch.evaluation.metrics import metrics_of
from promptsearch.evaluation.shift import warn_if_unlike
from promptsearch.optimize.stages.base import Stage, run_stages
from promptsearch.optimize.stages.choose_baseline import ChooseBaseline
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.find_template import FindTemplate
from promptsearch.optimize.starting import start_search
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Prompt
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.flaws import FLAWS
from promptsearch.scoring.replies import open_table
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template


def assess_search(
    search: Search, stages: Sequence[Stage], controls: Controls, prompts: Mapping[Template, Prompt]
) -> Assessment:
    """Test the result, and give each of the `prompts` that was tested alone its score."""
    problem, scorer, space = search.problem, search.scorer, search.table.space
    if (test := problem.test) is None:
        return Assessment()
    others = search.candidates if problem.recipe.oracle else []
    has_all = controls == "all"
    # Later rounds' templates descend from winners, so they are no fair draw.
    rivals = [
        template
        for template in search.candidates
        if template != search.baseline and search.pool.rounds.get(template, 1) == 1
    ]
    drawn = random.Random(problem.recipe.seed).choice(rivals) if has_all and rivals else None
    biases = search.table.fit_biases([*others, *filter(None, [drawn])], search.table.calibration_rows)
    predictor = replace(search.predictor, biases={**biases, **search.biases})
    untrained = _on_an_untrained_model(search, stages, test) if has_all else None
    best = [search.best_prompt] if search.best_prompt else []
    assessment = assess(
        predictor,
        scorer,
        test,
        problem.train,
        [*others, *best],
        controls=controls != "none",
        drawn=drawn,
        ladder=_ladder(search),
        by=problem.recipe.by,
    )
    figures, outcomes = assessment.figures, assessment.outcomes
    assert outcomes and outcomes.baseline  # noqa: PT018
    if untrained:
        figures["controls"] = (figures["controls"] or {}) | {
            "untrained_model": rival(untrained, test, outcomes.result)
        }
    for member, prompt in prompts.items():
        prompt.test_accuracy = assessment.score_of(member)
        if prompt.role == "best" and search.ensemble.templates != [member] and member in outcomes.alone:
            figures["baselines"].best_prompt = metrics_of(outcomes.alone[member], test, space)
    warn_if_unlike(problem.train, test, space)
    if flaw := declared(search.ranker).flaw:
        # Scored again, since only the result's answers come with a confidence.
        [baseline] = open_table(scorer, space.as_given(), test).answers_of(
            [System.of(search.compared_with or search.baseline)]
        )
        setattr(figures["metrics"], flaw, FLAWS[flaw](test.examples, outcomes.result))
        setattr(figures["baselines"].seed, flaw, FLAWS[flaw](test.examples, baseline))
    return assessment


def _ladder(search: Search) -> dict[str, System]:
    if search.best_prompt is None:
        return {}
    ladder = {"best prompt": System.of(search.best_prompt), **search.ladder}
    if search.predictor.rescores:  # Or the best prompt would get the credit for that.
        return {"calibration": System.of(search.compared_with or search.baseline), **ladder}
    return ladder


def _on_an_untrained_model(search: Search, stages: Sequence[Stage], test: GradedRows) -> Answers | None:
    """Run the same plan there, from the same baseline and label words. A trained model proposes words."""
    scorer, recipe = search.scorer, search.problem.recipe
    if "forget its weights" not in scorer.backend.abilities:
        warn(f"An untrained model needs the architecture, which {scorer.backend.name} does not share.")
        return None
    if search.others:
        warn("The control on an untrained model is left out, since the search has several models.")
        return None
    backend = cast("OpenBackend", scorer.backend).randomised(recipe.seed)
    with muting_warnings(), scorer.for_another(backend, recipe.budget, "untrained") as other:
        control = start_search(search.problem, stages, other, search.table.space)
        control.baseline, control.ensemble = search.baseline, Ensemble({search.baseline: 1.0})
        later = [
            stage for stage in stages if not isinstance(stage, ChooseBaseline | FindLabelWords | FindTemplate)
        ]
        return run_stages(control, later).predictor.answer(other, test)
