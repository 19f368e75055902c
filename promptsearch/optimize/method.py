"""A search's components, with the defaults of its task, its ranker and its preset filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from promptsearch.choices import Controls, Named, Preset, as_table
from promptsearch.config.recipe import Recipe
from promptsearch.declarations import declared
from promptsearch.ensemblers.base import Ensembler
from promptsearch.errors import InputError
from promptsearch.generators.base import Generator
from promptsearch.rankers.base import Ranker
from promptsearch.registry import build
from promptsearch.tasks.labels import Classification
from promptsearch.tasks.task import Task
from promptsearch.template import Template

_VALIDATION_SHARE = 0.25
_ROUNDS_WITH_REFINERS = 2
_USUAL: dict[str, Any] = {"generators": (), "ensemble": {"name": "learned"}, "calibrate": "none", "words": 1}
_LABEL_FREE = Classification.usual | {"ensemble": {"name": "weighted", "top_k": 5, "combine": "log-linear"}}


@dataclass(frozen=True)
class Effort:
    """What a preset stands for. The races get `cells` of the score table, or so many for each template."""

    cells: int
    cells_per_template: int
    rounds: int = 1
    top_k: int | None = None
    """The size of a learned ensemble."""
    controls: Controls = "cheap"
    refiners: tuple[Named, ...] = ("edits", "crossing")


PRESETS: dict[Preset, Effort] = {
    "quick": Effort(600, 25, top_k=4),
    "standard": Effort(2000, 50),
    "thorough": Effort(12_000, 300, rounds=3, top_k=10, controls="all"),
}


@dataclass(frozen=True)
class Method:
    recipe: Recipe
    """With every default filled in, and its components made."""
    generators: list[Generator]
    refiners: list[Generator]
    ranker: Ranker
    ensembler: Ensembler
    effort: Effort
    rounds: int
    default_generators: bool
    default_refiners: bool

    @property
    def label_free(self) -> bool:
        return declared(self.ranker).label_free

    @property
    def spare_rows(self) -> int:
        return max(
            (declared(generator).spare_rows for generator in [*self.generators, *self.refiners]), default=0
        )


def settle(recipe: Recipe, task: Task, ranker: Ranker) -> Method:
    """What the recipe says goes before the ranker's defaults, and those before the task's."""
    needs, effort = declared(ranker), PRESETS[recipe.preset or "standard"]
    defaults = _USUAL | task.defaults() | (_LABEL_FREE if needs.label_free else {}) | dict(needs.defaults)
    usual_rounds = (
        1 if needs.label_free else max(effort.rounds, _ROUNDS_WITH_REFINERS if recipe.refiners else 1)
    )
    rounds, writers = (
        recipe.rounds or usual_rounds,
        task.template_writers(recipe.template and Template(recipe.template)),
    )
    generators: Any = recipe.generators
    refiners: Any = recipe.refiners
    if refiners is None:
        refiners = (*writers, *effort.refiners) if rounds > 1 else ()
    if generators is None:
        generators = () if recipe.prompts is not None else defaults["generators"]
        if not (
            generators or recipe.prompts is not None or recipe.prior or rounds > 1 or (generators := writers)
        ):
            raise InputError("The baseline has no rivals. Give prompts or a generator, or evaluate it alone.")
    ensembler = build("ensembler", _ensembler(recipe.ensemble, defaults["ensemble"], effort))
    if hasattr(ranker, "for_search"):
        ranker = ranker.for_search(recipe.seed, declared(ensembler))
    made = {
        key: [build("generator", generator) for generator in named]
        for key, named in (("generators", generators), ("refiners", refiners))
    }
    resolved = recipe.replace(
        **made,
        ranker=ranker,
        ensemble=ensembler,
        rounds=rounds,
        preset=recipe.preset or "standard",
        validation=(0 if needs.label_free else _VALIDATION_SHARE)
        if recipe.validation is None
        else recipe.validation,
        calibrate=recipe.calibrate or defaults["calibrate"],
        words=recipe.words or defaults["words"],
        controls=recipe.controls or effort.controls,
    )
    by_default = recipe.generators is None, recipe.refiners is None
    method = Method(
        resolved, made["generators"], made["refiners"], ranker, ensembler, effort, rounds, *by_default
    )
    _check(method, task, wants_words=recipe.words is not None)
    return method


def _ensembler(asked: Any, usual: Mapping[str, Any], effort: Effort) -> Any:
    """Give the usual one with the settings that were asked for, unless another was named or made."""
    if not isinstance(asked, str | Mapping | None):
        return asked
    table = as_table(asked or {})
    if table.get("name") in (None, usual["name"]):
        table = {**usual, **table}
    return as_table({"top_k": effort.top_k}) | table if table["name"] == "learned" else table


def _check(method: Method, task: Task, *, wants_words: bool) -> None:
    recipe, fits_weights = method.recipe, declared(method.ensembler).fits_weights
    if method.label_free and fits_weights:
        raise InputError("A learned ensemble needs labels. Use --ensemble=weighted, or --ranker=accuracy.")
    if method.label_free and (method.rounds > 1 or method.refiners or recipe.validation or recipe.prior):
        raise InputError("Rounds, validation and a prior need labels. Drop them, or use --ranker=accuracy.")
    if recipe.prior and not recipe.validation:
        raise InputError("A prior is kept only if validation supports it. Raise --validation above 0.")
    if bool(method.refiners) != (method.rounds > 1):
        raise InputError("Refiners make the templates of later rounds. Give some, and --rounds=2 or more.")
    needs_scores = {
        "--ensemble=learned": fits_weights,
        "--calibrate": recipe.calibrate != "none",
        "--prior": recipe.prior,
        "--words": wants_words,
    }
    for flag in filter(needs_scores.get, needs_scores) if task.writes else ():
        raise InputError(f"The answers of the task {task.name} are written, so {flag} cannot be used.")
    if wants_words and not task.classifies:
        raise InputError("--words finds words for labels. Give --labels too.")
