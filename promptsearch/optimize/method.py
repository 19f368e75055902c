"""A search's components, with the defaults of its ranker and preset filled in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptsearch.ensemblers.base import Ensembler
from promptsearch.ensemblers.learned import Learned
from promptsearch.errors import InputError
from promptsearch.generators.base import Generator
from promptsearch.optimize.presets import PRESETS, Effort, defaults_for
from promptsearch.optimize.registry import build
from promptsearch.rankers.accuracy import Accuracy
from promptsearch.rankers.base import Ranker, needs_labels
from promptsearch.rankers.robust import Robust
from promptsearch.records import Named
from promptsearch.runs.recipe import Recipe, component_record
from promptsearch.tasks.task import Task
from promptsearch.template import INPUT, Template

_VALIDATION_SHARE = 0.25
_ROUNDS_WITH_REFINERS = 2

Generators = Sequence[Generator | Named] | None


@dataclass(frozen=True)
class Method:
    generators: list[Generator]
    refiners: list[Generator]
    ranker: Ranker
    ensembler: Ensembler
    effort: Effort
    default_generators: bool
    default_refiners: bool

    @property
    def spare_rows(self) -> int:
        return max((getattr(each, "spare_rows", 0) for each in [*self.generators, *self.refiners]), default=0)


def settle(
    recipe: Recipe,
    ranker: Ranker,
    generators: Generators,
    refiners: Generators,
    ensembler: Ensembler | Named | None,
    rounds: int | None,
    task: Task | None,
) -> Method:
    """The outcome is also recorded in the recipe."""
    defaults = defaults_for(ranker, task, classifies=recipe.task != "facts")
    effort = PRESETS[recipe.preset or "standard"]
    recipe.label_free = not needs_labels(ranker)
    if rounds is None and not recipe.label_free:
        recipe.rounds = max(effort.rounds, _ROUNDS_WITH_REFINERS if refiners else 1)
    if recipe.validation is None:
        recipe.validation = 0 if recipe.label_free else _VALIDATION_SHARE
    default_generators, default_refiners = generators is None, refiners is None
    suits_infilling = recipe.task == "facts" and Template(recipe.template or "").inputs == {INPUT}
    infilling = ("infilling",) if suits_infilling else ()
    if refiners is None:
        refiners = (*infilling, *effort.refiners) if recipe.rounds > 1 else ()
    if generators is None:
        generators = () if recipe.prompts else defaults.generators
        if not (generators or recipe.prompts or recipe.prior or recipe.rounds > 1):
            if not infilling:
                raise InputError("The seed has no rivals. Give prompts or a generator, or evaluate it alone.")
            generators = infilling
    named = ensembler if hasattr(ensembler, "fit") else defaults.ensembler(ensembler, effort)
    its_ensembler = build("ensembler", named)
    if isinstance(ranker, Accuracy) and ranker.teamwork is None:
        ranker = replace(ranker, teamwork=isinstance(its_ensembler, Learned))
    if isinstance(ranker, Robust) and ranker.seed is None:
        ranker = replace(ranker, seed=recipe.seed)
    method = Method(
        [build("generator", each) for each in generators],
        [build("generator", each) for each in refiners],
        ranker,
        its_ensembler,
        effort,
        default_generators,
        default_refiners,
    )
    _check(recipe, method)
    if task and task.writes:
        _check_written(recipe, method, task)
    recipe.generators = [component_record(each) for each in method.generators]
    recipe.refiners = [component_record(each) for each in method.refiners] or None
    recipe.ranker, recipe.ensemble = component_record(ranker), component_record(method.ensembler)
    recipe.calibrate, recipe.words = recipe.calibrate or defaults.calibrate, recipe.words or defaults.words
    recipe.controls = recipe.controls or effort.controls
    return method


def _check(recipe: Recipe, method: Method) -> None:
    if recipe.label_free and isinstance(method.ensembler, Learned):
        raise InputError("A learned ensemble needs labels. Use --ensemble weighted, or --ranker accuracy.")
    if recipe.label_free and (recipe.rounds > 1 or method.refiners or recipe.validation or recipe.prior):
        raise InputError("Rounds, validation and a prior need labels. Drop them, or use --ranker accuracy.")
    if recipe.task == "facts" and recipe.words is not None:
        raise InputError("--words finds words for labels. Give --labels too.")
    if recipe.prior and not recipe.validation:
        raise InputError("A prior is kept only if validation supports it. Raise --validation above 0.")
    if bool(method.refiners) != (recipe.rounds > 1):
        raise InputError("Refiners make the templates of later rounds. Give some, and --rounds 2 or more.")


def _check_written(recipe: Recipe, method: Method, task: Task) -> None:
    needs_scores = {
        "--ensemble learned": isinstance(method.ensembler, Learned),
        "--calibrate": recipe.calibrate not in (None, "none"),
        "--prior": recipe.prior,
        "--words": recipe.words is not None,
    }
    for flag in filter(needs_scores.get, needs_scores):
        raise InputError(f"The answers of the task {task.name} are written, so {flag} cannot be used.")
