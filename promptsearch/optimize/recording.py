"""A search's recipe as its result keeps it, and what has changed when that is run again."""

import json
from pathlib import Path
from typing import Any

from promptsearch.calls import inputs
from promptsearch.config.recipe import PLAN_OPTIONS
from promptsearch.config.recorded import RecordedRecipe, component_record, is_registered, record_recipe
from promptsearch.data.tables import is_path
from promptsearch.declarations import declared
from promptsearch.errors import warn
from promptsearch.optimize.plans.making import Planned
from promptsearch.optimize.state import Search
from promptsearch.problem.opening import Problem
from promptsearch.runs.provenance import path_digest
from promptsearch.tasks.registry import task_as_given


def recorded_recipe(search: Search, plan: Planned) -> RecordedRecipe:
    """Give every option as it was resolved, with the plan that runs the search again."""
    problem, recipe = search.problem, search.problem.recipe
    tables, preset = [stage.as_table() for stage in plan.stages], recipe.preset or "standard"
    resolved = {"words": 1} | {
        key: value for table in tables for key, value in table.items() if key in PLAN_OPTIONS
    }
    if is_registered("ranker", search.ranker):
        resolved["ranker"] = component_record(search.ranker)
    found = search.predictor.findings() | resolved
    found |= {
        "plan": tables,
        "chosen": [*plan.chosen, "controls"] if recipe.controls else plan.chosen,
        "preset": preset,
        "controls": plan.controls,
        "refiners": resolved["refiners"] if resolved["rounds"] != 1 else None,
        "label_free": declared(search.ranker).label_free,
        "template": (search.compared_with or search.baseline).text,
        "relation": recipe.relation or problem.rows.relation,
        "model": ",".join(model.name for model in problem.models),
    }
    record = record_recipe(recipe, **found)
    shown = record.model_dump(mode="json")
    as_given = {
        key: (shown[key], value) for key, value in _inputs_as_given(problem).items() if value != shown[key]
    }
    return record.model_copy(update={"as_given": as_given or None})


def _inputs_as_given(problem: Problem) -> dict[str, Any]:
    """Give the inputs that the record only describes, or shows as the run filled them in."""
    recipe = problem.recipe
    given: dict[str, Any] = {
        key: None for key in ("template", "labels", "relation") if getattr(recipe, key) is None
    }
    if problem.template is not None and "{" in recipe.template:
        given["template"] = recipe.template  # Its variables are in the user's style.
    if recipe.prompts is not None and not is_path(recipe.prompts):
        given["prompts"] = [problem.as_written(template)[0] for template in problem.prompts]
    plain: dict[str, Any] = json.loads(json.dumps(given | task_as_given(problem.task), default=str))
    return plain


def warn_of_changes(problem: Problem) -> None:
    """Tell where a recorded run, which is run again, now has another model or other files."""
    recipe, model = problem.recipe, problem.models[0]
    if recipe.model_fingerprint and recipe.model_fingerprint != model.fingerprint():
        warn(f"{model.name} has other weights or settings than in the recorded run, so results may differ.")
    for path, digest in (recipe.data_digests or {}).items():
        if path in inputs() and not inputs()[path] and path_digest(Path(path)) != digest:
            warn(f"{path} has changed since the recorded run, so results may differ.")
