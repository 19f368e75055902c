"""A search's plan in Python, to print, to change and to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Unpack

from promptsearch.backends.loading import load_model
from promptsearch.config.files import read_recipe
from promptsearch.config.recipe import Recipe
from promptsearch.errors import muting_warnings, unknown
from promptsearch.evaluation.result import Result
from promptsearch.optimize.plans.making import make_plan
from promptsearch.optimize.search import run_search
from promptsearch.optimize.stages.base import Stage
from promptsearch.problem.models import Load, Model
from promptsearch.problem.opening import open_problem
from promptsearch.runs.context import RunOptions
from promptsearch.template import Prompt
from promptsearch.usage import accounted, spending


@dataclass(frozen=True, repr=False)
class Plan:
    """The stages of a search, with their settings. Get one from `plan`; each change gives a new one."""

    stages: tuple[Stage, ...]
    """In the order in which they run, with those that are switched off."""
    _recipe: Recipe = field(compare=False)
    _load: Load = field(compare=False)

    def __repr__(self) -> str:
        return "\n".join(_lines(self.stages))

    def replace(self, **options: Any) -> "Plan":
        """Give the plan under other options of `search`."""
        return _plan_of(read_recipe(self._recipe.given(), options), self._load)

    def with_stage(self, name: str, **settings: Any) -> "Plan":
        """Give it with other settings in one stage, also those that no option sets."""
        if name not in (names := [stage.name for stage in self.stages]):
            raise unknown("stage", name, names)
        tables = [
            (stage.replace(**settings) if stage.name == name else stage).as_table() for stage in self.stages
        ]
        # An option goes before a plan, so one that names the same setting must change too.
        same = {key: value for key, value in settings.items() if key in Recipe.model_fields}
        return _plan_of(read_recipe(self._recipe.given(), same).replace(plan=tables), self._load)

    @accounted()
    def run(self, **run_options: Unpack[RunOptions]) -> Result:
        """Search, as `search` does."""
        spending().limit(self._recipe.given())
        return run_search(self._recipe, self._load, **run_options)


def plan(
    model: Model | Sequence[Model] | None = None, template: Prompt | None = None, **options: Any
) -> Plan:
    """Give the plan of the `search` with these arguments. It reads the rows and loads the model."""
    return _plan_of(read_recipe({}, options | {"model": model, "template": template}), cache(load_model))


def _plan_of(recipe: Recipe, load: Load) -> Plan:
    with muting_warnings():  # The run gives them, and its result keeps them.
        return Plan(tuple(make_plan(open_problem(recipe, "search", load=load)).stages), recipe, load)


def _lines(stages: Sequence[Stage], indent: str = "") -> list[str]:
    lines = []
    for stage in stages:
        lines.append(f"{indent}{stage.name:<18}{stage.settings() if stage.is_on else 'off'}".rstrip())
        lines += _lines(getattr(stage, "stages", ()), f"{indent}  ")
    return lines
