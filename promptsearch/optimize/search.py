"""The search: propose templates, rank them, combine the best, and only then look at the test rows."""

import os
import time
from typing import Any

from promptsearch.config.files import RecipeSource, read_recipe
from promptsearch.config.recipe import Recipe
from promptsearch.errors import InputError, recording_warnings
from promptsearch.evaluation.result import Result
from promptsearch.optimize.controls import assess_search
from promptsearch.optimize.dry_run import rehearse
from promptsearch.optimize.finder import find
from promptsearch.optimize.relation_data import with_data
from promptsearch.optimize.setup import prepare
from promptsearch.prediction.inputs import Model
from promptsearch.records import Progress, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.usage import accounted


def run_search(
    recipe: Recipe,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
) -> Result:
    started = time.monotonic()
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as cache:
        setup, scorer = prepare(with_data(recipe), cache, progress)
        found = find(setup, scorer)
        if recipe.dry_run:
            assessment, parts = rehearse(setup, found, scorer, started)
        else:
            assessment = assess_search(setup, found, scorer)
            parts = found.parts(assessment)
    recorded = setup.recorded(found.predictor, found.choice.budget)
    return assessment.result(scorer.meter, started, recipe=recorded, warnings=warnings, **parts)


@accounted()
def search(
    model: Model,
    template: str | None = None,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Result:
    """Look for prompts that beat `template`, the baseline, and measure the gain on rows not used to choose.

    Args:
        model: A back end from `load_model`, or a model's name or folder.
        cache_dir, cache_gb: The score cache's folder and cap. With a cap of 0, nothing is kept.
        progress: Called with a stage's name, the work done and its total.
        options: Any key of a recipe, named like its flag: `train` and `test` rows, `labels` or a `task`,
            `prompts` or `generators` for rivals, a `ranker`, an `ensembler`, a `budget` and so on. Rows may
            be in memory, and a component may be named or made already.
    """
    return run_recipe(
        {},
        model=model,
        template=template,
        cache_dir=cache_dir,
        cache_gb=cache_gb,
        progress=progress,
        **options,
    )


@accounted()
def run_recipe(
    recipe: RecipeSource,
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
    **overrides: Any,
) -> Result:
    """Run a TOML file, a shipped recipe's name or a dict; or run a result's `recipe` or a run folder again.

    `overrides` are as the options of `search`.
    """
    ensembler = overrides.pop("ensembler", None)
    if ensembler is not None and overrides.setdefault("ensemble", ensembler) is not ensembler:
        raise InputError("ensembler and ensemble are one option. Give one of them.")
    return run_search(
        read_recipe(recipe, overrides), cache_dir=cache_dir, cache_gb=cache_gb, progress=progress
    )
