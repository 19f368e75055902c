"""A probing study: models by data sets by recipes by random seeds, on the same rows and answers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from promptsearch.backends.loading import DEFAULT_MODEL
from promptsearch.calls import current_call, entry_point, spending
from promptsearch.choices import Scoring
from promptsearch.config.options import Section, checked
from promptsearch.config.recipe import Loading
from promptsearch.data import locate
from promptsearch.data.files import as_path
from promptsearch.data.groups import groups_of, own_columns
from promptsearch.data.tables import describe, is_path
from promptsearch.errors import InputError
from promptsearch.idle import warn_of_idle
from promptsearch.problem.models import Model, open_model
from promptsearch.runs.context import Run, open_run, take_run_options
from promptsearch.runs.folder import CELLS_FOLDER, RESULT_FILE, claim_folder
from promptsearch.runs.stored import read_folder
from promptsearch.studies.probing.benchmarks import Benchmark, Options, find_benchmark
from promptsearch.studies.probing.cells import CellRunner
from promptsearch.studies.probing.common_answers import with_common_answers
from promptsearch.studies.probing.data_sets import DataSet, kept_in_memory, of_benchmark, of_own, own_options
from promptsearch.studies.probing.grid import Grid
from promptsearch.studies.probing.growth import require_all_of
from promptsearch.studies.probing.models import Models
from promptsearch.studies.probing.named_recipes import checked_options, named_recipes
from promptsearch.studies.probing.record import Probing
from promptsearch.studies.probing.turns import Turns
from promptsearch.studies.probing.unhelpful_names import without_helpful_names
from promptsearch.studies.recipes import study_settings

_ONE_OR_MORE = BeforeValidator(
    lambda given: list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
)


class _Unset(int):
    """A default that leaves a study's file its own value."""


_USUAL_SEED = _Unset(0)


class _Axes(Section):
    benchmark: Any
    models: Any = None
    relations: Annotated[list[str] | None, _ONE_OR_MORE] = None
    recipes: Any = None
    seeds: Annotated[list[int] | None, _ONE_OR_MORE, Field(min_length=1)] = None
    folds: Annotated[int | None, Field(ge=2)] = None
    limit: Annotated[int | None, Field(ge=1)] = None
    seed: int = 0
    data_folder: Any = None
    by: str | None = None
    layers: bool = False
    dry_run: bool = False


