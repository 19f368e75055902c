"""One trial: a search under some settings, judged on validation rows."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import optuna
from optuna.trial import BaseTrial, FixedTrial, TrialState

from promptsearch.backends.loading import load_model
from promptsearch.calls import current_call, keeping
from promptsearch.choices import DEFAULT, as_table, name_of, setting_key
from promptsearch.config.files import RecipeSource, read_recipe
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.config.shorthands import PERTURBING, expanded, robust_ranker
from promptsearch.declarations import declared
from promptsearch.errors import InputError, StorageError, muting_warnings, unknown
from promptsearch.evaluation.result import Result
from promptsearch.generators.base import Generator, SearchState
from promptsearch.optimize.pool import is_optional, made
from promptsearch.optimize.search import run_search
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.relations import with_data
from promptsearch.rankers.robust import Robust
from promptsearch.records import Candidate, Progress, no_progress
from promptsearch.registry import build
from promptsearch.runs.context import open_run, take_run_options
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.sweeps.figures import Judgement, OwnObjective, macro_shares
from promptsearch.sweeps.layout import OBJECTIVES, Direction, direction_of
from promptsearch.sweeps.rows import has_labels, probe_rows, set_aside
from promptsearch.sweeps.space import SweepSpace
from promptsearch.tasks.grading import ungraded
from promptsearch.tasks.own_metric import OwnMetric, listed_metrics, names_code
from promptsearch.template import Template

_ROWS_BETWEEN_PRUNINGS = 25
_MODELS_HELD = 2
_MODEL = "model"
_MEANS_OVER_ROWS = ("accuracy", "macro_accuracy", "probe_accuracy")
Objectives = str | OwnObjective | Sequence[str | OwnObjective] | None
OWN, RESAMPLED = "own", "resampled"
"""A trial's attributes: whether it has the recipe's own settings; its first objective on resampled rows."""


class Objective:
    """A recipe's [sweep] table as a function for an Optuna study. It never scores a test row.

    Each of the `objectives` is a metric that a result reports, such as "accuracy" or "macro_f1"; one of
    "robust_accuracy", "probe_accuracy" and "prompts"; or a function to maximise, which gets a trial's
    predictions on the validation rows. With one that is a mean over rows, each validation row is reported as
    a step, which suits `optuna.pruners.WilcoxonPruner`.
    `overrides` are named like a recipe's keys, and fix those settings.
    """

    def __init__(
        self,
        recipe: RecipeSource,
        objectives: Objectives = None,
        **overrides: Any,
    ) -> None:
        self._run_options = take_run_options(overrides)
        # Under Optuna's own loop no run is in progress, yet the caps must cover all trials.
        self._call = current_call()
        with keeping(self._call):
            base = read_recipe(recipe, overrides)
        if base.dry_run:
            raise InputError("A sweep has no dry run. Cost one trial with: promptsearch search --dry-run")
        self.space = SweepSpace(
            base,
            {
                "ensemble" if key == "ensembler" else key
                for key, value in overrides.items()
                if value is not None
            },
        )
        self.base = with_data(base)
        named = _objectives(objectives, self.base)
        self.objectives = tuple(named)
        self.functions = {name: function for name, function in named.items() if function}
        if "model" in self.space.axes and (base.labels, base.answers, self.base.task) == (None, None, None):
            raise InputError("Models are compared on the same answers. List them with --answers.")
        self.rows = set_aside(self.base, labelled="probe_accuracy" not in self.objectives)
        self._robust: Robust | None = None
        if "robust_accuracy" in self.objectives:
            self._robust = build("ranker", {"seed": self.base.seed} | as_table(robust_ranker(self.base)))
        self.progress: Progress = self._run_options.get("progress", no_progress)
        self._load = lru_cache(_MODELS_HELD)(load_model)
        self._proposals: dict[str, list[Candidate | Template | str]] = {}

    @property
    def directions(self) -> list[Direction]:
        """For `optuna.create_study`."""
        return list(map(direction_of, self.objectives))

    def __call__(self, trial: optuna.Trial) -> float | tuple[float, ...]:
        with keeping(self._call):
            return self._tried(trial)

    def _tried(self, trial: optuna.Trial) -> float | tuple[float, ...]:
        recipe = self.recipe_of(trial).replace(test=self.rows.withheld, limit=None)
        with muting_warnings():
            recipe = expanded(recipe)
            generators = recipe.generators and list(map(self._remembering, recipe.generators))
            result = self._run(recipe.replace(generators=generators))
        if "probe_accuracy" in self.objectives and not result.recipe.label_free:
            raise InputError("probe_accuracy is for searches without labels. Use --ranker=sensitivity.")
        _require_the_same_model(trial, result)
        trial.set_user_attr("prompts", result.predictor.prompts)
        with open_run(**self._run_options) as run:
            scorer = run.scorer(result.predictor.backend, shown=result.predictor.shown)
            try:
                values = self._judge(trial, result.predictor, scorer)
            finally:
                trial.set_user_attr("queries", result.cost.queries + scorer.meter.queries)
        return values if len(values) > 1 else values[0]

    def search(self, params: dict[str, Any]) -> Result:
        """The search with one trial's `params`, on all training rows and with the test rows. Run it once.

        With no `params`, it has the recipe's own settings.
        """
        with keeping(self._call):
            return self._run(self.recipe_with(params))

    def recipe_with(self, params: dict[str, Any]) -> Recipe:
        fixed = FixedTrial(params)
        fixed.set_user_attr(OWN, not params)
        return self.recipe_of(fixed)

    def recipe_of(self, trial: BaseTrial) -> Recipe:
        is_own = trial.user_attrs.get(OWN)
        values = self.space.base.given() | {"sweep": None} if is_own else self.space.suggest(trial)
        recipe = checked(Recipe, values, "A trial")
        ranker = recipe.ranker or (None if "probe_accuracy" in self.objectives else "accuracy")
        if name_of(ranker) == "accuracy" and not is_own and (shared := self.space.shared_race()):
            recipe = recipe.replace(ranker=shared | as_table(ranker or {}))
        if name_of(recipe.ranker) != "robust" and (self._robust or "ranker" in self.space.axes):
            recipe = recipe.replace(**dict.fromkeys(PERTURBING))
        return with_data(recipe)

    def _run(self, recipe: Recipe) -> Result:
        return run_search(recipe, self._load, **self._run_options)

    def _remembering(self, generator: Any) -> Any:
        """Mining and translation take long, and the score cache does not hold them."""
        if generator == DEFAULT or is_optional(generator):
            return generator
        ready = made(generator)
        return _Remembered(ready, self._proposals) if declared(ready).repeatable else generator

    def _judge(self, trial: optuna.Trial, predictor: Predictor, scorer: Scorer) -> tuple[float, ...]:
        if "probe_accuracy" in self.objectives:
            rows = probe_rows(ScoreTable(scorer, predictor.space.as_given(), ungraded(self.rows.validation)))
        else:
            rows = self.rows.graded(predictor.space, self.base.match or "row")
        trial.set_user_attr("rows", {"scored": len(rows.examples), "skipped": len(rows.skipped)})
        shares = macro_shares(rows)
        reported = shares if self.objectives == ("macro_accuracy",) else np.ones(len(shares))
        answers = Answers()
        while (start := len(answers)) < len(shares):
            answers += predictor.answer(
                scorer, rows.part(range(start, min(start + _ROWS_BETWEEN_PRUNINGS, len(shares))))
            )
            for loss, count in (
                ("truncated", answers.count_of("truncated")),
                ("unanswered", answers.unanswered),
            ):
                if count:
                    trial.set_user_attr(loss, count)
            if len(self.objectives) == 1 and self.objectives[0] in _MEANS_OVER_ROWS:
                for row, answer in enumerate(answers[start:], start):
                    trial.report(answer.share * float(reported[row]), row)
                if len(answers) < len(shares) and trial.should_prune():
                    raise optuna.TrialPruned
        versions = [answers.ratio]
        if self._robust:
            perturbed = self._robust.versions(
                rows, predictor.ensemble.templates, predictor.space, scorer.meter
            )
            versions += [predictor.answer(scorer, version).ratio for version in perturbed]

        judged = Judgement(rows, answers, versions, predictor, self._robust, self.functions)
        trial.set_user_attr(RESAMPLED, judged.resampled(self.objectives[0]))
        return tuple(map(judged.figure, self.objectives))


def _require_the_same_model(trial: BaseTrial, result: Result) -> None:
    """Trials on other weights under one name would not compare."""
    recipe = result.recipe
    name = f"{recipe.model} {recipe.model_settings | {'device': ''}}"
    trial.set_user_attr(_MODEL, {name: recipe.model_fingerprint})
    for other in trial.study.get_trials(deepcopy=False) if isinstance(trial, optuna.Trial) else ():
        known = other.user_attrs.get(_MODEL, {}).get(name)
        if other.state == TrialState.COMPLETE and known not in (None, recipe.model_fingerprint):
            raise StorageError(
                f"The study was begun with other weights under the name {recipe.model}. Restore those, or "
                "begin another with --study."
            )


class _Remembered:
    def __init__(self, generator: Generator, proposals: dict[str, list[Candidate | Template | str]]) -> None:
        self._generator, self._proposals = generator, proposals
        vars(self).update(vars(declared(generator)))

    def generate(self, state: SearchState) -> Iterable[Candidate | Template | str]:
        if (key := repr((self._generator, state.seed_template))) not in self._proposals:
            self._proposals[key] = list(self._generator.generate(state))
        return self._proposals[key]


def _objectives(asked: Objectives, settings: Recipe) -> dict[str, OwnObjective | None]:
    """Give each one's name, with its function if it is the user's."""
    labelled = (
        not declared(build("ranker", settings.ranker)).label_free if settings.ranker else has_labels(settings)
    )
    named: dict[str, OwnObjective | None] = {}
    for given in listed_metrics(asked) or ["accuracy" if labelled else "probe_accuracy"]:
        if callable(given) or names_code(given):
            own: Any = OwnMetric.of(given)
            if (name := re.split("[:.]", own.name)[-1]) in named or name in OBJECTIVES:
                raise InputError(f"There is an objective named {name} already. Rename your function.")
            named[name] = own.function
        elif (name := setting_key(given)) in OBJECTIVES:
            named[name] = None
        else:
            raise unknown("objective", name, [*OBJECTIVES, "module:function"])
    if next(iter(named)) == "prompts":
        raise InputError(
            "The first objective picks the winner, so prompts cannot be it. Put that after another."
        )
    if "probe_accuracy" in named and (settings.labels is None or set(named) - {"probe_accuracy", "prompts"}):
        raise InputError("probe_accuracy needs --labels, and goes with no other accuracy.")
    return named
