"""The cells of a study on one model: data sets by recipes by random seeds, and by folds."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from promptsearch.choices import name_of, setting_key
from promptsearch.config.files import read_recipe
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Method, Recipe, Shorthands
from promptsearch.config.shorthands import shots_of
from promptsearch.data.answer_lists import Shared
from promptsearch.data.sampling import OwnSeed, folds_of, hold_out, sample
from promptsearch.data.tables import Part
from promptsearch.errors import InputError, warn
from promptsearch.scoring.calibration import ON_INPUTS
from promptsearch.studies.probing.benchmarks import Options
from promptsearch.studies.probing.data_sets import DataSet, for_relation, kept_in_memory
from promptsearch.template import Template
from promptsearch.usage import Ledger, keeping

NAMED_RECIPES: dict[str, Options] = {
    "manual": {},
    "search": {"preset": "standard"},
    "mined": {"generators": ["mining"]},
    "soft": {"generators": [], "soft_prompt": True},
}
_OF_SHOTS = ("shots", "shot_choice", "shot_order", "shots_from")
SEARCHING = {*Method.model_fields, *Shorthands.model_fields} - {"controls", "combine", *_OF_SHOTS}
# With any of these, two recipes would not be tested on the same rows and answers.
_OF_THE_GRID = {"model", "test", "relation", "answers", "match", "limit", "seed", "test_seed", "dry_run"}
_OF_THE_GRID |= {"input_column", "answer_column", *Loading.model_fields}
_OF_A_FILE = {*_OF_THE_GRID, "train", "sweep", "description", "format", "model_fingerprint", "asked"}


@dataclass(frozen=True)
class NamedRecipe:
    name: str
    options: Options
    fallbacks: Options = field(default_factory=dict)
    """What a file has for its own rows. It holds only where the data set has no such option."""

    @property
    def searches(self) -> bool:
        return not SEARCHING.isdisjoint(self.options)

    @property
    def takes_a_corpus(self) -> bool:
        generators = self.options.get("generators")
        return self.searches and (generators is None or "mining" in map(name_of, generators))

    def reads_training_rows(self, shared: Options) -> bool:
        options = shared | self.options
        draws_shots = bool(options.get("shots")) and "shots_from" not in options
        return self.searches or draws_shots or options.get("calibrate") in ON_INPUTS


class Split(NamedTuple):
    fold: int | None
    rows: Options
    """Its `test` rows, their `limit`, and any `train` rows that are not the data set's own."""
    tested: int


@dataclass(frozen=True)
class Cell:
    data: DataSet
    recipe: NamedRecipe
    template: Template | None
    """None leaves it to the recipe or the task."""
    seed: int
    split: Split
    test_seed: int

    def __str__(self) -> str:
        fold = "" if self.split.fold is None else f", fold {self.split.fold}"
        return f"{self.data.name}, {self.recipe.name}, seed {self.seed}{fold}"

    def options(self) -> Options:
        """Give those of its search, or of its evaluation."""
        data, recipe = self.data, self.recipe
        options = data.options | self.split.rows | {"seed": self.seed, "test_seed": self.test_seed}
        options |= {"template": self.template, "answers": data.answers and Shared(data.answers)}
        options |= {"task": data.task.name} if data.task.instructs and "task" not in options else {}
        options |= {key: value for key, value in recipe.fallbacks.items() if options.get(key) is None}
        if recipe.searches:
            options |= {} if recipe.takes_a_corpus else {"corpus": None}
            return options | for_relation(recipe.options, data.name)
        options = {"controls": "none"} | options | {"prompts": None} | for_relation(recipe.options, data.name)
        reads_train = recipe.reads_training_rows(data.options) or options["controls"] != "none"
        idle = {*SEARCHING, *_OF_SHOTS, *["train"] * (not reads_train)}
        return {key: value for key, value in options.items() if key not in idle} | {
            "shots": shots_of(options)
        }


def named_recipes(given: Any, shared: Options) -> list[NamedRecipe]:
    """With none given, the study's own options are its one recipe."""
    searching = {key: value for key, value in shared.items() if key in SEARCHING}
    if given is None:
        return [NamedRecipe("search" if searching else "manual", searching)]
    if isinstance(given, Mapping):
        listed = [(str(name), source) for name, source in given.items()]
    else:
        sources = [given] if isinstance(given, str | os.PathLike) else list(given)
        if not all(isinstance(source, str | os.PathLike) for source in sources):
            raise InputError(
                'Give each recipe a name, as in recipes={"manual": {}, "quick": {"preset": "quick"}}.'
            )
        listed = [(Path(source).stem, source) for source in sources]
    if not listed or len(dict(listed)) < len(listed):
        raise InputError("Give at least one recipe, and no two of one name.")
    recipes = [_read(name, source) for name, source in listed]
    if searching and not any(recipe.searches for recipe in recipes):
        raise InputError(
            f"--{next(iter(searching)).replace('_', '-')} is for a search, and no recipe is one."
        )
    if "corpus" in shared and not any(recipe.takes_a_corpus for recipe in recipes):
        raise InputError("--corpus is for the generator mining, which no recipe has.")
    return recipes


