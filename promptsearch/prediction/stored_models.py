"""The models of a stored predictor: those that it names, or others that are given in their place."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import load_model, model_name
from promptsearch.config.recorded import STORED_LOADING
from promptsearch.errors import InputError, ModelError, counted, warn
from promptsearch.prediction.inputs import Model, listed_models, open_model
from promptsearch.prediction.predictor_file import StoredPredictor
from promptsearch.tasks.task import Task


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
            model = load_model(model or name, **{**(saved if is_own else {}), **asked})
        backend = open_model(model, stored.scoring, task)
        if backend.fingerprint() != fingerprint:
            warn(
                f"The predictor was fitted on {name} but is used with {backend.name}, whose weights, "
                "tokenizer or precision differ. Its prompts and calibration may not suit that model."
            )
        return backend

    own = opened(first, stored.model, stored.fingerprint, stored.model_dump(include=set(STORED_LOADING)))
    replacing = dict(zip(others, rest, strict=False))
    return own, {
        name: opened(replacing.get(name), name, fingerprint, {"dtype": stored.dtype})
        for name, fingerprint in others.items()
    }
