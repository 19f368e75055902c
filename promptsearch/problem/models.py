"""From a name, a folder, a server's address or a back end to the models of a run."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, cast, get_args

from promptsearch.backends.base import Backend, require
from promptsearch.backends.loading import (
    DEFAULT_MODEL_FOR_ENTAILMENT,
    DEFAULT_MODEL_FOR_NAMES,
    DEFAULT_MODEL_FOR_QUESTIONS,
    LOADED_HERE,
    is_server,
    load_model,
    warn_of_idle_loading,
)
from promptsearch.choices import Scoring
from promptsearch.config.recipe import Loading
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, ModelError, unknown
from promptsearch.idle import excusing, warn_of_idle
from promptsearch.records import Progress
from promptsearch.tasks.facts import FACTS
from promptsearch.tasks.labels import Classification, NamedClasses, label_keys
from promptsearch.tasks.own_metric import OwnMetric
from promptsearch.tasks.starters import MOST_LABELS_LISTED
from promptsearch.tasks.task import Task

Model = Backend | str | os.PathLike[str] | Callable[[], Backend]
"""A back end; or a name, a folder or a loader, to be loaded only once the other inputs prove sound."""
Load = Callable[..., Backend]
Prompts = Data | Mapping[str, float]
"""A prompt file, a list of templates, or a mapping from templates to weights."""
# An entailment model reads a text once for each label.
_MOST_LABELS_ENTAILED = 3


def loading_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options of `load_model` out of others."""
    return {key: value for key, value in options.items() if key in Loading.model_fields}


def model_loader(
    options: Mapping[str, Any], progress: Progress, task: Task | None = FACTS, load: Load | None = None
) -> Callable[[], Backend]:
    """Make a function that loads the `model` of these options, or else the task's default one."""

    has_own_metric = task is not None and any(isinstance(metric, OwnMetric) for metric in task.metrics)

    @excusing(["concurrency"] if has_own_metric else [])
    def loaded() -> Backend:
        model, loading = options.get("model"), loading_options(options)
        if not isinstance(model, str | os.PathLike | None):
            if options.get("workers") or options.get("scheduler"):
                raise InputError("For a model that is loaded already, give the workers to load_model.")
            backend = open_model(model, task=task)
            warn_of_idle(loading, LOADED_HERE, model=backend.name)
            return backend
        progress("Loading the model", 0, None)
        backend = (load or load_model)((task or FACTS).default_model if model is None else model, **loading)
        if load:  # It may keep a model from a time when warnings were muted.
            warn_of_idle_loading(backend, loading)
        return backend

    return loaded


def model_loaders(
    options: Mapping[str, Any],
    progress: Progress,
    task: Task,
    load: Load | None = None,
    searches: bool = True,
) -> list[Callable[[], Backend]]:
    """Make a `model_loader` for each of a run's models. Only one that `searches` may have several."""
    if not searches:
        return [model_loader(options, progress, task, load)]
    models = listed_models(options.get("model"))
    if models == [None] and isinstance(task, NamedClasses):
        models = _models_for_names(task)
    if len(models) > 1 and not isinstance(task, Classification):
        raise InputError("Give one model. Only a classifier with --labels can have several.")
    return [model_loader({**options, "model": model}, progress, task, load) for model in models]


def _models_for_names(task: Task) -> list[str]:
    """Give an embedding model and, if the labels are few, one that reads a text together with them."""
    labels = len(label_keys(task.labels) - label_keys([task.none_label] if task.none_label else None))
    if task.multi_label or labels > MOST_LABELS_LISTED:
        return [DEFAULT_MODEL_FOR_NAMES]
    if labels <= _MOST_LABELS_ENTAILED:
        return [DEFAULT_MODEL_FOR_NAMES, DEFAULT_MODEL_FOR_ENTAILMENT]
    return [DEFAULT_MODEL_FOR_NAMES, DEFAULT_MODEL_FOR_QUESTIONS]


def listed_models(models: Any) -> list[Any]:
    """Several are a list, or names with commas between them."""
    if isinstance(models, str) and not is_server(models) and not os.path.isdir(models):  # noqa: PTH112
        return list(map(str.strip, models.split(",")))
    return (list(models) or [None]) if isinstance(models, list | tuple) else [models]


def open_model(model: Model, scoring: Scoring | None = None, task: Task | None = FACTS) -> Backend:
    """Load it if need be, and check that it can do the task. Without `scoring`, it scores as it did."""
    if scoring not in (None, *get_args(Scoring)):
        raise unknown("scoring", scoring, get_args(Scoring))
    backend: Any = load_model(model) if isinstance(model, str | os.PathLike) else model
    if inspect.isfunction(backend):
        parameters = inspect.signature(backend).parameters.values()
        if any(
            parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
            for parameter in parameters
        ):
            raise ModelError(
                "A function of texts is no model. Give a model's name, a server's address or what load_model "
                "returns. To test a function, use stress or certify."
            )
        backend = backend()
    if task and task.writes:
        require(backend, "generate", f"The task {task.name} needs a causal or sequence-to-sequence model.")
    elif scoring == "reply":
        require(backend, "generate", "Drop --scoring, or choose a model that writes.")
    elif task and "generate" not in getattr(backend, "abilities", ()):
        require(backend, "score", "Choose a model that gives probabilities.")
    return cast("Backend", backend.scored_by(scoring) if scoring else backend)
