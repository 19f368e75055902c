"""Models by prompts by shots by transformations, original against transformed (Chen et al. 2023)."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from promptsearch.backends.base import Backend
from promptsearch.calls import entry_point, note_paths
from promptsearch.config.options import checked
from promptsearch.config.recipe import Loading, Recipe, Rows
from promptsearch.config.recorded import plain_settings
from promptsearch.data.locate import is_starter
from promptsearch.data.sampling import shuffled
from promptsearch.data.tables import describe
from promptsearch.errors import InputError
from promptsearch.idle import warn_of_idle
from promptsearch.metrics.degradation import as_rate, rate_of
from promptsearch.metrics.ratios import Ratio
from promptsearch.perturbations.needs import (
    open_sources,
    warn_of_idle_sources,
    warn_of_unchanged,
)
from promptsearch.perturbations.perturber import Perturber
from promptsearch.perturbations.registry import resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.problem.idle_options import require_relation
from promptsearch.problem.implied import named_task
from promptsearch.problem.models import model_loader, open_model
from promptsearch.problem.opening import open_problem
from promptsearch.problem.scored_rows import reported
from promptsearch.records import Example, Progress
from promptsearch.runs.context import Run, open_run, take_run_options
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.studies.recipes import study_settings
from promptsearch.studies.robustness.protocol_record import CLEAN, Cell, Protocol, Side
from promptsearch.tasks.base import ReplySpace, Space
from promptsearch.tasks.demonstrations import ShotSource
from promptsearch.tasks.grading import GradedRows, grade, regraded
from promptsearch.tasks.labels import label_space
from promptsearch.tasks.spaces import answer_space
from promptsearch.tasks.task import BareTask
from promptsearch.template import Template


class _Set(BaseModel):
    model_config = ConfigDict(extra="forbid")

    test: Any
    name: str | None = None
    task: Any = None
    train: Any = None
    names: Any = None
    prompts: Any = None
    labels: Any = None
    relation: str | None = None
    input_column: str | None = None
    answer_column: str | None = None
    perturb: str | list[str] = "task"
    severity: int = 3
    shots: list[int] | None = None


class Settings(Loading):
    sets: list[_Set] = Field(min_length=1)
    models: list[Any] = Field(default=[])
    shots: list[int] = Field(default=[0], min_length=1)
    clean_shots: list[int] = Field(default=[])
    limit: int | None = Field(default=None, ge=1)
    seed: int = 0


@entry_point
def protocol(
    recipe: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> Protocol:
    """Score each model under each prompt and number of shots, on original rows and on transformed ones.

    `overrides` are named like a recipe's keys: `sets`, `models`, `shots`, `clean_shots`, `limit`, `seed`,
    and the options of `load_model`.
    """
    run_options = take_run_options(overrides)
    settings = checked(Settings, study_settings(recipe, "protocol", overrides))
    cells: list[Cell] = []
    prompts: dict[str, dict[str, list[str]]] = {}
    predictions: list[dict[str, Any]] = []
    originals = Answers()
    with open_run(**run_options) as run:
        rewriter = Rewriter(run.meter())
        sets = [Prepared(data, settings, rewriter) for data in settings.sets]
        if repeated := [name for name, count in Counter(data.name for data in sets).items() if count > 1]:
            raise InputError(f"Two data sets are named {repeated[0]}. Give each a name of its own.")
        versions = [data.versions(run.progress) for data in sets]
        rewriter.warn_of_rejections()
        for named in settings.models or [None]:
            model = model_loader(settings.given() | {"model": named}, run.progress, sets[0].task)()
            for data in sets:
                model = open_model(model, task=data.task)
            if settings.shortlist and (all(data.task.writes for data in sets) or not model.takes_a_shortlist):
                warn_of_idle({"shortlist": settings.shortlist}, model=model.name)
            for data, its_versions in zip(sets, versions, strict=True):
                trial = _Trial(data, model, run, predictions)
                prompts.setdefault(model.name, {})[data.name] = [one.text for one in trial.templates]
                cells += trial.cells(its_versions)
                originals += trial.originals
        require_an_answer("asked row", originals)
        warn_of_losses("asked row", truncated=sum(prediction["truncated"] for prediction in predictions))
    return Protocol(
        settings=plain_settings(settings),
        starter_data=any(is_starter(data.test) for data in settings.sets),
        prompts=prompts,
        cells=cells,
        predictions=predictions,
        **run.report(),
    )


@dataclass(frozen=True)
class _Version:
    name: str
    tried: int
    original: GradedRows
    transformed: GradedRows | None


class Prepared:
    """A data set's rows. They are read before any model is loaded, and are the same for every model."""

    def __init__(self, given: _Set, settings: Settings, rewriter: Rewriter) -> None:
        self.given, self.settings = given, settings
        note_paths(dict(given))
        named = {key: value for key, value in given if key in Rows.model_fields}
        if isinstance(task := named_task(recipe := checked(Recipe, named), []), BareTask):
            raise InputError(f"Name the task of the data set {given.name or given.test}, such as inference.")
        problem = open_problem(recipe.replace(task=task, prompts=given.prompts or None), "test")
        self.name, self.templates, self.task = given.name or task.name, list(problem.prompts), problem.task
        self.reader, rows = problem.reader, problem.rows.test or []
        self.train = [row for row in problem.rows.train if row.answers]
        require_relation(problem)
        self.shots = list(dict.fromkeys(settings.shots if given.shots is None else given.shots))
        if any([*self.shots, *settings.clean_shots]) and not self.train:
            raise InputError(
                f"Shots on {self.name} need its `train` rows. Give some, or set its shots to [0]."
            )
        self._space = ReplySpace(self.task) if self.task.writes else label_space(self.task)
        graded = grade(shuffled(rows, settings.seed), self._space, "row", rows)
        self.rows = reported(graded, self._space, f"{self.name} test", describe(given.test))
        wanted = resolve(given.perturb, task=task.name) if given.perturb else []
        reads_train = any([*self.shots, *settings.clean_shots]) or problem.rows_tell_the_labels
        warn_of_idle_sources(
            wanted,
            train=None if reads_train else given.train,
            names=given.names,
            severity=given.severity != 3,
        )
        sources = open_sources(wanted, self.task, self.reader, given.test, given.train, given.names, rewriter)
        self.perturbers = [
            Perturber(perturbation, given.severity, settings.seed, sources=sources).checked()
            for perturbation in wanted
        ]

    def versions(self, progress: Progress) -> list[_Version]:
        clean = self.rows.part(range(len(self.rows.examples))[: self.settings.limit])
        versions = [self._version(perturber, progress) for perturber in self.perturbers]
        warn_of_unchanged(
            [
                perturber.perturbation
                for perturber, version in zip(self.perturbers, versions, strict=True)
                if not version.original.examples
            ]
        )
        return [_Version(CLEAN, len(clean.examples), clean, None), *versions]

    def _version(self, perturber: Perturber, progress: Progress) -> _Version:
        """Every transformation goes through the rows in one order, so most originals are scored only once."""
        name, limit, rows = perturber.perturbation.name, self.settings.limit, self.rows
        new: dict[int, Example] = {}
        tried = 0
        for tried, example in enumerate(perturber.prepared(rows.examples), 1):
            if (
                (changed := perturber.row(example, ()))
                and changed.question != example.question
                and self._space.positions(changed.answers)
            ):
                new[tried - 1] = changed
            progress(f"Transforming: {name}", len(new) if limit else tried, limit or len(rows.examples))
            if len(new) == limit:
                break
        return _Version(
            name, tried, rows.part(new), regraded(rows.part(new), list(new.values()), self._space)
        )


