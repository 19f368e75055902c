"""A search's components, with the defaults of its task, its ranker and its preset filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from promptsearch.backends.base import Backend, answers_by_reply, is_served
from promptsearch.choices import DEFAULT, Controls, Named, Preset, as_table, name_of
from promptsearch.config.recipe import Recipe
from promptsearch.declarations import declared
from promptsearch.ensemblers.base import Ensembler
from promptsearch.errors import InputError
from promptsearch.generators.base import PILOT_ROWS, Generator
from promptsearch.generators.blanks import SAMPLES
from promptsearch.rankers.base import Ranker
from promptsearch.registry import build
from promptsearch.scoring.table import CALIBRATION_ROWS
from promptsearch.tasks.chat import defaults_for_messages
from promptsearch.tasks.labels import Classification, label_space, read_shares
from promptsearch.tasks.task import Task
from promptsearch.template import Template
from promptsearch.text.word_classes import is_english

_VALIDATION_SHARE = 0.25
_REFINERS = ("edits", "crossing")
_INFILLING = {"name": "infilling", "samples": SAMPLES, "most": 28}
_EDITS_OF_THE_BEST = {"name": "edits", "parents": 3, "most": 3, "pilot": PILOT_ROWS}
ROWS_OF_EVERY_MODEL = 120
_CELLS_OF_A_STARTER = 30
_ROUNDS_WITH_REFINERS = 2
_USUAL: dict[str, Any] = {
    "generators": (),
    "refiners": (),
    "ensemble": {"name": "learned"},
    "calibrate": "none",
    "words": 1,
    "refit": False,
}
_BY_VOTES = {"ensemble": {"name": "weighted"}, "calibrate": "none", "words": 1, "refit": False}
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
    soft_prompts: int = 1
    writers: tuple[Named, ...] = ()
    """Generators for facts that need a model of their own."""
    calibration_rows: int = CALIBRATION_ROWS
    overtime: int = 0
    """How many times its cells an undecided race for one winner may take besides."""


PRESETS: dict[Preset, Effort] = {
    "quick": Effort(600, 25, top_k=4),
    "standard": Effort(2000, 50, overtime=2),
    "thorough": Effort(
        12_000, 300, rounds=3, top_k=10, controls="all", soft_prompts=3, writers=("back-translation", "spans")
    ),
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
    unasked: list[Generator]
    """The generators and refiners that are defaults."""

    @property
    def label_free(self) -> bool:
        return declared(self.ranker).label_free

    @property
    def spare_rows(self) -> int:
        return max(
            (declared(generator).spare_rows for generator in [*self.generators, *self.refiners]), default=0
        )


def settle(recipe: Recipe, task: Task, ranker: Ranker, backend: Backend | None = None) -> Method:
    """What the recipe says goes before the ranker's defaults, and those before the task's and the model's."""
    needs, effort = declared(ranker), PRESETS[recipe.preset or "standard"]
    baseline = None if recipe.template is None else Template(recipe.template)
    defaults, effort = _defaults(task, baseline, backend, effort, label_free=needs.label_free)
    defaults |= needs.defaults
    is_default = DEFAULT in (recipe.generators or ()) or (
        recipe.generators is None and recipe.prompts is None
    )
    has_refiners = recipe.refiners or (is_default and defaults["refiners"])
    rounds = recipe.rounds or (
        1 if needs.label_free else max(effort.rounds, _ROUNDS_WITH_REFINERS if has_refiners else 1)
    )
    usual, usual_refiners = _usual_generators(task, baseline, effort, defaults, rounds)
    usual = [*usual, *needs.levers] if backend and "generate" in backend.abilities else usual
    named_already = set(map(name_of, recipe.generators or ())) if defaults["refiners"] else set()
    usual = [named for named in usual if name_of(named) not in named_already]
    asked = recipe.generators
    if asked is None:
        # A prior alone, or refiners alone, ask for no more than that.
        is_enough = recipe.refiners or (recipe.prior and rounds == 1 and not recipe.soft_prompt)
        asked = [] if recipe.prompts is not None or (is_enough and not defaults["generators"]) else [DEFAULT]
    unasked = [build("generator", named) for named in usual] if DEFAULT in asked else []
    generators = [
        made for named in asked for made in (unasked if named == DEFAULT else [build("generator", named)])
    ]
    if recipe.generators is None and not generators and not _has_other_means(recipe, rounds):
        raise InputError("The baseline has no rivals. Give prompts or a generator, or evaluate it alone.")
    named = usual_refiners * (rounds > 1) if recipe.refiners is None else recipe.refiners
    refiners = [build("generator", refiner) for refiner in named]
    unasked += refiners * (recipe.refiners is None)
    if task.is_worded_freely(baseline) and DEFAULT in asked:
        # Writing and checking templates takes two fifths of the preset's texts.
        effort = replace(
            effort, cells=effort.cells * 3 // 5, cells_per_template=effort.cells_per_template * 3 // 5
        )
    ensembler = build("ensembler", _ensembler(recipe.ensemble, defaults["ensemble"], effort))
    if hasattr(ranker, "for_search"):
        ranker = ranker.for_search(recipe.seed, declared(ensembler))
    resolved = recipe.replace(
        generators=generators,
        refiners=refiners,
        ranker=ranker,
        ensemble=ensembler,
        rounds=rounds,
        preset=recipe.preset or "standard",
        validation=(
            0
            if needs.label_free or (task.brings_templates and not (recipe.prior or recipe.soft_prompt))
            else _VALIDATION_SHARE
        )
        if recipe.validation is None
        else recipe.validation,
        calibrate=recipe.calibrate or defaults["calibrate"],
        words=recipe.words or defaults["words"],
        controls=recipe.controls or effort.controls,
        refit=_refits(recipe, by_default=defaults["refit"]),
    )
    method = Method(resolved, generators, refiners, ranker, ensembler, effort, rounds, unasked)
    _check(method, task, wants_words=recipe.words is not None)
    return method


