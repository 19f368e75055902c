"""The search: open the problem, make its plan, run the stages, and only then look at the test rows."""

from collections.abc import Sequence
from typing import Any, Unpack

from promptsearch.calls import entry_point
from promptsearch.config.files import RecipeSource, read_recipe
from promptsearch.config.recipe import Recipe
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.teacher import Lesson
from promptsearch.idle import warn_of_idle
from promptsearch.optimize.controls import assess_search
from promptsearch.optimize.dry_run import rehearse
from promptsearch.optimize.findings import findings_of
from promptsearch.optimize.plans.making import make_plan
from promptsearch.optimize.recording import recorded_recipe, warn_of_changes
from promptsearch.optimize.stages.base import run_stages
from promptsearch.optimize.starting import open_scorer, start_search
from promptsearch.optimize.widening import with_test_answers
from promptsearch.problem.models import Load, Model
from promptsearch.problem.opening import open_problem
from promptsearch.runs.context import RunOptions, open_run, take_run_options
from promptsearch.template import Prompt


def run_search(recipe: Recipe, load: Load | None = None, **run_options: Unpack[RunOptions]) -> Result:
    with open_run(**run_options) as run:
        lesson = Lesson(recipe, run)
        problem = open_problem(lesson.recipe, "search", run.progress, load=load)
        plan = make_plan(problem)
        warn_of_changes(problem)
        search = run_stages(start_search(problem, plan.stages, open_scorer(problem, run)), plan.stages)
        if not any(own.scorer.helpers.has_proposed for own in [search, *search.others]):
            warn_of_idle({"word_model": recipe.word_model})
        choosing, tested = search.scorer.meter.asked, with_test_answers(search)
        recorded = recorded_recipe(tested, plan)
        if recipe.dry_run:
            assessment, parts = rehearse(search, plan.controls, run.started)
        else:
            parts = findings_of(search) | {"predictor": tested.predictor}
            assessment = assess_search(tested, plan.stages, plan.controls, parts["prompts"])
            parts["prompts"] = list(parts["prompts"].values())
        parts |= lesson.findings(parts["predictor"], recorded, assessment)
    stages = [*search.log, *plan.left_out]
    return assessment.result(stages=stages, **parts, **run.report(0 if recipe.dry_run else choosing))


@entry_point
def search(
    model: Model | Sequence[Model] | None = None, template: Prompt | None = None, **options: Any
) -> Result:
    """Look for prompts that beat `template`, the baseline, and measure the gain on rows not used to choose.

    Args:
        model: A back end from `load_model`, or a model's name or folder. A classifier may have several,
            and with `labels` needs neither a model nor a template.
        template: A text with `[X]` and `[Y]`, or chat messages with `[X]`.
        options: Any key of a recipe, named like its flag: `train` and `test` rows, `labels` or a `task`,
            `prompts` or `generators` for rivals, a `ranker`, an `ensembler`, a `budget` and so on. Rows may
            be in memory, and a component may be named or made already. As in every run, `cache_dir` and
            `cache_gb` place the score cache, and `progress` is told a stage's name, work done and total.
    """
    return run_recipe({}, model=model, template=template, **options)


@entry_point
def run_recipe(recipe: RecipeSource, **overrides: Any) -> Result:
    """Run a TOML file, a shipped recipe's name or a dict; or run a result's `recipe` or a run folder again.

    `overrides` are as the options of `search`.
    """
    run_options = take_run_options(overrides)
    return run_search(read_recipe(recipe, overrides), **run_options)
