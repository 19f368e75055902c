"""From a template, a file of prompts, a task or a run to the predictor that is applied to some rows."""

from collections.abc import Sequence
from typing import Any

from promptsearch.data.examples import ExampleReader, bear_metadata
from promptsearch.data.files import as_path
from promptsearch.data.tables import Data, is_path
from promptsearch.errors import InputError
from promptsearch.prediction.loading import Loading
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Calibrate, Combine, Progress, Scoring
from promptsearch.tasks.demonstrations import Shots
from promptsearch.tasks.registry import choose_task
from promptsearch.tasks.rows import reader_for
from promptsearch.tasks.task import Task

OWN_SHOTS = "A run has its own shots. For others, give its prompts.jsonl as --prompts."


class Asking(Loading):
    """The prompts, what they choose among, and how the rows are read. Each is named like its flag."""

    model: Any = None
    run: Any = None
    template: str | None = None
    prompts: Any = None
    task: Any = None
    labels: Any = None
    answers: Any = None
    combine: Combine | None = None
    calibrate: Calibrate | None = None
    scoring: Scoring | None = None
    relation: str | None = None
    input_column: str | None = None
    answer_column: str | None = None
    seed: int = 0

    def task_for(self, rows: Data) -> Task | None:
        """The one that is named, or that the rows tell. A run has its own."""
        if self.run and self.task is not None:
            raise InputError("A run has its own task. Drop --task.")
        sources = sum(each is not None for each in (self.template, self.prompts, self.run))
        is_told = self.answers is not None or self.relation is not None
        task = (
            None
            if self.run
            else choose_task(self.task, self.labels, rows, is_told=is_told, worded=sources > 0)
        )
        if sources > 1 or not (sources or task):
            raise InputError("Give exactly one of --template, --prompts, --run, or a --task.")
        return task

    def reader(self, task: Task | None, columns: Sequence[str] = (), *, texts: bool = True) -> ExampleReader:
        return reader_for(
            task,
            self.input_column,
            self.answer_column,
            columns,
            self.relation,
            texts=texts,
            labels=self.labels,
        )


def open_predictor(
    asking: Asking,
    applied_to: Sequence[Data],
    train: Data | None,
    *,
    progress: Progress,
    given: Predictor | None = None,
    shots: Shots | None = None,
    one_template: bool = False,
    **cache: Any,
) -> Predictor:
    """`given` takes the place of a run. With `one_template`, a task brings only the first of its own."""
    own = ["template", "prompts", "run", "task", "model", *Loading.model_fields]
    if given and (named := [key for key in own if getattr(asking, key) is not None]):
        raise InputError(
            f"A predictor has its own prompts, task and model. Give a model instead, or no {named[0]}."
        )
    task = None if given else asking.task_for(applied_to[0])
    paths = [as_path(str(each)) for each in applied_to if is_path(each)]
    if given or asking.run:
        if shots is not None:
            raise InputError(OWN_SHOTS)
        stored = given or Predictor.load(asking.run, asking.model, **asking.loading_options())
        predictor = stored.changed(
            answers=asking.answers, labels=asking.labels, combine=asking.combine, scoring=asking.scoring
        )
    else:
        # A pipe can be read only once.
        if task and all(each.is_file() for each in paths):
            sets = [*applied_to, *([] if train is None else [train])]
            reader = asking.reader(task)
            task = task.fitted((row for each in sets for row in reader.each(each, "optional")), None)
        predictor = _from_prompts(asking, task, applied_to[0], shots, progress)
        if one_template and asking.template is None and asking.prompts is None:
            predictor = predictor.with_template(predictor.ensemble.templates[0])
    if asking.calibrate is None:
        return predictor
    return predictor.calibrated(
        asking.calibrate,
        train,
        seed=asking.seed,
        input_column=asking.input_column,
        progress=progress,
        **cache,
    )


def _from_prompts(
    asking: Asking, task: Task | None, rows: Data, shots: Shots | None, progress: Progress
) -> Predictor:
    answers = asking.answers
    if answers is None and asking.labels is None and task is None:
        answers = bear_metadata(rows, "answer_space_labels")
    return Predictor.from_prompts(
        asking.loader(asking.model, progress, asking.labels, task),
        asking.template,
        prompts=asking.prompts,
        task=task,
        answers=answers,
        labels=asking.labels,
        combine=asking.combine or "log-linear",
        relation=asking.relation,
        scoring=asking.scoring,
        shots=shots,
        seed=asking.seed,
        input_column=asking.input_column,
        answer_column=asking.answer_column,
    )
