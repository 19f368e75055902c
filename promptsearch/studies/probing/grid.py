"""The cells of a study on one model: data sets by recipes by random seeds, and by folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from promptsearch.config.shorthands import shots_of
from promptsearch.data.answer_lists import Shared
from promptsearch.data.sampling import folds_of, hold_out, sample
from promptsearch.data.tables import Part
from promptsearch.errors import InputError, warn
from promptsearch.problem.implied import needs_template
from promptsearch.studies.probing.benchmarks import Options
from promptsearch.studies.probing.data_sets import DataSet, for_relation
from promptsearch.studies.probing.named_recipes import OF_SHOTS, SEARCHING, NamedRecipe
from promptsearch.tasks.task import BareTask
from promptsearch.template import Template

LAYERS = NamedRecipe("layers", searches=False, fits_probes=True)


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
        shared = {key: value for key, value in data.options.items() if recipe.takes(key)}
        shared |= self.split.rows | {"seed": self.seed, "test_seed": self.test_seed}
        shared |= {"template": self.template, "answers": data.answers and Shared(data.answers)}
        shared |= (
            {"task": data.task.name} if not isinstance(data.task, BareTask) and "task" not in shared else {}
        )
        if recipe.searches:
            return for_relation(recipe.under(shared), data.name)
        options = {"controls": "none"} | for_relation(recipe.under(shared | {"prompts": None}), data.name)
        reads_train = recipe.reads_training_rows(data.options) or options["controls"] != "none"
        idle = {*SEARCHING, *OF_SHOTS, *["train"] * (not reads_train), *["template"] * ("prompts" in options)}
        return {key: value for key, value in options.items() if key not in idle} | {
            "shots": shots_of(options)
        }


@dataclass(frozen=True)
class Grid:
    recipes: list[NamedRecipe]
    seeds: Sequence[int]
    limit: int | None
    test_seed: int
    folds: int | None
    layers: bool = False

    def __post_init__(self) -> None:
        if self.limit and self.folds and self.limit < self.folds:
            raise InputError("The folds share the --limit, which leaves some with no row. Raise it.")

    @property
    def searches(self) -> bool:
        return any(recipe.searches for recipe in self.recipes)

    def needs_training_rows(self, shared: Options) -> bool:
        recipes = [*self.recipes, LAYERS] if self.layers else self.recipes
        return any("train" not in own.options and own.reads_training_rows(shared) for own in recipes)

    def splits(self, data: DataSet) -> tuple[list[Split], int]:
        """Also count the test rows of any split that is left out, since none of them can be scored."""
        listed, splits, lost = None if data.answers is None else set(data.answers), [], 0
        for fold, tested in self._test_places(data):
            limit = self.limit and len(range((fold or 1) - 1, self.limit, self.folds or 1))
            drawn = sample([data.rows[place] for place in sorted(tested)], limit, self.test_seed)
            usable = [
                row
                for row, reason in zip(drawn, data.task.reasons_to_skip(drawn), strict=True)
                if row.input and not reason and (listed is None or listed.intersection(row.answers))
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
        """`distinct` are those of the data set's templates that the model can tell apart.

        Beside a search, only its baseline is tested. The mean of several would pass for the search's gain.
        """
        shared = self._tested(data, distinct)
        for recipe in self.recipes:
            for template, seed, split in product([None] if recipe.is_worded else shared, self.seeds, splits):
                yield Cell(data, recipe, recipe.worded(template), seed, split, self.test_seed)

    def layered_cells(self, data: DataSet, splits: Sequence[Split]) -> list[Cell]:
        """Give those whose layers are read, if any: the data set's first template, in each split."""
        cells = [Cell(data, LAYERS, data.baseline, self.seeds[0], split, self.test_seed) for split in splits]
        return cells if self.layers else []

    def check(self, data: DataSet) -> None:
        for recipe in self.recipes:
            own = for_relation(recipe.under({}), data.name)
            for template in self._tested(data, data.templates):
                recipe.worded(template)
            if needs_template(data.task) and not (data.templates or recipe.is_worded or "template" in own):
                raise InputError(
                    f"{data.name} has no template. Give --template, or --prompts with one for each relation."
                )

    def _tested(self, data: DataSet, templates: Sequence[Template]) -> Sequence[Template | None]:
        return [data.baseline] if self.searches or not templates else templates

    def _test_places(self, data: DataSet) -> list[tuple[int | None, frozenset[int]]]:
        rows, seed = list(data.rows.values()), self.test_seed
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
