"""A search's plan in Python, to print, to change and to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from promptsearch.backends.loading import load_model
from promptsearch.calls import entry_point
from promptsearch.config.files import read_recipe
from promptsearch.config.recipe import PLAN_OPTIONS, Recipe
from promptsearch.errors import muting_warnings, unknown
from promptsearch.evaluation.result import Result
from promptsearch.optimize.plans.making import make_plan
from promptsearch.optimize.search import run_search
from promptsearch.optimize.stages.base import Stage
from promptsearch.problem.models import Load, Model
from promptsearch.problem.opening import open_problem
from promptsearch.runs.context import take_run_options
from promptsearch.template import Prompt


@dataclass(frozen=True, repr=False)
class Plan:
    """The stages of a search, with their settings. Get one from `plan`; each change gives a new one."""

    stages: tuple[Stage, ...]
    """In the order in which they run, with those that are switched off."""
    _recipe: Recipe = field(compare=False)
    _load: Load = field(compare=False)
    _run_options: dict[str, Any] = field(compare=False)

    def __repr__(self) -> str:
        return "\n".join(_lines(self.stages))

    def replace(self, **options: Any) -> "Plan":
        """Give the plan under other options of `search`. None takes an option back.

        Another task, ranker or preset chooses another default plan, and so undoes `with_stage`.
        """
        run_options = self._run_options | take_run_options(options)
        kept = {
            key: value for key, value in self._recipe.given().items() if options.get(key, value) is not None
        }
        return _plan_of(read_recipe(kept, options), self._load, run_options)

    def with_stage(self, name: str, **settings: Any) -> "Plan":
        """Give it with other settings in one stage, also those that no option sets. None is the default."""
        tables = [stage.as_table() for stage in self.stages]
        if name not in (names := [table["stage"] for table in tables]):
            raise unknown("stage", name, names)
        changed = tables[names.index(name)] | settings
        tables[names.index(name)] = {key: value for key, value in changed.items() if value is not None}
        # An option goes before a plan, so one that names the same setting must change too.
        same = self.replace(**{key: value for key, value in settings.items() if key in PLAN_OPTIONS})
        return _plan_of(same._recipe.replace(plan=tables), self._load, self._run_options)

    @entry_point
    def run(self, **options: Any) -> Result:
        """Search, as `search` does. Any options are as for `replace`."""
        ready = self.replace(**options) if options else self
        recipe = read_recipe(ready._recipe.given(), {})  # This gives the run its caps and its inputs.
        return run_search(recipe, ready._load, **ready._run_options)


def plan(
    model: Model | Sequence[Model] | None = None, template: Prompt | None = None, **options: Any
) -> Plan:
    """Give the plan of the `search` with these arguments. It reads the rows and loads the model."""
    run_options = take_run_options(options)
    return _plan_of(
        read_recipe({}, options | {"model": model, "template": template}), cache(load_model), run_options
    )


def _plan_of(recipe: Recipe, load: Load, run_options: dict[str, Any]) -> Plan:
    with muting_warnings():  # The run gives them, and its result keeps them.
        stages = make_plan(open_problem(recipe, "search", load=load)).stages
    return Plan(tuple(stages), recipe, load, run_options)


def _lines(stages: Sequence[Stage], indent: str = "") -> list[str]:
    lines = []
    for stage in stages:
        lines.append(f"{indent}{stage.name:<18}{stage.settings() if stage.is_on else 'off'}".rstrip())
        lines += _lines(getattr(stage, "stages", ()), f"{indent}  ")
    return lines
