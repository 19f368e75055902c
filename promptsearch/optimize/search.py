"""The search: propose templates, rank them, combine the best, and only then look at the test rows."""

from collections.abc import Sequence
from typing import Any, Unpack

from promptsearch.config.files import RecipeSource, read_recipe
from promptsearch.config.recipe import Recipe
from promptsearch.evaluation.result import Result
from promptsearch.optimize.controls import assess_search
from promptsearch.optimize.dry_run import rehearse
from promptsearch.optimize.found import Found
from promptsearch.optimize.refitting import SHARE_OF_THE_BUDGET, refitted
from promptsearch.optimize.relation_data import with_data
from promptsearch.optimize.selection import Selection
from promptsearch.optimize.setup import Setup, prepare
from promptsearch.prediction.inputs import Model
from promptsearch.runs.context import RunOptions, open_run, take_run_options
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Prompt
from promptsearch.usage import accounted


def run_search(recipe: Recipe, **run_options: Unpack[RunOptions]) -> Result:
    """Run the whole diagram: rows and back end, predictor, evaluation, result."""
    with open_run(**run_options) as run:
        setup, scorer = prepare(with_data(recipe), run)
        found = find_predictor(setup, scorer)
        if recipe.dry_run:
            assessment, parts = rehearse(setup, found, scorer, run.started)
        else:
            assessment = assess_search(setup, found, scorer, find_predictor)
            parts = found.parts(assessment)
    recorded = setup.recorded(found.predictor, found.choice.budget and max(found.choice.budget, found.asked))
    return assessment.result(recipe=recorded, **parts, **run.report(0 if recipe.dry_run else found.asked))


def find_predictor(setup: Setup, scorer: Scorer) -> Found:
    """Go from generators to a predictor. The test rows play no part."""
    share = scorer.meter.left * (1 - SHARE_OF_THE_BUDGET * bool(setup.recipe.refit)) / (len(setup.others) + 1)
    first = find_prompts(setup, scorer, share)
    others = [find_prompts(other, scorer.on(other.backend), share) for other in setup.others]
    return refitted(first.joined(others), setup, scorer).tempered(scorer)


def find_prompts(setup: Setup, scorer: Scorer, texts: float) -> Found:
    """Choose and combine templates on one model, asking about so many texts at most."""
    with scorer.meter.limited(texts):
        # It holds the score table, which is filled only where it is read.
        selection = Selection(setup, scorer)
        pool = selection.generate()
        budget = selection.divide_budget(pool)
        ranking, budget = selection.decide(selection.rank(pool, budget), budget)
        choice = selection.ensemble(pool, ranking, budget)
        choice = selection.validate(choice)
    return Found.of(selection, pool, choice)


@accounted()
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


@accounted()
def run_recipe(recipe: RecipeSource, **overrides: Any) -> Result:
    """Run a TOML file, a shipped recipe's name or a dict; or run a result's `recipe` or a run folder again.

    `overrides` are as the options of `search`.
    """
    run_options = take_run_options(overrides)
    return run_search(read_recipe(recipe, overrides), **run_options)
