"""From settings to a search."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import load_model
from promptsearch.errors import InputError
from promptsearch.evaluation.result import Result
from promptsearch.generators.base import Generator
from promptsearch.optimize.registry import as_table, build
from promptsearch.optimize.relation_data import describe_origin, for_relation
from promptsearch.optimize.search import search
from promptsearch.optimize.settings import PERTURBING, Settings, read_settings
from promptsearch.prediction.few_shot import shots_from_flags
from promptsearch.prediction.loading import Loading
from promptsearch.records import Named, Progress, no_progress
from promptsearch.tasks.registry import choose_task
from promptsearch.usage import accounted

_SHOTS = ("shots", "shot_choice", "shot_order", "shots_from")
# The settings that `search` takes under another name or in another form. It takes the rest as they are.
_TRANSLATED = {
    *("format", "description", "sweep", "model", *Loading.model_fields, *_SHOTS, "ranker", *PERTURBING),
    *("generators", "corpus", "paraphrase", "pivots", "ensemble", "top_k", "combine", "refiners", "writer"),
}


@dataclass(frozen=True)
class Plan:
    settings: Settings
    origin: str
    """One line that says where the data comes from."""
    loader: Callable[..., Backend] = load_model
    adapt: Callable[[Generator], Generator] = lambda generator: generator
    """Applied to each generator that the settings name."""

    def run(
        self,
        *,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_gb: float | None = None,
        progress: Progress = no_progress,
    ) -> Result:
        settings = self.settings
        task = choose_task(settings.task, settings.labels)

        plain = {key: value for key, value in settings if key not in _TRANSLATED and value is not None}
        generators = _generators(settings)
        return search(
            settings.loader(settings.model, progress, settings.labels, task, self.loader),
            shots=shots_from_flags(*(getattr(settings, key) for key in _SHOTS)),
            generators=generators and list(map(self.adapt, generators)),
            refiners=None if settings.refiners is None else _built(settings.refiners, settings),
            ranker=_ranker(settings),
            ensembler=as_table(settings.ensemble or {})
            | as_table({"top_k": settings.top_k, "combine": settings.combine}),
            cache_dir=cache_dir,
            cache_gb=cache_gb,
            progress=progress,
            **plain,
        )


def plan_search(recipe: str | os.PathLike[str] | None, **overrides: Any) -> Plan:
    return plan_for(read_settings(recipe, overrides))


def plan_for(given: Settings) -> Plan:
    full = given
    is_told, worded = given.answers is not None or given.relation is not None, given.template is not None
    if task := choose_task(given.task, given.labels, given.train, is_told=is_told, worded=worded):
        full = given.model_copy(update={"task": given.task or task.name})
    elif given.relation is not None and given.labels is None:
        mines = any(as_table(each).get("name") == "mining" for each in given.generators or ())
        full = for_relation(given, given.relation, mines=mines)
    if missing := [key for key in ("template", "train")[bool(task) :] if getattr(full, key) is None]:
        raise InputError(
            f"Give --{' and --'.join(missing)}, or a recipe, --task or --relation that supplies it."
        )
    return Plan(full, describe_origin(full, given))


@accounted()
def run_recipe(
    recipe: str | os.PathLike[str],
    *,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
    **overrides: Any,
) -> Result:
    """Run a TOML file, or a shipped recipe by name. `overrides` are named like its keys.

    `model` may also be a back end, and `train` and `test` rows in memory.
    """
    return plan_search(recipe, **overrides).run(cache_dir=cache_dir, cache_gb=cache_gb, progress=progress)


def ranks_robustly(settings: Settings) -> bool:
    return as_table(settings.ranker or {}).get("name") == "robust"


def robust_ranker(settings: Settings) -> dict[str, Any]:
    """With the flags that are meant for it."""
    own = as_table(settings.ranker or {}) if ranks_robustly(settings) else {"name": "robust"}
    return own | as_table({key: getattr(settings, key) for key in PERTURBING})


def _ranker(settings: Settings) -> Named | None:
    if ranks_robustly(settings):
        return robust_ranker(settings)
    if given := [key for key in PERTURBING if getattr(settings, key) is not None]:
        raise InputError(f"--{given[0]} is for --ranker robust. To test a result, use: promptsearch stress")
    return settings.ranker


def _generators(settings: Settings) -> list[Any] | None:
    """None leaves them to the ranker's defaults."""
    tables = [as_table(each) for each in settings.generators or ()]
    if settings.generators is None and settings.corpus is not None:
        tables.append({"name": "mining"})
    names = [table.get("name") for table in tables]
    if ("mining" in names) != (settings.corpus is not None):
        raise InputError("--corpus and the generator mining go together. Give both or neither.")
    if (settings.paraphrase or settings.pivots) and "back-translation" not in names:
        tables.append({"name": "back-translation"})
    if settings.writer and "rewriting" not in [
        *names,
        *(as_table(each).get("name") for each in settings.refiners or ()),
    ]:
        tables.append({"name": "rewriting"})
    made = _built(tables, settings)
    return made if made or settings.generators is not None else None


def _built(generators: Sequence[Named], settings: Settings) -> list[Any]:
    """Each with the flags that are meant for it."""
    extras = {
        "rewriting": as_table({"model": settings.writer}),
        "mining": {"corpus": settings.corpus},
        "back-translation": as_table({"of": settings.paraphrase, "pivots": settings.pivots}),
    }
    tables = map(as_table, generators)
    return [build("generator", table | extras.get(str(table.get("name")), {})) for table in tables]
