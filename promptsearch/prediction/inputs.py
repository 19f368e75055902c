"""What searches, evaluations and predictors all begin with: a model and some templates."""

import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, cast, get_args

from promptsearch.backends.base import Backend, require
from promptsearch.backends.loading import DEFAULT_MODELS_FOR_NAMES, is_server, load_model
from promptsearch.choices import Combine, Scoring
from promptsearch.config.recipe import Loading
from promptsearch.data.prompts import read_prompts
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, ModelError, unknown
from promptsearch.records import Progress
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.tasks.facts import FACTS
from promptsearch.tasks.labels import label_keys
from promptsearch.tasks.starters import MOST_LABELS_LISTED
from promptsearch.tasks.task import Task
from promptsearch.template import Prompt, as_template
from promptsearch.usage import refuse_unused, used

Model = Backend | str | os.PathLike[str] | Callable[[], Backend]
"""A back end; or a name, a folder or a loader, to be loaded only once the other inputs prove sound."""
Prompts = Data | Mapping[str, float]
"""A prompt file, a list of templates, or a mapping from templates to weights."""


def loading_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the options of `load_model` out of others."""
    return {key: value for key, value in options.items() if key in Loading.model_fields}


def model_loader(
    options: Mapping[str, Any],
    progress: Progress,
    task: Task = FACTS,
    load: Callable[..., Backend] = load_model,
) -> Callable[[], Backend]:
    """Make a function that loads the `model` of these options, or else the task's default one."""

    def loaded() -> Backend:
        model = options.get("model")
        if not isinstance(model, str | os.PathLike | None):
            if options.get("workers") or options.get("scheduler"):
                raise InputError("For a model that is loaded already, give the workers to load_model.")
            return open_model(model, task=task)
        progress("Loading the model", 0, None)
        return load(task.default_model if model is None else model, **loading_options(options))

    return loaded


def model_loaders(
    options: Mapping[str, Any], progress: Progress, task: Task, load: Callable[..., Backend] = load_model
) -> list[Callable[[], Backend]]:
    """Make a `model_loader` for each of a search's models."""
    models = listed_models(options.get("model"))
    if models == [None] and task.brings_templates:
        # The second is asked a question that lists the labels.
        can_list = task.labels is None or len(label_keys(task.labels)) <= MOST_LABELS_LISTED
        models = list(DEFAULT_MODELS_FOR_NAMES[: 1 + can_list])
    if len(models) > 1 and (task.instructs or not task.classifies):
        raise InputError("Give one model. Only a classifier with --labels can have several.")
    return [model_loader({**options, "model": model}, progress, task, load) for model in models]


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
    used("model")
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


def starting_ensemble(task: Task, combine: Combine) -> Ensemble:
    """Give the task's own templates equal weights."""
    templates = task.starting()
    return Ensemble(dict.fromkeys(templates, 1 / len(set(templates))), combine)


def given_ensemble(
    template: Prompt | None, prompts: Prompts | None, combine: Combine, relation: str | None, task: Task
) -> Ensemble | None:
    """None leaves it to the task."""
    if not task.needs_template and template is None and prompts is None:
        return None
    if template is not None and prompts is None:
        return Ensemble({as_template(template): 1.0}, combine)
    if prompts is not None and template is None:
        return Ensemble(read_prompts(prompts, relation), combine)
    raise InputError("Give either a template or prompts, or a task that has its own.")


def require_relation_used() -> None:
    """Call it once the rows are read. All of them would be scored, where the user asked for some."""
    refuse_unused("relation", "Name its column, as in --relation=prop=capital, or drop it.")