class _Trial:
    """One model on one data set. It adds to `predictions`."""

    def __init__(self, data: Prepared, model: Backend, run: Run, predictions: list[dict[str, Any]]) -> None:
        self._data, self._model, self._run, self._predictions = data, model, run, predictions
        self.originals = Answers()
        self._space: Space = answer_space(data.task, model, data.templates)
        self.templates: list[Template] = data.templates or list(dict.fromkeys(self._space.task.starting()))

    def cells(self, versions: Sequence[_Version]) -> Iterator[Cell]:
        data = self._data
        for shots in dict.fromkeys([*data.shots, *data.settings.clean_shots]):
            shown = ShotSource(shots, data.reader, data.train).draw(self._space.written, data.settings.seed)
            scorer = self._run.scorer(self._model, shown=shown)
            for version in versions if shots in data.shots else versions[:1]:
                yield self._cell(scorer, version, shots)

    def _cell(self, scorer: Scorer, version: _Version, shots: int) -> Cell:
        task, rows = self._data.task, len(version.original.examples)
        about: dict[str, Any] = {
            "model": self._model.name,
            "data": self._data.name,
            "shots": shots,
            "transformation": version.name,
        }
        sides = {
            name: self._answers(scorer, graded, about | {"side": name})
            for name, graded in (("original", version.original), ("transformed", version.transformed))
            if graded and rows
        }
        self.originals += [one for answers in sides.get("original", ()) for one in answers]
        means = [Ratio.mean([one.ratio for one in answers]) for answers in sides.values()]
        rate = rate_of(means[0], means[1]) if len(means) > 1 else None
        figures: dict[str, Any] = {name: _side(answers) for name, answers in sides.items()} | as_rate(rate)
        return Cell(**about, task=task.name, metric=task.scored_by, tried=version.tried, rows=rows, **figures)

    def _answers(self, scorer: Scorer, rows: GradedRows, about: dict[str, Any]) -> list[Answers]:
        table = open_table(scorer, self._space, rows)
        stage = "{data}, {shots} shots: {transformation}, {side}".format(**about)
        with table.reading(stage, self.templates):
            answers = [table.of(rows).answers_of([System.of(template)])[0] for template in self.templates]
        self._predictions += [
            about
            | {
                "prompt": number,
                "row": row.row,
                "input": row.input,
                **row.columns,
                "answers": list(row.answers),
            }
            | {
                "prediction": answer.output,
                "reply": answer.reply,
                "score": answer.share,
                "truncated": answer.truncated,
            }
            for number, answered in enumerate(answers, 1)
            for row, answer in zip(rows.examples, answered, strict=True)
        ]
        return answers


def _side(answers: Sequence[Answers]) -> Side:
    scores, everything = (
        [answered.ratio.value for answered in answers],
        Answers(one for answered in answers for one in answered),
    )
    losses = {
        name: everything.count_of(name) / len(everything) for name in ("outside", "truncated", "unfinished")
    }
    spread = stdev(scores) if len(scores) > 1 else 0
    return Side(
        mean=fmean(scores),
        spread=spread,
        scores=scores,
        unparsed=everything.unanswered / len(everything),
        **losses,
    )
