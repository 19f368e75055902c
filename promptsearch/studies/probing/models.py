"""A study's models. Each is loaded once, when its turn comes."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from promptsearch.backends.base import Backend, require, with_revision
from promptsearch.backends.loading import FOR_SERVERS, LOADED_HERE, is_server, load_tokens, model_name
from promptsearch.errors import InputError
from promptsearch.idle import excusing, warn_of_idle
from promptsearch.problem.models import listed_models, model_loaders, open_model
from promptsearch.records import Progress
from promptsearch.studies.probing.common_answers import Speller
from promptsearch.studies.probing.data_sets import DataSet
from promptsearch.tasks.labels import NamedClasses

_NOT_FOR_SERVERS = dict.fromkeys(("device", "dtype", "workers", "scheduler"))


class Models:
    """All are checked at once, so that a bad one costs no work. Of named ones, only the tokenizers load."""

    def __init__(
        self, given: Any, loading: Mapping[str, Any], data_sets: Sequence[DataSet], progress: Progress
    ) -> None:
        named = _named(given)
        self._entries = [entry for _, entry in named]
        if not self._entries:
            raise InputError("Give at least one model.")
        if loading.get("revision") and len(self._entries) > 1:
            raise InputError("--revision is for one model. Give each of several its own, as NAME@REVISION.")
        if all(map(is_server, self._entries)):
            warn_of_idle({name: loading.get(name) for name in _NOT_FOR_SERVERS}, LOADED_HERE)
        task, labels = data_sets[0].task, data_sets[0].options.get("labels")
        self._task = task.fitted((), labels) if isinstance(task, NamedClasses) and labels else task
        self._loading, self._progress = loading, progress
        self._opened: dict[int, list[Backend]] = {}
        self.spellers = [
            speller for place in range(len(self)) for speller in self._spellers(place, data_sets)
        ]
        self.names: list[str] = []
        for place, (name, entry) in enumerate(named):
            opened = [with_revision(backend) for backend in self._opened.get(place, ())]
            name = name or ",".join(opened or map(model_name, listed_models(entry)))
            self.names.append(f"{name} ({place + 1})" if name in self.names else name)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[tuple[str, list[Backend]]]:
        """The caller must let go of each before it asks for the next."""
        self.spellers.clear()
        for place in range(len(self)):
            if place:
                gc.collect()  # Frees the last one.
            yield self.names[place], self._opened.pop(place) if place in self._opened else self._open(place)

    def _open(self, place: int) -> list[Backend]:
        entry = self._entries[place]
        options = {**self._loading, "model": entry, **(_NOT_FOR_SERVERS if is_server(entry) else {})}
        with excusing(FOR_SERVERS if any(map(is_server, self._entries)) else ()):
            loaders = model_loaders(options, self._progress, self._task)
            return [open_model(load, task=self._task) for load in loaders]

    def _spellers(self, place: int, data_sets: Sequence[DataSet]) -> list[Speller]:
        names = listed_models(self._entries[place])
        if len(self) > 1 and all(
            isinstance(name, str | os.PathLike) and not is_server(name) for name in names
        ):
            return [Speller(tokens.spell, tokens.whole_words) for tokens in map(load_tokens, names)]
        self._opened[place] = backends = self._open(place)
        for backend in (backend for backend in backends if "list words" not in backend.abilities):
            for data in (
                data for data in data_sets if data.answers
            ):  # A server may refuse a template or a list.
                row = next(iter(data.rows.values()), None)
                clozes = [template.fill("a", row.columns) for template in data.templates if row]
                open_model(backend, data.options.get("scoring")).count_texts(clozes, data.answers or ())
        return [Speller(backend.spell, partial(_words, backend)) for backend in backends]


def _named(given: Any) -> list[tuple[str | None, Any]]:
    """Give each model with the name that the user chose for it: a mapping's key, or as in before=MODEL."""
    if isinstance(given, Mapping):
        return [(str(name), model) for name, model in given.items()]
    named: list[tuple[str | None, Any]] = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        found = isinstance(entry, str) and not Path(entry).exists() and re.fullmatch(r"([^/=]+)=(.+)", entry)
        named.append((found[1], found[2]) if found else (None, entry))
    return named


def _words(backend: Backend) -> Sequence[str]:
    require(backend, "list words", "List the answers with --answers.")
    return backend.vocabulary()
