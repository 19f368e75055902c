"""The models of a stored predictor: those that it names, or others that are given in their place."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from promptsearch import migrations
from promptsearch.backends.base import Backend
from promptsearch.backends.loading import LOADED_HERE, load_model, model_name
from promptsearch.config.recorded import STORED_LOADING
from promptsearch.errors import InputError, ModelError, counted, warn
from promptsearch.idle import excusing, warn_of_idle
from promptsearch.prediction.predictor_file import StoredPredictor
from promptsearch.problem.models import Model, listed_models, open_model
from promptsearch.scoring.members import SoftTemplate, backend_of
from promptsearch.tasks.task import Task
from promptsearch.template import Template


def stored_models(
    stored: StoredPredictor, given: Model | Sequence[Model] | None, options: Mapping[str, Any], task: Task
) -> tuple[Backend, dict[str, Backend]]:
    """Give the predictor's own, and by their stored names those of its other members."""
    others = {prompt.model: prompt.fingerprint for prompt in stored.prompts if prompt.model}
    first, *rest = listed_models(given)
    if len(rest) > len(others):
        raise InputError(f"The predictor uses {counted(len(others) + 1, 'model')}. Give no more.")
    if first is None and stored.back_end:
        raise ModelError(f"It was made with your own back end, a {stored.back_end}. Give that as the model.")
    asked = {name: value for name, value in options.items() if value is not None}

    def opened(model: Any, name: str, fingerprint: str | None, saved: Mapping[str, Any]) -> Backend:
        if model is None or isinstance(model, str | os.PathLike):
            is_own = model is None or model_name(model) == name
            with excusing(saved.keys() - asked.keys()):
                model = load_model(model or name, **{**(saved if is_own else {}), **asked})
        else:
            warn_of_idle(asked, LOADED_HERE)
        backend = open_model(model, stored.scoring, task)
        if not migrations.is_fingerprint_of(backend, fingerprint, stored):
            warn(
                f"The predictor was fitted on {name} but is used with {backend.name}, whose weights, "
                "tokenizer, settings or precision differ. Its prompts may not suit that model."
            )
        return backend

    own = opened(first, stored.model, stored.fingerprint, stored.model_dump(include=set(STORED_LOADING)))
    replacing = dict(zip(others, rest, strict=False))
    return own, {
        name: opened(replacing.get(name), name, fingerprint, {"dtype": stored.dtype})
        for name, fingerprint in others.items()
    }


def fits_hold(stored: StoredPredictor, own: Backend, members: Mapping[str, Template]) -> bool:
    """Tell whether the models still give the scores that any calibration, prior or head was fitted to.

    `members` holds each stored prompt's template, by its stored text.
    """
    hold = True
    for prompt in stored.prompts:
        member = members[prompt.template]
        backend = backend_of(member, own)
        name, fingerprint = prompt.model or stored.model, prompt.fingerprint or stored.fingerprint
        if _is_another_model(backend, name, fingerprint, stored):
            if isinstance(member, SoftTemplate):
                raise ModelError(
                    f"The soft prompt was tuned for the weights of {name}, and {backend.name} has others. "
                    "Use that model as it was, or search again."
                )
            hold = False
    return hold


def _is_another_model(backend: Backend, name: str, fingerprint: str, stored: StoredPredictor) -> bool:
    """Tell another model from the same one at another address, in another precision, or offloaded."""
    settings = backend.settings()
    if migrations.is_fingerprint_of(backend, fingerprint, stored) or not (
        stored.dtype or "dtype" in settings
    ):
        return False
    if backend.name != name:
        return True
    is_altered = "altered_by" in settings or " with " in fingerprint
    return not is_altered and settings.get("dtype") == stored.dtype
