"""The models' turns at a study's cells, and what is gathered from them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptsearch.backends.base import Backend
from promptsearch.data import locate
from promptsearch.errors import InputError, counted, warn
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.losses import require_an_answer
from promptsearch.problem.models import open_model
from promptsearch.report.methods import in_words, method_sentences, scoring_of
from promptsearch.runs.context import Run
from promptsearch.runs.record import Record
from promptsearch.scoring.answers import UNLISTED_BY_SERVER, Judged
from promptsearch.scoring.reading import distinct_templates
from promptsearch.studies.probing.benchmarks import Options
from promptsearch.studies.probing.breakdowns import Breakdowns
from promptsearch.studies.probing.cells import CellRunner, check
from promptsearch.studies.probing.data_sets import DataSet
from promptsearch.studies.probing.estimate import estimate_of, rehearsed
from promptsearch.studies.probing.figures import Ran, comparisons, grouped, kept_of, summarise
from promptsearch.studies.probing.grid import Cell, Grid, Split
from promptsearch.studies.probing.layers import Layered, read_layers
from promptsearch.template import Template

# What differs between the warnings of one kind.
_PARTICULARS = re.compile(r"\(.*?\)|(?<!\w)'[^']*'|\"[^\"]*\"|\d[\d,.]*|s\b")


@dataclass
class Turns:
    grid: Grid
    data_sets: list[DataSet]
    run: Run
    models: int
    choosing: int = 0
    _ran: list[Ran] = field(default_factory=list)
    _layered: dict[str, list[Layered]] = field(default_factory=dict)
    _about: dict[str, dict[str, Any]] = field(default_factory=dict)
    _methods: dict[str, dict[str, None]] = field(default_factory=dict)
    _told: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    _settings: dict[str, set[Any]] = field(default_factory=dict)
    _rehearsed: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        splits = [self.grid.splits(data) for data in self.data_sets]
        self._left_out = sum(lost for _, lost in splits)
        self._splits: list[tuple[DataSet, list[Split]]] = [
            (data, own) for data, (own, _) in zip(self.data_sets, splits, strict=True) if own
        ]
        if not self._splits:
            raise InputError("No fact can be scored under all the models. Try them one by one.")
        for cell in (cell for cell in self._first_cells() if cell.recipe.searches):
            check(cell)

    def _first_cells(self) -> Iterator[Cell]:
        """One for each data set and recipe."""
        grid = replace(self.grid, seeds=self.grid.seeds[:1])
        return (
            cell for data, splits in self._splits for cell in grid.cells(data, splits[:1], data.templates[:1])
        )

    @property
    def _is_held_out(self) -> bool:
        return any("train" in split.rows for _, splits in self._splits for split in splits)

    def warn_of_idle_options(self, shared: Options, *, has_seeds: bool) -> None:
        pairs = [(recipe, data.options) for recipe in self.grid.recipes for data in self.data_sets]
        draws = any(recipe.reads_training_rows(own) or "shots" in recipe.under(own) for recipe, own in pairs)
        if not draws:
            warn_of_idle({"seeds": has_seeds})
        idle = {
            key: "every recipe has its own" for key in shared if all(key in own.options for own, _ in pairs)
        }
        if self.grid.test_seed and not (self.grid.limit or self._is_held_out):
            if has_seeds:
                idle["seed"] = "the recipes have --seeds, and no test rows are sampled or held out"
            elif not (draws or self.grid.layers):
                warn_of_idle({"seed": self.grid.test_seed})
        tested = [cell.options() for cell in self._first_cells()]
        if (
            "train" in shared
            and str(shared.get("answers")) != "train"
            and not (self.grid.layers or any("train" in own for own in tested))
        ):
            idle["train"] = "no recipe reads training rows"
        if (
            self.grid.searches
            and any(data.options.get("prompts") for data in self.data_sets)
            and not any("prompts" in own for own in tested)
        ):
            idle["prompts"] = (
                "only a baseline is tested beside a search, and no recipe takes the others as rivals"
            )
        for key, reason in idle.items():
            warn(f"--{key.replace('_', '-')} has no effect here, since {reason}.")

    def takes_a_shortlist(self, backends: Sequence[Backend]) -> bool:
        """Tell whether any cell is scored in a way that takes a text for each answer."""
        scorings = {cell.options().get("scoring") for cell in self._first_cells()}
        return any(
            open_model(backend, scoring).takes_a_shortlist for backend in backends for scoring in scorings
        )

    def rehearse(self, runner: CellRunner) -> None:
        self._rehearsed.update(rehearsed(runner, self._cells(runner.backends[0])))
        if self.grid.layers:
            warn("The dry run leaves out --layers, which reads each test row again, and the training rows.")

    def run_cells(self, runner: CellRunner) -> None:
        cells, before = self._cells(runner.backends[0]), len(self._ran)
        self._about[runner.name] = {"fingerprint": ",".join(own.fingerprint() for own in runner.backends)}
        for backend in runner.backends:
            self.run.note(backend)
        for data, splits in self._splits:
            for cell in self.grid.layered_cells(data, splits):
                self._layered.setdefault(runner.name, []).extend(read_layers(runner, cell, self.run))
        for number, cell in enumerate(cells, 1):
            model = f"Model {len(self._about)} of {self.models}, cell" if self.models > 1 else "Cell"
            record, cost, folder = runner.run(cell, f"{model} {number} of {len(cells)}: ")
            self.run.add(cost)
            self.choosing += cost.choosing
            self._ran.append(kept_of(runner.name, cell, record, folder))
            self._note(runner.name, cell, record)
        if all(ran.score.undecided == ran.score.scored for ran in self._ran[before:]):
            rows = sum(split.tested for _, splits in self._splits for split in splits)
            require_an_answer("fact", [Judged(None, 0, cause=UNLISTED_BY_SERVER)] * rows)

    def findings(self, by: str | None, *, by_size: bool, is_dry: bool) -> dict[str, Any]:
        self._warn_for_the_cells()
        weights = {data.name: len(data.rows) if by_size else 1 for data in self.data_sets}
        groups = grouped(self._ran, lambda ran: (ran.score.model, ran.score.recipe))
        figures = [
            summarise(cells, weights, left_out=self._left_out, **self._about[model])
            for (model, _), cells in groups.items()
        ]
        scorings, metrics = (self._settings.get(key) or {None} for key in ("scoring", "metric"))
        rows = sum(split.tested for _, splits in self._splits for split in splits)
        return {
            "scoring": self.data_sets[0].options.get("scoring") or min(scorings) or "slot",
            "metric": (len(metrics) == 1 and metrics.pop()) or "score",
            "follows_lama": self._settings.get("task") == {"lama"},
            "first_template_only": self.grid.searches
            and any(len(data.templates) > 1 for data in self.data_sets),
            "held_out": self._is_held_out and not self.grid.folds,
            "recipes": {own.name: " ".join(self._methods.get(own.name, ())) for own in self.grid.recipes},
            "weighted_by": "facts" if by_size else "relations",
            "starter_data": any(locate.is_starter(data.options["test"]) for data in self.data_sets),
            "estimate": estimate_of(self._rehearsed, rows) if is_dry else None,
            "relations": [data.name for data, _ in self._splits],
            "summaries": [summary for summary, _ in figures],
            "differences": comparisons(groups, weights) if groups else [],
            "estimates": list(Breakdowns(groups, weights, by).estimates(self._layered)) if groups else [],
            "scores": [ran.score for ran in self._ran],
            "pairs": [pair for _, pairs in figures for pair in pairs],
            "predictions": [row for ran in self._ran for row in ran.predictions],
        }

    def _warn_for_the_cells(self) -> None:
        """Each kind of warning is given once."""
        for (cell, message), *others in self._told.values():
            is_of_all = len(others) + 1 == len(self._ran) and all(own == message for _, own in others)
            place = f"In {cell}" + f", and likewise in {counted(len(others), 'other cell')}" * bool(others)
            if is_of_all and len(self._splits) > 1:
                place = "In every cell"
            warn(message if is_of_all and len(self._splits) == 1 else f"{place}: {message}")
        if len(metrics := self._settings.get("metric", ())) > 1:
            warn(f"The data sets are judged by {in_words(sorted(metrics))}, which the means mix.")

    def _cells(self, backend: Backend) -> list[Cell]:
        return [
            cell
            for data, splits in self._splits
            for cell in self.grid.cells(data, splits, _distinct(backend, data))
        ]

    def _note(self, model: str, cell: Cell, record: Record) -> None:
        recipe = record.recipe
        self._about[model].setdefault("settings", recipe.model_settings | {"scoring": recipe.scoring})
        for key, value in (("scoring", scoring_of(record)), ("metric", recipe.metric_name or recipe.metric)):
            self._settings.setdefault(key, set()).add(value)
        self._settings.setdefault("task", set()).add(recipe.task)
        own = ["It had templates of its own."] if cell.recipe.is_worded else []
        own += ["The templates were negated [@kassner2020]."] if cell.recipe.negates else []
        sentences = [*own, *method_sentences(record)]
        self._methods.setdefault(cell.recipe.name, {}).update(dict.fromkeys(sentences))
        for message in record.warnings:
            self._told.setdefault(_PARTICULARS.sub("", message), []).append(
                (f"{Path(model).name}, {cell}", message)
            )


def _distinct(backend: Backend, data: DataSet) -> list[Template]:
    """Templates that the model cannot tell apart would agree on every fact, and pass for consistency."""
    if len(data.templates) < 2 or not data.answers:
        return data.templates
    return distinct_templates(open_model(backend, data.options.get("scoring")), data.templates, data.answers)
