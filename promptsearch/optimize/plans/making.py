"""From a problem to the plan that runs: the default or a saved one, under the user's options."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from promptsearch.backends.base import Backend
from promptsearch.choices import DEFAULT, Controls, as_table, name_of
from promptsearch.config.recipe import PLAN_OPTIONS
from promptsearch.config.shorthands import expanded
from promptsearch.declarations import declared
from promptsearch.errors import InputError, ModelError, some, warn
from promptsearch.optimize.plans.context import effort_of
from promptsearch.optimize.plans.defaults import default_plan, with_fields
from promptsearch.optimize.stages.add_demonstrations import AddDemonstrations
from promptsearch.optimize.stages.add_model import AddModel
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.stages.find_label_words import FindLabelWords
from promptsearch.optimize.stages.fit_head import FitHead
from promptsearch.optimize.stages.fit_scope import FitScope
from promptsearch.optimize.stages.refit import Refit
from promptsearch.optimize.stages.weigh_cost import WeighCost
from promptsearch.optimize.starting import generators_of, settings_of
from promptsearch.problem.idle_options import account_for_options
from promptsearch.problem.opening import Problem
from promptsearch.registry import build, stage_from
from promptsearch.runs.record import StageRun
from promptsearch.tasks.labels import label_space, read_shares

_OF_EVERY_PLAN = ("generate", "race", "combine")
_TASKS_OF: dict[type, str] = {AddDemonstrations: "a search for facts", WeighCost: "messages and free replies"}
_NEEDS: dict[Need, str] = {
    "labels": "labels of training rows, and a ranker that reads them",
    "scores": "scores, and the answers of this task are written",
    "logprobs": "logprobs, and this model's answers are read from its replies",
    "label words": "a classifier's --labels",
    "vectors": "a local model that gives the vector at the slot",
    "no other demonstrations": "a run without --shots",
    "a tunable model": "a local masked or causal model",
    "log-linear members": "log-linear members with no prior, soft prompt or temperature",
}


class Planned(NamedTuple):
    stages: list[Stage]
    left_out: list[StageRun]
    chosen: list[str]
    """The options of the plan that the user gave."""
    controls: Controls
    """Those of the test. A random candidate and an untrained model need answers that are ranked."""


def make_plan(problem: Problem) -> Planned:
    """Give the plan for the problem's models. What no model could mend is refused before one loads."""
    _planned(problem, [None] * len(problem.loaders))
    account_for_options(problem)
    planned = _planned(problem, problem.models)
    if problem.recipe.wording and not any(declared(one).screened for one in generators_of(planned.stages)):
        warn("--wording has no effect here, since no generator writes templates that it checks. Drop it.")
    if problem.task.none_label is not None and not any(isinstance(one, FitScope) for one in planned.stages):
        warn(
            f"{some([problem.task.none_label])} competes as one more label, by its name alone. To reject the "
            "texts that are unlike every label, search with an embedding model and without --plain."
        )
    if planned.left_out:
        warn(
            " ".join(
                f"The stage {entry.stage} is left out, since {entry.left_out}." for entry in planned.left_out
            )
        )
    for stage in (*planned.stages, *_missing_from(planned.stages)):
        for option in () if stage.is_on else _options_changing(stage, problem.recipe.given()):
            warn(f"{option} has no effect here, since the stage {stage.name} does not run. Drop it.")
    return planned


def _planned(problem: Problem, models: Sequence[Backend | None]) -> Planned:
    options = {key: value for key, value in expanded(problem.recipe).given().items() if key in PLAN_OPTIONS}
    chosen, default = sorted(options), default_plan(problem, models)
    if problem.task.multi_label:
        _check_for_several_labels(problem, settings_of(default)["ranker"])
    elif problem.recipe.unlabelled is not None or "shares" in options:
        options.setdefault("refit", True)
    stages = _with_options(problem, _saved(problem, default) or default, default, options)
    _check(problem, stages, default, options)
    left_out: list[StageRun] = []
    controls = problem.recipe.controls or effort_of(problem).controls
    if controls == "all" and not problem.task.judged_by_rank:
        controls = "cheap"
    return Planned(_runnable(problem, models, stages, options, left_out), left_out, chosen, controls)