@entry_point
def probe(
    benchmark: Any,
    models: Model | Sequence[Model] | Mapping[str, Model] | None = None,
    *,
    relations: Sequence[str] | None = None,
    recipes: Mapping[str, Any] | Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    folds: int | None = None,
    by: str | None = None,
    layers: bool | None = None,
    scoring: Scoring | None = None,
    limit: int | None = None,
    seed: int = _USUAL_SEED,
    data_folder: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Probing:
    """Run each recipe on each model and data set. If it is interrupted, the same call resumes.

    Args:
        benchmark: A name such as "trex", "bear" or "wiki-uni"; rows, which may name their relations; a path
            with {relation} in it; a mapping from names to rows, or to options such as `train`, `test` and
            `template`; or a TOML file with all of these settings.
        models: One, a list, or a mapping from names of your own. "NAME@REVISION" is a checkpoint. They are
            loaded one at a time. An answer that any of them cannot spell is left out for all, with its facts.
        relations: Some of the relations or data sets; by default all.
        recipes: "manual" (the default), "negated", "search", "mined", "soft" or files; or a mapping from
            names to those or to options. One with no option of a search tests the templates as they are.
        seeds: The random seeds of the recipes. The test rows are the same under all.
        folds: Cross-validate, for data with no test rows of their own.
        by: A column of the rows. The figures are also given for each of its values, or its quartiles.
        layers: Also read the answer from each layer, by the logit lens and by a linear probe.
        limit, seed: Test on a sample of this many rows of each data set, drawn by this random seed.
        data_folder: By default that of PROMPTSEARCH_DATA, or your own.
        out: A folder for the study, in which each search is kept as it ends.
        options: Those of `search` and `load_model`, for every cell; and `dry_run`.
    """
    axes = {"models": models, "relations": relations, "recipes": recipes, "seeds": seeds, "folds": folds}
    rows = {"limit": limit, "seed": None if seed is _USUAL_SEED else seed, "data_folder": data_folder}
    settings = settings_of(
        benchmark, axes | rows | {"scoring": scoring, "by": by, "layers": layers} | options
    )
    is_kept = not settings.get("dry_run")
    if not is_kept:
        warn_of_idle({"out": out})
    with claim_folder(out, again=True) if out is not None and is_kept else nullcontext() as folder:
        study = run_grid(settings, folder)
        if folder:
            study.write(folder)
    return study


def settings_of(benchmark: Any, given: Mapping[str, Any]) -> Options:
    if is_path(benchmark) and os.fspath(benchmark).lower().endswith(".toml"):
        return study_settings(benchmark, "probe", given)
    return study_settings(None, "probe", {"benchmark": benchmark, **given})


def run_grid(settings: Options, folder: Path | None) -> Probing:
    settings = dict(settings)
    run_options = take_run_options(settings)
    axes = checked(_Axes, {key: settings.pop(key) for key in _Axes.model_fields if key in settings})
    shared, loading = _shared(settings)
    seeds = list(dict.fromkeys(axes.seeds or [axes.seed]))
    grid = Grid(
        named_recipes(axes.recipes, own_options(axes.benchmark) | shared),
        seeds,
        axes.limit,
        axes.seed,
        axes.folds,
        axes.layers,
    )
    benchmark = find_benchmark(axes.benchmark)
    current_call().tables = {}
    with open_run(**run_options) as run:
        data_sets, filters = _data_sets(axes, benchmark, shared, grid, run)
        _hold_to_all_caps(grid, data_sets)
        models = Models(axes.models, loading, data_sets, run.progress)
        turns = Turns(grid, list(with_common_answers(data_sets, models.spellers)), run, len(models))
        turns.warn_of_idle_options(shared, has_seeds=bool(axes.seeds))
        if folder and (folder / RESULT_FILE).is_file():
            require_all_of(read_folder(folder), folder, grid, data_sets, models.names)
        cache = {key: value for key, value in run_options.items() if key != "progress"}
        for name, backends in models:
            if loading.get("shortlist") and not turns.takes_a_shortlist(backends):
                warn_of_idle({"shortlist": loading["shortlist"]}, model=name)
            runner = CellRunner(backends, name, folder, cache, run.progress)
            (turns.rehearse if axes.dry_run else turns.run_cells)(runner)
            del backends, runner
        found = turns.findings(
            axes.by, by_size=bool(benchmark and benchmark.weighs_by_size), is_dry=axes.dry_run
        )
    if folder:
        (folder / CELLS_FOLDER).mkdir(exist_ok=True)  # It lets a later call go on here.
    return Probing(
        benchmark=benchmark.name if benchmark else _described(axes.benchmark),
        **axes.model_dump(include={"limit", "seed", "folds", "by"}),
        seeds=seeds,
        filters=filters,
        **found,
        **run.report(turns.choosing),
    )


def _shared(settings: Options) -> tuple[Options, Options]:
    """Part the options of every cell from those of loading a model."""
    remedies = {"model": "models", "relation": "relations", "test": "the first argument", "test_seed": "seed"}
    for key in settings.keys() & remedies:
        raise InputError(f"A study takes no {key}. Give that as {remedies[key]}.")
    given = checked_options(kept_in_memory(settings))
    loading = {key: given.pop(key) for key in Loading.model_fields if key in given}
    return given, loading


def _data_sets(
    axes: _Axes, benchmark: Benchmark | None, shared: Options, grid: Grid, run: Run
) -> tuple[list[DataSet], dict[str, int] | None]:
    root, filters = as_path(axes.data_folder or locate.data_folder()), None
    if benchmark is None:
        data_sets = list(of_own(axes.benchmark, root, axes.relations, shared))
    else:
        reads_facts = grid.needs_training_rows(shared) or str(shared.get("answers")) == "train"
        wants_facts = reads_facts and "train" not in shared and not grid.folds
        train = {"train": benchmark.training_facts(root)} if wants_facts else {}
        data_sets = list(of_benchmark(benchmark, root, axes.relations, shared | train))
    if benchmark and benchmark.name == "lama-uhn":
        data_sets, filters = without_helpful_names(data_sets, lambda: run.scorer(open_model(DEFAULT_MODEL)))
    for data in data_sets:
        grid.check(data)
    if axes.by:  # A bad column is refused before any work.
        rows = (row for data in data_sets for row in data.rows.values())
        groups_of([{**row.columns, **own_columns(row)} for row in rows], axes.by)
    return data_sets, filters


def _hold_to_all_caps(grid: Grid, data_sets: Sequence[DataSet]) -> None:
    """The strictest cap of any part holds for the study. Only its own replace those of a recipe's file."""
    account = spending()
    own = account.caps
    for options in [
        *(recipe.fallbacks | own | recipe.options for recipe in grid.recipes),
        *(data.options for data in data_sets),
    ]:
        account.tighten(options)


def _described(data: Any) -> str:
    return ", ".join(map(str, data)) if isinstance(data, Mapping) else describe(data)
