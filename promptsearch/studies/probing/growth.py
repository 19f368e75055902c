"""A finished study may grow in its folder, but must not be lost under another."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from promptsearch.errors import StorageError, some
from promptsearch.evaluation.row_counts import row_record
from promptsearch.studies.probing.data_sets import DataSet
from promptsearch.studies.probing.grid import Grid
from promptsearch.studies.probing.record import Probing


def require_all_of(
    earlier: Probing, folder: Path, grid: Grid, data_sets: Sequence[DataSet], models: Sequence[str]
) -> None:
    """Refuse a call that lacks some of the study's cells, or that has other rows or templates."""
    if lacking := next(_lacking(earlier, grid, {data.name: data for data in data_sets}, models), None):
        raise StorageError(
            f"{folder} holds a study with {lacking}, which this call would replace. Include that, or "
            "choose another --out."
        )


def _lacking(
    earlier: Probing, grid: Grid, data_sets: dict[str, DataSet], models: Sequence[str]
) -> Iterator[str]:
    recipes = {recipe.name: recipe for recipe in grid.recipes}
    axes = {"model": models, "relation": data_sets, "recipe": recipes, "seed": grid.seeds}
    for cell in earlier.scores:
        yield from (
            f"the {axis} {getattr(cell, axis)}" for axis in axes if getattr(cell, axis) not in axes[axis]
        )
        data, recipe = data_sets[cell.relation], recipes[cell.recipe]
        templates = [recipe.options.get("template")] if recipe.is_worded else [*data.templates, data.baseline]
        templates = [recipe.worded(own) for own in data.templates] if recipe.negates else templates
        if any(templates) and cell.template not in map(str, templates):
            yield f"the template {some([cell.template])}"
        if cell.facts != len(data.rows):
            yield f"other rows of {data.name}"
    if (earlier.limit, earlier.seed, earlier.folds) != (grid.limit, grid.test_seed, grid.folds):
        yield "other test rows"
    if earlier.has_layers and not grid.layers:
        yield "--layers"
    rows = {
        (data.name, row.input, answer)
        for data in data_sets.values()
        for row in map(data.task.prepared, data.rows.values())
        for answer in row_record(row, multi_label=data.task.multi_label)["answers"] or [""]
    }
    for row in earlier.predictions:
        if (row["relation"], row["input"], row["answer"]) not in rows:
            yield f"other rows of {row['relation']}, such as {some([row['input']])}"
