"""Scoring prompts that are already chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from promptsearch.backends.loading import LOADED_HERE
from promptsearch.calls import entry_point
from promptsearch.choices import Combine, Controls
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Prompting, Recipe, Rows
from promptsearch.config.recorded import record_recipe
from promptsearch.data.tables import Data
from promptsearch.errors import InputError
from promptsearch.evaluation.assessment import Assessment, assess
from promptsearch.evaluation.metrics import lead_of
from promptsearch.evaluation.result import Result
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.idle_options import account_for_options
from promptsearch.problem.models import Model, loading_options
from promptsearch.problem.opening import open_problem
from promptsearch.runs.context import open_run, take_run_options
from promptsearch.runs.record import Prompt as PromptRecord
from promptsearch.scoring.answers import Judged
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Prompt, Template, as_template


@entry_point
def evaluate(
    model: Model | Predictor | None,
    template: Prompt | None = None,
    *,
    test: Data,
    baseline: Prompt | None = None,
    each: bool = False,
    **options: Any,
) -> Result:
    """Score a model with a template or with weighted `prompts`, or score a predictor, on `test`.

    With neither, the task's own templates are scored, together and each alone. The gain is over `baseline`,
    which for a predictor defaults to that of its search. With `each`, every prompt gets a gain of its own,
    by default over `template` or else over the first of them, and the result is that of the best.

    The `options` are those of `search` for rows, prompts and the model, with `combine` and `controls`. A
    predictor keeps its calibration, scoring and shots unless others are given. `train` serves batch
    calibration, shots, the controls and `answers="train"`.
    """
    return run_evaluation(model, {"template": template, "test": test, **options}, baseline, each=each)


def run_evaluation(
    model: Model | Predictor | None,
    options: dict[str, Any],
    baseline: Prompt | None = None,
    *,
    each: bool = False,
    needs_an_answer: bool = True,
) -> Result:
    """A part of a larger test may be left with no answer in any of its few rows."""
    run_options = take_run_options(options)
    asked = checked(EvaluationOptions, options)
    fitted = model if isinstance(model, Predictor) else None
    recipe = checked(Recipe, asked.given() | {"model": None if fitted else model})
    if recipe.controls == "all":
        raise InputError("A random candidate and an untrained model are controls of a search. Use cheap.")
    if each and baseline is None and recipe.prompts is not None:
        baseline, recipe = recipe.template, recipe.replace(template=None)
    with open_run(**run_options) as run:
        usual = fitted.seed_template if fitted else None
        rival = usual if baseline is None else as_template(baseline)
        problem = open_problem(recipe, "test", run.progress, baseline=rival, fitted=fitted)
        account_for_options(problem)
        if fitted:
            warn_of_idle(loading_options(recipe.given()), LOADED_HERE)
        if each:
            warn_of_idle({"combine": recipe.combine})
        predictor = fitted.applied_to(problem) if fitted else Predictor.of(problem)
        if each and predictor.seed_template is None:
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
        )
    scores = {template: assessment.score_of(template) or 0 for template in variants}
    compared = _each_against_the_baseline(predictor, rivals, assessment, graded) if each else {}
    prompts = [
        PromptRecord(
            template=str(template),
            source="given",
            score=score,
            rows=len(graded.examples),
            weight=predictor.ensemble.weights.get(template, 0),
            role="best" if each and template in predictor.ensemble.weights else None,
            test_accuracy=score,
            **compared.get(template, {}),
        )
        for template, score in sorted(scores.items(), key=lambda pair: -pair[1])
    ]
    recorded = record_recipe(
        problem.recipe.replace(controls=recipe.controls or "cheap"),
        **predictor.findings("the predictor" if problem.keeps_answers else problem.task.answer_source),
        baseline=predictor.seed_template and predictor.seed_template.text,
        ensemble={"name": "given", "combine": predictor.ensemble.combine},
    )
    return assessment.result(predictor=predictor, prompts=prompts, recipe=recorded, **run.report())


def _best_alone(predictor: Predictor, scorer: Scorer, test: GradedRows) -> Predictor:
    """Keep the one prompt that scores best, which may be the baseline. Of equals it is the first."""
    variants = list(dict.fromkeys([*predictor.comparable_baseline, *predictor.ensemble.templates]))
    table = predictor.table(scorer, test)
    with table.reading("Comparing", variants):
        scores = [answers.ratio.value for answers in table.answers_of(list(map(System.of, variants)))]
    return predictor.with_template(variants[scores.index(max(scores))])


def _each_against_the_baseline(
    predictor: Predictor, rivals: Sequence[Template], assessment: Assessment, test: GradedRows
) -> dict[Template, dict[str, Any]]:
    """Give each one's gain, and add its answers to the predictions. The baseline is calibrated alike."""
    outcomes, template = assessment.outcomes, predictor.seed_template
    assert outcomes and outcomes.baseline and template  # noqa: PT018
    baseline = outcomes.alone.get(template, outcomes.baseline)
    answers = {template: baseline} | {rival: outcomes.alone[rival] for rival in rivals}
    # The predictions are in the file's order, and one line of a task's file may hold several rows.
    places = sorted(range(len(test.examples)), key=lambda place: test.examples[place].row)
    scored = [row for row in assessment.figures["predictions"] if "correct" in row]
    for row, place in zip(scored, places, strict=True):
        row["each"] = {str(prompt): _briefly(own[place]) for prompt, own in answers.items()}
    return {
        rival: {"gain": lead_of(answers[rival], baseline, len(rivals)), "unparsed": answers[rival].unanswered}
        for rival in rivals
    }


def _briefly(answer: Judged) -> dict[str, Any]:
    reply = {} if answer.reply is None else {"reply": answer.reply}
    return {"prediction": answer.output, "correct": answer.correct, "score": answer.share} | reply


class EvaluationOptions(Loading, Prompting, Rows):
    combine: Combine | None = None
    controls: Controls | None = None