def _defaults(
    task: Task, baseline: Template | None, backend: Backend | None, effort: Effort, *, label_free: bool
) -> tuple[dict[str, Any], Effort]:
    """Give what suits the task, its template and its model."""
    defaults, is_chat = _USUAL | task.defaults(), baseline is not None and baseline.is_chat
    if label_free and not task.brings_templates:
        defaults |= _LABEL_FREE | {"refit": defaults["refit"]}
    if backend and task.classifies and not task.instructs:
        defaults, effort = _for_a_classifier_on(backend, task, defaults, effort)
    if backend and not task.writes and answers_by_reply(backend, chat=is_chat):
        defaults |= _BY_VOTES
    if is_chat:
        defaults |= defaults_for_messages(label_free=label_free)
        effort = replace(effort, cells=effort.cells // 2, cells_per_template=effort.cells_per_template // 2)
    # There a query takes seconds or money, or our own few templates race.
    is_dear = is_chat or task.writes or task.brings_templates or (backend and is_served(backend))
    return defaults, replace(effort, overtime=0) if is_dear else effort


def _for_a_classifier_on(
    backend: Backend, task: Task, defaults: dict[str, Any], effort: Effort
) -> tuple[dict[str, Any], Effort]:
    """Our own few templates need a short race. On an embedding model, further ones cost nothing."""
    if not (task.brings_templates or "compare sentences" in backend.abilities):
        return defaults, effort
    top_k, cells = (
        3 if "fill masks" in backend.abilities else 1,
        max(_CELLS_OF_A_STARTER, effort.cells_per_template * 3 // 5),
    )
    effort = replace(effort, cells=0, cells_per_template=cells, calibration_rows=ROWS_OF_EVERY_MODEL)
    if "embed" in backend.abilities:
        top_k, effort = (
            5,
            replace(effort, cells_per_template=CALIBRATION_ROWS, calibration_rows=CALIBRATION_ROWS),
        )
    words = defaults["words"] if "fill masks" in backend.abilities else 1
    return defaults | {
        "generators": ("starters",),
        "ensemble": defaults["ensemble"] | {"top_k": top_k},
        "words": words,
    }, effort


def _refits(recipe: Recipe, *, by_default: bool) -> bool | None:
    """A user who chooses a part of the method gets no more than that."""
    if recipe.refit is not None or recipe.unlabelled is not None or recipe.shares is not None:
        return recipe.refit is not False
    chosen = (
        recipe.ranker,
        recipe.ensemble,
        recipe.calibrate,
        recipe.shots,
        recipe.prior,
        recipe.soft_prompt,
    )
    return (by_default and not any(chosen)) or None


def _usual_generators(
    task: Task, baseline: Template | None, effort: Effort, defaults: Mapping[str, Any], rounds: int
) -> tuple[Sequence[Named], tuple[Named, ...]]:
    """Give those of the first round, and those of later ones."""
    if later := defaults["refiners"]:
        first = defaults["generators"]
        return (*first, *later * (rounds == 1)), (*later, *first * (rounds > _ROUNDS_WITH_REFINERS))
    if not (baseline and task.is_worded_freely(baseline)):
        return defaults["generators"], _REFINERS
    writers = effort.writers if is_english(baseline) else ()  # They know only English.
    return (_INFILLING, *writers, "type-words", _EDITS_OF_THE_BEST), ("infilling", *_REFINERS)


def _has_other_means(recipe: Recipe, rounds: int) -> bool:
    return recipe.prompts is not None or recipe.prior or recipe.soft_prompt or rounds > 1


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
    if recipe.soft_prompt and recipe.prediction_budget:
        raise InputError(
            "A soft prompt joins the ensemble after its cost is settled. Drop --prediction-budget."
        )
    if recipe.soft_prompt and method.label_free:
        raise InputError("A soft prompt is tuned on labels. Drop --soft-prompt, or use --ranker=accuracy.")
    if recipe.soft_prompt and (recipe.calibrate == "debias" or recipe.scoring == "sentence"):
        raise InputError(
            "A soft prompt goes with neither --calibrate=debias nor --scoring=sentence. Drop one."
        )
    if (recipe.prior or recipe.soft_prompt) and not recipe.validation:
        what = "A prior" if recipe.prior else "A soft prompt"
        raise InputError(f"{what} is kept only if validation supports it. Raise --validation above 0.")
    if bool(method.refiners) != (method.rounds > 1):
        raise InputError("Refiners make the templates of later rounds. Give some, and --rounds=2 or more.")
    _check_refit(recipe, task, method.ranker)
    needs_scores = {
        "--ensemble=learned": fits_weights,
        "--calibrate": recipe.calibrate != "none",
        "--prior": recipe.prior,
        "--soft-prompt": recipe.soft_prompt,
        "--words": wants_words,
    }
    for flag in filter(needs_scores.get, needs_scores) if task.writes else ():
        raise InputError(f"The answers of the task {task.name} are written, so {flag} cannot be used.")
    if wants_words and not task.classifies:
        raise InputError("--words finds words for labels. Give --labels too.")


def _check_refit(recipe: Recipe, task: Task, ranker: Ranker) -> None:
    if not recipe.refit:
        if recipe.unlabelled is not None or recipe.shares is not None:
            raise InputError("--unlabelled and --shares are for the refit. Drop them, or --no-refit.")
    elif task.instructs or not task.classifies:
        raise InputError(
            "--refit, --unlabelled and --shares are for a classifier with --labels and no other task."
        )
    elif recipe.prior or recipe.soft_prompt or getattr(recipe.ensemble, "combine", None) == "linear":
        raise InputError("A refit goes with neither --prior, --soft-prompt nor --combine=linear. Drop one.")
    elif declared(ranker).fits_temperature:
        raise InputError("A refit leaves no unused rows for this ranker's temperature. Drop one.")
    else:
        read_shares(recipe.shares, label_space(task))