def _saved(problem: Problem, default: Sequence[Stage]) -> list[Stage] | None:
    """Give the recipe's own plan, unless it is for other models. A setting that it lacks has its default."""
    tables = problem.recipe.plan
    if not tables or sum("stages" in table for table in tables) != len(problem.loaders) - 1:
        return None
    usual = {stage.name: stage.as_table() for stage in default}
    stages = [stage_from(usual.get(str(table.get("stage")), {}) | table) for table in tables]
    if [stage.name for stage in stages if stage.name in _OF_EVERY_PLAN] != list(_OF_EVERY_PLAN):
        raise InputError(f"A plan needs the stages {', '.join(_OF_EVERY_PLAN)}, once each and in that order.")
    return stages


def _with_options(
    problem: Problem, stages: Sequence[Stage], default: Sequence[Stage], options: Mapping[str, Any]
) -> list[Stage]:
    """Let each option replace the field of its name, on every model."""
    now, fields = settings_of(stages), dict(options)
    if "generators" in options:
        named = set(map(name_of, options["generators"]))
        usual = [
            generator for generator in settings_of(default)["generators"] if name_of(generator) not in named
        ]
        fields["generators"] = [
            generator
            for given in options["generators"]
            for generator in (usual if given == DEFAULT else [given])
        ]
    if isinstance(options.get("ensemble"), str | Mapping):
        fields["ensemble"] = _ensembler(problem, as_table(options["ensemble"]), now["ensemble"])
    if "ensemble" in options and build("ensembler", fields["ensemble"]).top_k == 1:
        fields.setdefault("demonstrations", 0)  # Whoever asks for one prompt wants no other kind of member.
    # Each of these cannot work without the other.
    if options.get("refiners") and now["rounds"] == 1:
        fields.setdefault("rounds", 2)
    if (options.get("prior") or options.get("soft_prompt")) and not now.get("validation"):
        fields.setdefault("validation", 0.25)
    defaults = iter(stage.stages for stage in default if isinstance(stage, AddModel))
    return [
        stage.replace(stages=_with_options(problem, stage.stages, next(defaults), options))
        if isinstance(stage, AddModel)
        else stage
        for stage in with_fields(stages, fields)
    ]


def _ensembler(problem: Problem, asked: dict[str, Any], now: Any) -> dict[str, Any]:
    """Give the plan's own with the settings that were asked for, unless another was named."""
    if asked.get("name") in (None, name_of(now)):
        return as_table(now) | asked
    top_k = effort_of(problem).top_k
    return {"top_k": top_k} | asked if asked["name"] == "learned" else asked


def _runnable(
    problem: Problem,
    models: Sequence[Backend | None],
    stages: Sequence[Stage],
    options: Mapping[str, Any],
    left_out: list[StageRun],
) -> list[Stage]:
    """Switch off each stage whose needs are not met, and note why. One that the user asked for is refused."""
    lacking, further, runnable = _lacking(problem, models[0], settings_of(stages)), iter(models[1:]), []
    for stage in stages:
        asked_by = _options_changing(stage, options)
        # Replies are coarse scores, which whoever asks for a stage may give it.
        unmet = [need for need in stage.needs if need in lacking and not (asked_by and need == "logprobs")]
        if isinstance(stage, AddModel):
            stage = stage.replace(stages=_runnable(problem, [next(further)], stage.stages, options, left_out))
        elif stage.is_on and unmet:
            off = stage.replace(**dict.fromkeys(type(stage).model_fields.keys() & PLAN_OPTIONS))
            if asked_by or off.is_on:
                remedy = f" Drop or change {' and '.join(asked_by)}." if asked_by else ""
                error = ModelError if unmet[0] == "a tunable model" else InputError
                raise error(f"The stage {stage.name} needs {_NEEDS[unmet[0]]}.{remedy}")
            left_out.append(StageRun(stage=stage.name, left_out=f"it needs {_NEEDS[unmet[0]]}"))
            stage = off
        runnable.append(stage)
    return runnable


def _lacking(problem: Problem, model: Backend | None, settings: Mapping[str, Any]) -> set[Need]:
    ranker, ensembler = (
        declared(build("ranker", settings["ranker"])),
        build("ensembler", settings["ensemble"]),
    )
    has_more = settings.get("prior") or settings.get("soft_prompt") or ranker.fits_temperature
    lacks: dict[Need, Any] = {
        "labels": not problem.rows.labelled or ranker.label_free,
        "scores": problem.task.writes,
        "logprobs": model and problem.answers_are_replies(model),
        "label words": problem.task.labels is None,
        "vectors": model and "give vectors" not in model.abilities,
        "no other demonstrations": problem.shots.are_shown,
        "a tunable model": model and "tune soft prompts" not in model.abilities,
        "log-linear members": has_more or getattr(ensembler, "combine", None) == "linear",
    }
    return {need for need, is_lacking in lacks.items() if is_lacking}


