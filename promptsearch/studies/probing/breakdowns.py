"""A probing study's estimates beyond its summaries: references, groups, layers and unchanged answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptsearch.data.groups import groups_of
from promptsearch.metrics.ratios import Ratio
from promptsearch.runs.estimates import CHANCE, COMMONEST, Axes, Measured, measured
from promptsearch.runs.pairing import Prediction, Tested, as_ratio
from promptsearch.studies.probing.figures import Ran, grouped
from promptsearch.studies.probing.layers import Layered
from promptsearch.studies.probing.layout import SCORE, UNCHANGED


@dataclass(frozen=True)
class Breakdowns:
    """Every figure weighs the relations as the summaries do."""

    cells: Mapping[tuple[str, str], Sequence[Ran]]
    """By model and recipe."""
    weights: Mapping[str, float]
    by: str | None

    def estimates(self, layered: Mapping[str, Sequence[Layered]]) -> Iterator[Measured]:
        rows: Sequence[Prediction]
        for (model, recipe), cells in self.cells.items():
            axes, rows = (
                {"model": model, "recipe": recipe},
                [row for cell in cells for row in cell.predictions],
            )
            for group, own in self._by_group(rows).items():
                yield from self._line(axes | {"group": group}, SCORE, own)
            if unchanged := list(self._against_the_first_recipe(model, recipe)):
                yield from self._line(axes, UNCHANGED, unchanged)
        for name, rows in self._references().items():
            yield from measured({}, {name: self._ratio(rows).value})
            for group, own in self._by_group(rows).items():
                yield from measured({"group": group}, {name: self._ratio(own).value})
            for relation, own in _by_relation(rows).items():
                yield from measured({"relation": relation}, {name: self._ratio(own).value})
        for model, seen in layered.items():
            yield from self._by_layer(model, seen)

    def _by_layer(self, model: str, seen: Sequence[Layered]) -> Iterator[Measured]:
        for reading, layers in seen[0].is_right.items():
            for layer in range(len(layers)):
                axes: Axes = {"model": model, "layer": layer}
                rows = [row | {"correct": is_right[reading][layer]} for row, is_right in seen]
                yield from self._line(axes, reading, rows)
                for group, own in self._by_group(rows).items():
                    yield from self._line({**axes, "group": group}, reading, own)
                for relation, own in _by_relation(rows).items():
                    yield from self._line({**axes, "relation": relation}, reading, own)

    def _against_the_first_recipe(self, model: str, recipe: str) -> Iterator[Prediction]:
        """Give its rows, as right where they have the answer that the first recipe gave in the like cell."""
        first = next(iter(self.cells))[1]
        ours, theirs = (grouped(self.cells[model, name], _place) for name in (recipe, first))
        for place, cells in ours.items() if recipe != first else ():
            for cell, other in zip(cells, theirs[place], strict=False):  # They differ in their templates.
                answers = {(row["row"], row["input"]): row["prediction"] for row in other.predictions}
                for row in cell.predictions:
                    is_same = row["prediction"] == answers.get((row["row"], row["input"]))
                    yield _scored(row, is_same and row["prediction"] is not None)

    def _references(self) -> dict[str, list[Prediction]]:
        """Give the rows as a guess and each relation's commonest answer would score, if answers compete."""
        cells = next(iter(self.cells.values()))
        if not all(cell.score.answers and cell.score.macro_accuracy is not None for cell in cells):
            return {}
        sizes = {cell.score.relation: cell.score.answers for cell in cells}
        commonest = {
            relation: Counter(row["answer"] for row in rows).most_common(1)[0][0]
            for relation, rows in _by_relation(self._rows.values()).items()
        }
        rows = self._rows.values()
        return {
            CHANCE: [_scored(row, 1 / sizes[row["relation"]]) for row in rows],
            COMMONEST: [_scored(row, row["answer"] == commonest[row["relation"]]) for row in rows],
        }

    @cached_property
    def _rows(self) -> dict[tuple[Any, ...], Prediction]:
        """Each test row once."""
        return {_key(row): row for cells in self.cells.values() for cell in cells for row in cell.predictions}

    @cached_property
    def _group_of(self) -> dict[tuple[Any, ...], tuple[int, str]]:
        """Each row's group, as its place and name. All relations share the bounds of the quartiles."""
        keys = list(self._rows)
        cells = [row.get("columns", {}) | row.get("fields", {}) for row in self._rows.values()]
        groups = groups_of(cells, self.by) if self.by else {}
        return {keys[place]: group for group in enumerate(groups) for place in groups[group[1]]}

    def _by_group(self, rows: Sequence[Prediction]) -> dict[str, list[Prediction]]:
        if not self.by:
            return {}
        groups = grouped(
            (row for row in rows if _key(row) in self._group_of), lambda row: self._group_of[_key(row)]
        )
        return {name: groups[number, name] for number, name in sorted(groups)}

    def _line(self, axes: Axes, measure: str, rows: Sequence[Prediction]) -> list[Measured]:
        ratio = self._ratio(rows)
        return measured(axes, {measure: ratio}, rows=len(ratio.gained))

    def _ratio(self, rows: Sequence[Prediction]) -> Ratio:
        return as_ratio(Tested(rows, "score", self.weights))


def _by_relation(rows: Iterable[Prediction]) -> dict[str, list[Prediction]]:
    return grouped(rows, lambda row: row["relation"])


def _scored(row: Prediction, score: float) -> Prediction:
    return {**row, "gained": float(score), "possible": 1}


def _key(row: Prediction) -> tuple[Any, ...]:
    return row["relation"], row["row"], row["input"]


def _place(cell: Ran) -> tuple[Any, ...]:
    return cell.score.relation, cell.score.seed, cell.score.fold
