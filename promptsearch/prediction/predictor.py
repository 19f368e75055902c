"""An ensemble of templates with its answers and its model: what a search is for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, get_args

import numpy as np

from promptsearch import migrations
from promptsearch.calls import entry_point, loader, spending
from promptsearch.choices import Calibrate, Combine, Scoring
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Recipe
from promptsearch.config.recorded import STORED_LOADING
from promptsearch.data.answer_lists import Answers, Labels
from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import as_path
from promptsearch.data.sampling import shuffled
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, muting_warnings, unknown, warn
from promptsearch.idle import excusing, warn_of_idle
from promptsearch.prediction.fitted import FittedPrompts
from promptsearch.prediction.predictor_file import (
    StoredPredictor,
    StoredPrompt,
    StoredShots,
    read_member,
    read_stored,
    write_stored,
)
from promptsearch.prediction.stored_models import fits_hold, stored_models
from promptsearch.prediction.stream import predictions
from promptsearch.problem.idle_options import idle_options
from promptsearch.problem.models import Model, Prompts, open_model
from promptsearch.problem.opening import Problem, open_problem
from promptsearch.records import Example, Progress, no_progress
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import backend_of
from promptsearch.scoring.reading import reading_of
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.base import ReplySpace, Space
from promptsearch.tasks.demonstrations import Demonstrations, Shots
from promptsearch.tasks.grading import ungraded
from promptsearch.tasks.labels import Label, LabelSpace
from promptsearch.tasks.lama import LAMA, Lama
from promptsearch.tasks.own_metric import MetricFunction
from promptsearch.tasks.registry import NamedTask, choose_task, task_record
from promptsearch.tasks.spaces import answer_space
from promptsearch.tasks.task import BareTask, Task
from promptsearch.template import MORE_THAN_WORDS, Prompt, Template
from promptsearch.variables import Variables


class Predictor(FittedPrompts):
    """Get one from a result, from `Predictor.load`, or from `Predictor.from_prompts`."""

    @classmethod
    @loader
    def from_prompts(
        cls,
        model: Model,
        template: Prompt | None = None,
        *,
        prompts: Prompts | None = None,
        task: NamedTask | None = None,
        answers: Answers = None,
        labels: Labels | None = None,
        combine: Combine = "log-linear",
        metric: str | MetricFunction | None = None,
        max_tokens: int | None = None,
        relation: str | None = None,
        scoring: Scoring | None = None,
        shots: Shots | None = None,
        seed: int = 0,
        input_column: str | None = None,
        answer_column: str | None = None,
        variables: Variables | None = None,
    ) -> "Predictor":
        """A predictor of one template, or of several with their weights, with no search.

        With neither, it has the task's own templates. The columns are those of the shots' rows.
        """
        options: dict[str, Any] = {"model": model, "template": template, "prompts": prompts, "task": task}
        options |= {"answers": answers, "labels": labels, "metric": metric, "max_tokens": max_tokens}
        options |= {"relation": relation, "scoring": scoring, "shots": shots, "seed": seed}
        options |= {"input_column": input_column, "answer_column": answer_column, "combine": combine}
        options |= {"variables": variables}
        predictor = cls.of(problem := open_problem(checked(Recipe, options), "predict"))
        with excusing(["combine"]):  # Its default cannot be told from a choice.
            warn_of_idle(idle_options(problem))
        return predictor

    @classmethod
    @loader
    def load(
        cls,
        path: str | os.PathLike[str],
        model: Model | Sequence[Model] | None = None,
        *,
        task: Task | None = None,
        **options: Any,
    ) -> "Predictor":
        """Open a run folder or a saved predictor, with its own model unless given another.

        The options are those of `load_model`, for a model that is named. `task` is for one of your own class.
        A predictor with members on several models takes a list of them, in the order of its search.
        """
        checked(Loading, options)
        stored = read_stored(as_path(path))
        task = (task or choose_task(stored.task, stored.labels)).judged_by({"max_tokens": stored.max_tokens})
        task = task.predicting(stored.none_label, multi_label=stored.multi_label)
        backend, others = stored_models(stored, model, options, task)
        members = {prompt.template: read_member(prompt, as_path(path), others) for prompt in stored.prompts}
        ensemble = Ensemble(
            {members[prompt.template]: prompt.weight for prompt in stored.prompts}, stored.combine
        )
        space: Space
        if stored.labels is None:
            space = (
                ReplySpace(task)
                if task.writes
                else answer_space(task.among(map(str, stored.answers)), backend)
            )
        else:
            labels = (Label.of(label.label, label.words, label.found) for label in stored.labels)
            space = LabelSpace(tuple(labels), task).checked(backend.spell)
        seed = None if stored.seed_template is None else Template(stored.seed_template)
        biases = {
            members.get(text) or Template(text): np.array(bias, np.float32)
            for text, bias in stored.biases.items()
            # A head or a further model that earned no weight is no member, but may have left its bias.
            if text in members or not MORE_THAN_WORDS.search(text)
        }
        shown = stored.shots.opened() if stored.shots else None
        prior = None if stored.prior is None else np.array(stored.prior, np.float32)
        loaded = cls(
            backend,
            ensemble,
            space,
            seed,
            frozenset(stored.chosen_on),
            stored.calibrate,
            biases,
            shown,
            prior,
            Confidence(stored.temperature, stored.threshold),
            stored.named_columns,
            stored.variables,
        )
        if not fits_hold(stored, backend, members):
            return loaded._uncalibrated()
        readings = [
            (model := backend_of(template, backend), reading_of(model, template, space.words))
            for template in [*ensemble.templates, *filter(None, [seed])]
        ]
        if warning := migrations.why_fits_are_void(stored, readings):
            warn(warning)
            with muting_warnings():
                return loaded._uncalibrated()
        settings = backend.settings()
        asked_alike = all(
            settings.get(name, default) == str(getattr(stored, name) or default)
            for name, default in (("style", "auto"), ("shortlist", ""))
        )
        if not asked_alike:
            warn("The predictor was fitted with another --style or --shortlist, so its scores may differ.")
        return loaded if asked_alike and list(space.answers) == stored.answers else loaded._uncalibrated()

    def changed(
        self,
        *,
        answers: Answers = None,
        labels: Labels | None = None,
        combine: Combine | None = None,
        scoring: Scoring | None = None,
        metric: str | MetricFunction | None = None,
        max_tokens: int | None = None,
    ) -> "Predictor":
        """The same prompts, with other answers or labels, or combined, scored or judged another way."""
        options = {"answers": answers, "labels": labels, "combine": combine, "scoring": scoring}
        recipe = checked(Recipe, options | {"metric": metric, "max_tokens": max_tokens})
        return self.applied_to(open_problem(recipe, "predict", fitted=self))

    @entry_point
    def calibrated(
        self,
        method: Calibrate,
        train: Data | None = None,
        *,
        seed: int = 0,
        relation: str | None = None,
        input_column: str | None = None,
        **run_options: Unpack[RunOptions],
    ) -> "Predictor":
        """The same prompts, calibrated afresh. Of `train`, only the inputs are read."""
        reader = self.reader({"input_column": input_column, "relation": relation})
        examples = [] if train is None else reader.all(train, "unread")
        if method not in ON_INPUTS:
            warn_of_idle({"train": train, "seed": seed})
        if not reader.finds_relation([train], examples):
            warn_of_idle({"relation": relation})
        with open_run(**run_options) as run:
            return self.calibrated_on(run.scorer(self.backend, shown=self.shown), method, examples, seed)

    def __repr__(self) -> str:
        among = f", among {counted(len(self.answers), 'answer')}" * bool(self.answers)
        return f"<Predictor: {counted(len(self.prompts), 'prompt')} on {self.backend.name}{among}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file that names the model, and beside it any vectors as safetensors."""
        write_stored(self.stored(), self.ensemble.templates, as_path(path))

    def predict(self, data: Data, **options: Any) -> list[dict[str, Any]]:
        """Each row's fields, with `prediction` and `confidence`. The options are those of `stream`."""
        return list(self.stream(data, **options))

    @entry_point
    def stream(
        self,
        data: Data,
        *,
        scores: bool = False,
        top_k: int | None = None,
        input_column: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_gb: float | None = None,
        progress: Progress = no_progress,
    ) -> Iterator[dict[str, Any]]:
        """Predict a file, a table or a list of inputs, a chunk at a time.

        `scores` adds every answer's log score, before calibration and prior. `top_k` adds so many of the best
        answers as `top`, with the scores that decided. A row with no input gets None for a prediction.
        """
        if top_k is not None and top_k < 1:
            raise InputError(f"--top-k must be 1 or more, not {top_k}.")
        if (scores or top_k) and isinstance(self.space, ReplySpace):
            flag = "--scores" if scores else "--top-k"
            raise InputError(f"Written answers have no scores. Drop {flag}; each row has its reply.")
        examples = self.reader({"input_column": input_column}).unlabelled(data)
        with ScoreCache(cache_dir, cache_gb) as cache:
            yield from predictions(
                self, examples, describe(data), cache, progress, scores=scores, top_k=top_k
            )
        spending().warn_if_idle()

    # The rest is not public.

    def stored(self) -> StoredPredictor:
        kept = {*STORED_LOADING, "scoring", "back_end"}
        settings: dict[str, Any] = {
            name: value for name, value in self.backend.settings().items() if name in kept
        }
        task = None if isinstance(self.space.task, BareTask) else task_record(self.space.task)
        task = {"name": LAMA.name} if isinstance(self.space.task, Lama) else task
        most = self.space.task.max_tokens
        return StoredPredictor(
            model=self.backend.name,
            **settings,
            fingerprint=self.backend.fingerprint(),
            seed_template=self.seed_template.text if self.seed_template else None,
            combine=self.ensemble.combine,
            prompts=[StoredPrompt.of(*member) for member in self.ensemble.weights.items()],
            answers=list(self.answers),
            task=task,
            max_tokens=None if task or most == Task.max_tokens else most,
            labels=self.label_records(),
            none_label=self.space.task.none_label,
            multi_label=self.space.task.multi_label,
            calibrate=self.calibrate,
            biases={str(template): bias.tolist() for template, bias in self.biases.items()},
            prior=None if self.prior is None else self.prior.tolist(),
            temperature=self.confidence.temperature,
            threshold=self.confidence.threshold,
            shots=StoredShots.of(self.shown) if self.shown else None,
            chosen_on=sorted(self.chosen_on),
            named_columns=dict(self.named_columns),
            variables=self.variables,
        )

    @classmethod
    def of(cls, problem: Problem) -> "Predictor":
        """Make one of a problem's template or prompts, or else of its task's own templates."""
        problem.require_one_wording()
        weights = problem.prompts
        if not weights:
            templates = problem.wording or problem.space.task.starting()
            weights = dict.fromkeys(templates, 1 / len(set(templates)))
        return cls(
            problem.models[0],
            Ensemble(weights, problem.recipe.combine or "log-linear"),
            problem.space,
            problem.baseline,
            shown=problem.shown,
            named_columns=problem.reader.named,
            variables=problem.variables,
        )

    def applied_to(self, problem: Problem) -> "Predictor":
        """Give the same prompts under a problem's options. What was fitted under others is dropped."""
        recipe, space = problem.recipe, problem.space
        # Its own labels keep the words that the search found for them.
        known = [(own.answers, own.words) for own in (self.space, self.space.as_given())]
        if (space.answers, space.words) in known:
            changed = replace(self, space=self.space.of(space.task))
        else:
            changed = replace(self, space=space)._uncalibrated()
        if recipe.scoring not in (None, self.backend.settings().get("scoring", "slot")):
            changed = replace(changed, backend=open_model(self.backend, recipe.scoring))._uncalibrated()
        if recipe.shots is not None:
            changed = changed.showing(problem.shown)
        ensemble = Ensemble(changed.ensemble.weights, recipe.combine or self.ensemble.combine)
        return replace(changed, ensemble=ensemble, seed_template=problem.baseline or self.seed_template)

    @property
    def comparable_baseline(self) -> list[Template]:
        """The baseline, unless it came after the calibration and so has no bias of its own."""
        baseline = self.seed_template
        return [baseline] if baseline and (baseline in self.biases or not self.biases) else []

    def with_template(self, template: Template) -> "Predictor":
        return replace(self, ensemble=Ensemble({template: 1.0}))

    def showing(self, shown: Demonstrations | None) -> "Predictor":
        return replace(self, shown=shown)._uncalibrated()

    def calibrated_on(
        self, scorer: Scorer, method: Calibrate, train: Sequence[Example], seed: int
    ) -> "Predictor":
        if method not in get_args(Calibrate):
            raise unknown("calibration", method, get_args(Calibrate))
        if method in ON_INPUTS:
            train = shuffled([replace(example, answers=()) for example in train], seed)
        table = open_table(scorer, self.space, ungraded(train), method)
        templates = [*self.ensemble.templates, *([self.seed_template] if self.seed_template else [])]
        biases = table.fit_biases(templates, table.calibration_rows)
        return replace(self._without_fits(), calibrate=method, biases=biases)

    def reader(self, options: Mapping[str, Any]) -> ExampleReader:
        """Give the reader of its rows, under any columns, labels and relation among these options."""
        named = {key: options.get(key) for key in ("input_column", "answer_column", "labels", "relation")}
        return open_problem(checked(Recipe, named), "predict", fitted=self).reader

    def _uncalibrated(self) -> "Predictor":
        if self.biases:
            warn("The calibration is for other answers or settings, and is dropped. --calibrate fits one.")
        if self.heads:
            warn("The refit is for other labels or settings, and is dropped. Search again for a new one.")
        return replace(
            self._without_fits(),
            ensemble=self.prompts_alone or Ensemble({self.seed_template or Template(self.heads[0].text): 1.0})
            if self.heads
            else self.ensemble,
            # Debiasing is fitted to nothing, and so suits any answers.
            calibrate="debias" if self.calibrate == "debias" else "none",
            biases={},
        )

    def _without_fits(self) -> "Predictor":
        if self.prior is not None:
            warn(
                "The thresholds are for other labels or settings, and are dropped. A row gets its best label."
                if self.space.task.multi_label
                else "The answer prior is for other answers or settings, and is dropped."
            )
        if self.confidence != Confidence():
            warn("The temperature and threshold are for other answers or settings, and are dropped.")
        return replace(self, prior=None, confidence=Confidence())
