"""Scoring prompts that are already chosen."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from promptsearch.backends.loading import LOADED_HERE
from promptsearch.calls import entry_point
from promptsearch.choices import Combine, Controls
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Prompting, Recipe, Rows
from promptsearch.config.recorded import data_record, record_recipe
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, muting_warnings
from promptsearch.evaluation.assessment import Assessment, assess
from promptsearch.evaluation.gate import gate_of
from promptsearch.evaluation.metrics import lead_of
from promptsearch.evaluation.prices import price_of
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.stored_runs import as_the_baseline, stored_run
from promptsearch.evaluation.teacher import Lesson
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.idle_options import account_for_options
from promptsearch.problem.models import Model, loading_options
from promptsearch.problem.opening import open_problem
from promptsearch.runs.context import Run, open_run, take_run_options
from promptsearch.runs.record import Prompt as PromptRecord
from promptsearch.scoring.answers import Judged
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Prompt, Template


@entry_point
def evaluate(
    model: Model | Predictor | None,
    template: Prompt | None = None,
    *,
    test: Data,
    baseline: Prompt | os.PathLike[str] | Result | None = None,
    each: bool = False,
    **options: Any,
) -> Result:
    """Score a model with a template or with weighted `prompts`, or score a predictor, on `test`.

    With neither, the task's own templates are scored, together and each alone. The gain is over `baseline`,
    a prompt or a stored run, which for a predictor defaults to the prompt that its search began with. With
    `each`, every prompt gets a gain of its own, by default over `template` or else over the first of them,
    and the result is that of the best. The result's `gate` holds it to the baseline, and to any `min_score`.

    The `options` are those of `search` for rows, prompts and the model, with `combine` and `controls`. A
    predictor keeps its calibration, scoring and shots unless others are given. `train` serves batch
    calibration, shots, the controls and `answers="train"`.
    """
    return run_evaluation(model, {"template": template, "test": test, **options}, baseline, each=each)


def run_evaluation(
    model: Model | Predictor | None,
    options: dict[str, Any],
    baseline: Any = None,
    *,
    each: bool = False,
    needs_an_answer: bool = True,
) -> Result:
    """A part of a larger test may be left with no answer in any of its few rows."""
    run_options = take_run_options(options)
    asked = checked(EvaluationOptions, options)
    fitted = model if isinstance(model, Predictor) else None
    recipe = checked(Recipe, asked.given() | {"model": None if fitted else model, "min_score": None})
    earlier = stored_run(baseline)
    if isinstance(baseline, os.PathLike) and not earlier:
        raise InputError(f"{baseline} is not a finished run. For a prompt, give its text or its messages.")
    if recipe.controls == "all":
        raise InputError("A random candidate and an untrained model are controls of a search. Use cheap.")
    if each and baseline is None and recipe.prompts is not None:
        baseline, recipe = recipe.template, recipe.replace(template=None)
    with open_run(**run_options) as run:
        if fitted and earlier:
            fitted = replace(fitted, seed_template=None)
        usual = fitted.seed_template if fitted else None
        rival = usual if baseline is None or earlier else baseline
        lesson = Lesson(recipe, run, fitted)
        problem = open_problem(lesson.recipe, "test", run.progress, baseline=rival, fitted=fitted)
        account_for_options(problem)
        if fitted:
            warn_of_idle(loading_options(recipe.given()), LOADED_HERE)
        if each:
            warn_of_idle({"combine": recipe.combine})
        predictor = fitted.applied_to(problem) if fitted else Predictor.of(problem)
        if each and predictor.seed_template is None and not earlier:
            predictor = replace(predictor, seed_template=predictor.ensemble.templates[0])
        if each and predictor.ensemble.templates == [predictor.seed_template]:
            raise InputError(
                "--each compares prompts with a baseline, and there is only one. Give --prompts."
            )
        graded = problem.test
        assert graded
        scorer = run.scorer(predictor.backend, shown=predictor.shown)
        if recipe.calibrate is not None:
            predictor = predictor.calibrated_on(scorer, recipe.calibrate, problem.rows.train, recipe.seed)
        stored = None
        if earlier:
            earlier, stored = as_the_baseline(
                earlier, problem, predictor, partial(_test_within, run, run_options)
            )
        variants = predictor.ensemble.voting
        rivals = [template for template in variants if template != predictor.seed_template] if each else []
        if each:
            predictor = _best_alone(predictor, scorer, graded)
            variants = list(dict.fromkeys([*variants, *predictor.ensemble.templates]))
        assessment = assess(
            predictor,
            scorer,
            graded,
            problem.train,
            variants,
            controls=recipe.controls != "none",
            needs_an_answer=needs_an_answer,
            among=len(rivals) or 1,
            stored_baseline=stored,
            by=recipe.by,
        )
        if earlier:
            assessment.figures["baselines"].per_thousand = earlier.per_thousand
        names = problem.prompt_file.names
        compared = _each_against_the_baseline(predictor, rivals, assessment, graded, names) if each else {}
        recorded = record_recipe(
            problem.recipe.replace(controls=recipe.controls or "cheap"),
            **predictor.findings("the predictor" if problem.keeps_answers else problem.task.answer_source),
            baseline=predictor.seed_template and predictor.seed_template.text,
            ensemble={"name": "given", "combine": predictor.ensemble.combine},
            baseline_run=data_record(baseline) if earlier else None,
            min_score=asked.min_score,
        )
        findings = lesson.findings(predictor, recorded, assessment)
    scores = {template: assessment.score_of(template) or 0 for template in variants}
    prompts = [
        PromptRecord(
            template=str(template),
            source="given",
            score=score,
            rows=len(graded.examples),
            weight=predictor.ensemble.weights.get(template, 0),
            role="best" if each and template in predictor.ensemble.weights else None,
            test_accuracy=score,
            name=names.get(template),
            **compared.get(template, {}),
        )
        for template, score in sorted(scores.items(), key=lambda pair: -pair[1])
    ]
    result = assessment.result(prompts=prompts, **findings, **run.report())
    result.gate = gate_of(result)
    return result


def _test_within(
    run: Run, run_options: Mapping[str, Any], predictor: Predictor, options: Mapping[str, Any]
) -> Result:
    """Test another predictor as a part of this run, whose warnings its own would be taken for."""
    with muting_warnings():
        result = run_evaluation(predictor, {**options, **run_options, "controls": "none"})
    run.add(result.cost)
    return result


def _best_alone(predictor: Predictor, scorer: Scorer, test: GradedRows) -> Predictor:
    """Keep the one prompt that scores best, which may be the baseline. Of equals it is the first."""
    variants = list(dict.fromkeys([*predictor.comparable_baseline, *predictor.ensemble.templates]))
    table = predictor.table(scorer, test)
    with table.reading("Comparing", variants):
        scores = [answers.ratio.value for answers in table.answers_of(list(map(System.of, variants)))]
    return predictor.with_template(variants[scores.index(max(scores))])


def _each_against_the_baseline(
    predictor: Predictor,
    rivals: Sequence[Template],
    assessment: Assessment,
    test: GradedRows,
    names: Mapping[Template, str],
) -> dict[Template, dict[str, Any]]:
    """Give each one's gain, and add its answers to the predictions. The baseline is calibrated alike."""
    outcomes, template = assessment.outcomes, predictor.seed_template
    assert outcomes and outcomes.baseline  # noqa: PT018
    baseline = outcomes.alone.get(template, outcomes.baseline) if template else outcomes.baseline
    answers = ({template: baseline} if template else {}) | {rival: outcomes.alone[rival] for rival in rivals}
    # The predictions are in the file's order, and one line of a task's file may hold several rows.
    places = sorted(range(len(test.examples)), key=lambda place: test.examples[place].row)
    scored = [row for row in assessment.figures["predictions"] if "correct" in row]
    for row, place in zip(scored, places, strict=True):
        row["each"] = {
            names.get(prompt, str(prompt)): _briefly(own[place]) for prompt, own in answers.items()
        }
    return {
        rival: {
            "gain": lead_of(answers[rival], baseline, len(rivals)),
            "unparsed": answers[rival].unanswered,
            "per_thousand": price_of(outcomes.table, Ensemble({rival: 1.0})),
        }
        for rival in rivals
    }


def _briefly(answer: Judged) -> dict[str, Any]:
    reply = {} if answer.reply is None else {"reply": answer.reply}
    return {"prediction": answer.output, "correct": answer.correct, "score": answer.share} | reply


class EvaluationOptions(Loading, Prompting, Rows):
    combine: Combine | None = None
    controls: Controls | None = None
    min_score: Annotated[float | None, Field(ge=0, le=1)] = None
