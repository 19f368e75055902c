"""Models by prompts by shots by transformations, original against transformed (Chen et al. 2023)."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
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
from promptsearch.perturbations.needs import (
    open_sources,
    warn_of_idle_sources,
    warn_of_unchanged,
)
from promptsearch.perturbations.perturber import Perturber
from promptsearch.perturbations.registry import resolve
from promptsearch.perturbations.sentences import Rewriter
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.idle_options import require_relation
from promptsearch.problem.implied import named_task
from promptsearch.problem.models import model_loader, open_model
from promptsearch.problem.opening import open_problem
from promptsearch.problem.scored_rows import reported
from promptsearch.records import Example, Progress
from promptsearch.runs.context import open_run, take_run_options
from promptsearch.runs.estimates import Measured, measured
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.studies.recipes import study_settings
from promptsearch.studies.robustness.protocol_record import CLEAN, Cell, Protocol, Scores
from promptsearch.studies.sides import Side, damage
from promptsearch.studies.systems import RESULT, Prompts
from promptsearch.tasks.base import ReplySpace
from promptsearch.tasks.demonstrations import ShotSource
from promptsearch.tasks.grading import GradedRows, grade, regraded
from promptsearch.tasks.labels import label_space
from promptsearch.tasks.spaces import answer_space
from promptsearch.tasks.task import BareTask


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
    found, prompts = _Findings(), dict[str, dict[str, list[str]]]()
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
                for shots, predictor in data.predictors(model):
                    prompts.setdefault(model.name, {})[data.name] = list(predictor.prompts)
                    system = Prompts(predictor, Recipe(), run, parts=True)
                    for version in its_versions if shots in data.shots else its_versions[:1]:
                        about = {"model": model.name, "data": data.name, "shots": shots}
                        found.add(system, version, about | {"transformation": version.name})
        require_an_answer("asked row", found.originals)
        warn_of_losses("asked row", truncated=sum(row["truncated"] for row in found.predictions))
    return Protocol(
        settings=plain_settings(settings),
        starter_data=any(is_starter(data.test) for data in settings.sets),
        prompts=prompts,
        cells=found.cells,
        estimates=found.references,
        predictions=found.predictions,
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

    def predictors(self, model: Backend) -> Iterator[tuple[int, Predictor]]:
        """Give its prompts on a model, with each number of shots."""
        space = answer_space(self.task, model, self.templates)
        templates = dict.fromkeys(self.templates or space.task.starting())
        ensemble = Ensemble(dict.fromkeys(templates, 1 / len(templates)))
        for shots in dict.fromkeys([*self.shots, *self.settings.clean_shots]):
            shown = ShotSource(shots, self.reader, self.train).draw(space.written, self.settings.seed)
            yield shots, Predictor(model, ensemble, space, shown=shown)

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


@dataclass
class _Findings:
    """What the models have answered so far."""

    cells: list[Cell] = field(default_factory=list)
    references: list[Measured] = field(default_factory=list)
    predictions: list[dict[str, Any]] = field(default_factory=list)
    originals: Answers = field(default_factory=Answers)

    def add(self, system: Prompts, version: _Version, about: dict[str, Any]) -> None:
        """Ask a system about both sides of one transformation."""
        task, rows = system.task, len(version.original.examples)
        cell = Cell(**about, task=task.name, metric=task.scored_by, tried=version.tried, rows=rows)
        self.cells.append(cell)
        if not rows:
            return
        original = self._asked(system, version.original, about | {"side": "original"})
        cell.original = _scores(original)
        self.originals += [answer for answers in original.answers for answer in answers]
        references = system.references(version.original)
        self.references += measured(cell.axes, {name: own.ratio.value for name, own in references.items()})
        if version.transformed:
            transformed = self._asked(system, version.transformed, about | {"side": "transformed"})
            lost = damage(original, transformed)
            cell.transformed, cell.rod, cell.low, cell.high = (
                _scores(transformed),
                lost.rod,
                lost.low,
                lost.high,
            )

    def _asked(self, system: Prompts, rows: GradedRows, about: dict[str, Any]) -> Side:
        parts = system.answer(rows, "{data}, {shots} shots: {transformation}, {side}".format(**about))
        members = [answers for name, answers in parts.items() if name != RESULT] or [parts[RESULT]]
        self.predictions += [
            about
            | {"prompt": number, "row": row.row, "input": row.input, **row.columns}
            | {"answers": list(row.answers), "prediction": answer.output, "reply": answer.reply}
            | {"score": answer.share, "truncated": answer.truncated}
            for number, answers in enumerate(members, 1)
            for row, answer in zip(rows.examples, answers, strict=True)
        ]
        return Side(members)


def _scores(side: Side) -> Scores:
    everything = Answers(answer for answers in side.answers for answer in answers)
    losses = {name: everything.count_of(name) for name in ("outside", "truncated", "unfinished")}
    shares = {
        name: count / len(everything)
        for name, count in (losses | {"unparsed": everything.unanswered}).items()
    }
    return Scores(mean=side.score, spread=side.spread, scores=side.scores, **shares)