def _read(name: str, source: Any) -> NamedRecipe:
    """Of a file only the method is taken, since it was written for rows and a model of its own."""
    if isinstance(source, str) and source in NAMED_RECIPES and not Path(source).is_file():
        return NamedRecipe(name, NAMED_RECIPES[source])
    if not isinstance(source, Mapping):
        with keeping(Ledger()):
            stored = read_recipe(source, {}).given()
        fallbacks: Options = {key: stored.pop(key) for key in ("template", "labels", "task") if key in stored}
        method = {key: value for key, value in stored.items() if key not in _OF_A_FILE}
        return NamedRecipe(
            name, method if SEARCHING.intersection(method) else method | {"preset": "standard"}, fallbacks
        )
    options = kept_in_memory({setting_key(key): value for key, value in source.items()})
    if "ensembler" in options:
        options["ensemble"] = options.pop("ensembler")
    if fixed := sorted(_OF_THE_GRID.intersection(options)):
        raise InputError(
            f"The recipe {name} would not compare with its own {fixed[0]}. Give that to the study."
        )
    return NamedRecipe(name, checked(Recipe, options, f"The recipe {name}").given())


@dataclass(frozen=True)
class Grid:
    recipes: list[NamedRecipe]
    seeds: Sequence[int]
    limit: int | None
    test_seed: int
    folds: int | None

    def needs_training_rows(self, shared: Options) -> bool:
        return any("train" not in own.options and own.reads_training_rows(shared) for own in self.recipes)

    def splits(self, data: DataSet) -> tuple[list[Split], int]:
        """Also count the test rows of any split that is left out, since none of them can be scored."""
        listed, splits, lost = None if data.answers is None else set(data.answers), [], 0
        limit = self.limit and math.ceil(self.limit / (self.folds or 1))
        for fold, tested in self._test_places(data):
            drawn = sample([data.rows[place] for place in sorted(tested)], limit, self.test_seed)
            usable = [
                row for row in drawn if row.input and (listed is None or listed.intersection(row.answers))
            ]
            if not usable or (listed is not None and len(listed) < 2):
                part = data.name if fold is None else f"fold {fold} of {data.name}"
                warn(f"Left out {part}, which has no fact to score or no two answers.")
                lost += len(drawn)
                continue
            rows = {"test": Part(data.options["test"], tested)} if len(tested) < data.size else {}
            if others := frozenset(data.rows) - tested:
                rows["train"] = Part(data.options["test"], others)
            splits.append(Split(fold, {**rows, "limit": limit}, len(usable)))
        return splits, lost

    def cells(self, data: DataSet, splits: Sequence[Split], distinct: Sequence[Template]) -> Iterator[Cell]:
        """`distinct` are those of the data set's templates that the model can tell apart."""
        for recipe in self.recipes:
            templates: Sequence[Template | None] = [data.baseline] if recipe.searches else distinct or [None]
            if "template" in recipe.options or ("prompts" in recipe.options and not recipe.searches):
                templates = [None]
            for template, seed, split in product(templates, self.seeds, splits):
                yield Cell(data, recipe, template, seed, split, self.test_seed)

    def check(self, data: DataSet) -> None:
        for recipe in self.recipes:
            for_relation(recipe.options, data.name)
            is_worded = data.templates or "template" in recipe.options | recipe.fallbacks
            if data.task.needs_template and not (
                is_worded or ("prompts" in recipe.options and not recipe.searches)
            ):
                raise InputError(
                    f"{data.name} has no template. Give --template, or --prompts with one for each relation."
                )

    def _test_places(self, data: DataSet) -> list[tuple[int | None, frozenset[int]]]:
        rows, seed = list(data.rows.values()), OwnSeed(self.test_seed)
        if self.folds:
            if any("train" in options for options in (data.options, *(own.options for own in self.recipes))):
                raise InputError(
                    "--folds takes the training rows out of the data itself. Drop it, or --train."
                )
            if len({row.input for row in rows}) < self.folds:
                raise InputError(f"{data.name} has fewer inputs than {self.folds} folds. Lower --folds.")
            fold_of = dict(zip(data.rows, folds_of(rows, self.folds, seed), strict=True))
            return [
                (fold + 1, frozenset(at for at in fold_of if fold_of[at] == fold))
                for fold in range(self.folds)
            ]
        if "train" in data.options or not self.needs_training_rows(data.options):
            return [(None, frozenset(data.rows))]
        held = {row.input for row in hold_out(rows, seed)[1]}
        return [(None, frozenset(place for place, row in data.rows.items() if row.input in held))]
