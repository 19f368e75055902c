"""How a model is loaded, as flags and every kind of recipe give it."""

import os
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import load_model
from promptsearch.errors import InputError
from promptsearch.prediction.inputs import default_model, open_model
from promptsearch.records import Progress, Style
from promptsearch.tasks.task import Task


class Loading(BaseModel):
    """The options of `load_model`. None leaves one to its default."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    device: str | None = None
    dtype: str | None = None
    revision: str | None = None
    style: Style | None = None
    shortlist: int | None = None
    concurrency: int | None = None
    timeout: float | None = None
    workers: int | None = None
    scheduler: Any = None

    def loading_options(self) -> dict[str, Any]:
        return {key: value for key in Loading.model_fields if (value := getattr(self, key)) is not None}

    def loader(
        self,
        model: Any,
        progress: Progress,
        labels: object = None,
        task: Task | None = None,
        load: Callable[..., Backend] = load_model,
    ) -> Callable[[], Backend]:
        """To be called once the other inputs prove sound. The labels and the task tell the default model."""

        def loaded() -> Backend:
            named = default_model(labels, task) if model is None else model
            if not isinstance(named, str | os.PathLike):
                if self.workers or self.scheduler:
                    raise InputError("For a model that is loaded already, give the workers to load_model.")
                return open_model(named, task=task)
            progress("Loading the model", 0, None)
            return load(named, **self.loading_options())

        return loaded