def _options_changing(stage: Stage, options: Mapping[str, Any]) -> list[str]:
    """Give, as flags, the options that set a field of the stage to another value than switches it off."""
    return [
        f"--{key.replace('_', '-')}"
        for key, field in type(stage).model_fields.items()
        if key in PLAN_OPTIONS and options.get(key, field.default) != field.default
    ]


def _missing_from(stages: Sequence[Stage]) -> list[Stage]:
    """Give the stages that an option can ask for, and that this plan has no place for."""
    taken = settings_of(stages)
    asked_by = {
        "words": FindLabelWords,
        "refit": Refit,
        "demonstrations": AddDemonstrations,
        "max_prompt_tokens": WeighCost,
    }
    return [kind() for option, kind in asked_by.items() if option not in taken]


def _check_for_several_labels(problem: Problem, ranker: Any) -> None:
    """Refuse what takes the labels to exclude each other."""
    for option in ("prior", "soft_prompt", "shares", "plain"):
        if getattr(problem.recipe, option):
            raise InputError(
                f"--{option.replace('_', '-')} is for one label a row. Drop it, or --multi-label."
            )
    if declared(build("ranker", ranker)).flaw:
        raise InputError("This ranker is for one label a row. Drop --ranker, or --multi-label.")


def _check(
    problem: Problem, stages: Sequence[Stage], default: Sequence[Stage], options: Mapping[str, Any]
) -> None:
    """Refuse the settings that contradict each other."""
    recipe, now = problem.recipe, settings_of(stages)
    for stage in stages:
        stage.as_table()  # This makes its components, and so refuses their bad settings.
    for stage in with_fields(_missing_from(stages), options):
        if stage.is_on:
            tasks = _TASKS_OF.get(type(stage), "a classifier with --labels")
            raise InputError(f"The stage {stage.name} is for {tasks}, and no other task.")
    if "wording" in options and not settings_of(default)["wording"]:
        raise InputError("--wording is for facts under a template with [X] and [Y] alone. Drop it.")
    needs_a_refit = (recipe.unlabelled is not None or recipe.shares is not None) and not recipe.multi_label
    if needs_a_refit and "shares" not in now:
        raise InputError("--unlabelled and --shares are for a classifier with --labels. Drop them.")
    has_more = now.get("prior") or now.get("soft_prompt")
    if not (now["generators"] or "generators" in options or has_more or now["rounds"] > 1):
        raise InputError("The baseline has no rivals. Give prompts or a generator, or evaluate it alone.")
    if len(problem.loaders) > 1 and (has_more or recipe.plain or recipe.revision or recipe.prediction_budget):
        raise InputError(
            "--plain, --prior, --soft-prompt, --prediction-budget and --revision are for one model. "
            "Give it as --model."
        )
    if now.get("soft_prompt") and now["prediction_budget"]:
        raise InputError(
            "A soft prompt joins the ensemble after its cost is settled. Drop --prediction-budget."
        )
    if now.get("soft_prompt") and (now.get("calibrate") == "debias" or recipe.scoring == "sentence"):
        raise InputError(
            "A soft prompt goes with neither --calibrate=debias nor --scoring=sentence. Drop one."
        )
    if now.get("calibrate") == "debias" and any(isinstance(one, FitHead) and one.is_on for one in stages):
        raise InputError("A head learns which answers are common. Drop --refit, or --calibrate=debias.")
    if (options.get("prior") or options.get("soft_prompt")) and not now.get("validation"):
        raise InputError("A prior or soft prompt is kept only if validation supports it. Raise --validation.")
    if "refiners" in options and bool(options["refiners"]) != (now["rounds"] > 1):
        raise InputError("Refiners make the templates of later rounds. Give some, and --rounds=2 or more.")
    if needs_a_refit and not now.get("refit"):
        raise InputError("--unlabelled and --shares are for the refit. Drop them, or --no-refit.")
    if now.get("shares") is not None:
        read_shares(now["shares"], label_space(problem.task))
