"""From a template, a file of prompts, a task or a run to the predictor that is applied to some rows."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptsearch.config.recipe import Loading
from promptsearch.config.shorthands import shots_of
from promptsearch.data.examples import bear_metadata
from promptsearch.data.prompts import read_prompts
from promptsearch.data.tables import Data, can_read_again, is_path
from promptsearch.errors import InputError, muting_warnings
from promptsearch.prediction.implied import implied
from promptsearch.prediction.inputs import loading_options, model_loader
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Progress
from promptsearch.tasks.chat import suited
from promptsearch.tasks.facts import FACTS, Facts
from promptsearch.tasks.lama import Lama
from promptsearch.tasks.registry import choose_task
from promptsearch.tasks.rows import reader_for
from promptsearch.tasks.task import Task
from promptsearch.template import Template, as_template
from promptsearch.usage import used

OWN_SHOTS = "A run has its own shots. For others, give its prompts.jsonl as --prompts."
_OF_PROMPTS = inspect.signature(Predictor.from_prompts).parameters.keys() - {
    "model",
    "template",
    "task",
    "shots",
}


def task_for(options: Mapping[str, Any], rows: Data) -> Task:
    """Give the task that the options name, or that the rows tell. A run has its own, and gives a stand-in."""
    has = {
        name: options.get(name) is not None
        for name in ("template", "prompts", "run", "task", "answers", "relation")
    }
    if has["run"] and has["task"]:
        raise InputError("A run has its own task. Drop --task.")
    sources, is_told = has["template"] + has["prompts"] + has["run"], has["answers"] or has["relation"]
    task = (
        FACTS
        if has["run"]
        else choose_task(
            options.get("task"), options.get("labels"), rows, is_told=is_told, worded=sources > 0
        )
    )
    if sources > 1 or (task.needs_template and not sources and not isinstance(task, Lama)):
        raise InputError("Give exactly one of --template, --prompts, --run, a --task, or --labels alone.")
    return task if has["run"] else suited(task, _templates_in(options), options)


def open_predictor(
    options: Mapping[str, Any], applied_to: Sequence[Data], progress: Progress, given: Predictor | None = None
) -> Predictor:
    """The options are named like the flags. `given` takes the place of a run."""
    fixed = ["template", "prompts", "run", "task", "model", *Loading.model_fields]
    if given and (named := [key for key in fixed if key in options]):
        raise InputError(
            f"A predictor has its own prompts, task and model. Give a model instead, or no {named[0]}."
        )
    options = {**options, **implied(options, applied_to[0])}
    task = FACTS if given else task_for(options, applied_to[0])
    if given or "run" in options:
        if shots_of(options) is not None:
            raise InputError(OWN_SHOTS)
        stored = given or Predictor.load(options["run"], options.get("model"), **loading_options(options))
        predictor = stored.changed(
            **_some(options, "answers", "labels", "combine", "scoring", "metric", "max_tokens")
        )
    else:
        predictor = _from_prompts(options, task, applied_to, progress)
    if "calibrate" not in options:
        return predictor
    wanted = _some(options, "seed", "input_column", "relation", "cache_dir", "cache_gb")
    return predictor.calibrated(options["calibrate"], options.get("train"), progress=progress, **wanted)


def _from_prompts(
    options: Mapping[str, Any], task: Task, applied_to: Sequence[Data], progress: Progress
) -> Predictor:
    train, wanted = options.get("train"), _some(options, *_OF_PROMPTS)
    if all(can_read_again(data) or not is_path(data) for data in applied_to):
        reader, sets = reader_for(task, (), options), [*applied_to, *([] if train is None else [train])]
        labels = None if task.instructs else options.get("labels")
        tells_labels = task.instructs or (task.classifies and labels is None)
        task = task.fitted(
            (row for data in sets for row in reader.each(data, "optional" if tells_labels else "unread")),
            labels,
        )
    if type(task) is Facts and "answers" not in wanted:
        wanted["answers"] = bear_metadata(applied_to[0], "answer_space_labels")
    if (shots := shots_of(options)) and shots.k and shots.rows is None:
        used("train")
        shots = replace(shots, rows=train)
    return Predictor.from_prompts(
        model_loader(options, progress, task), options.get("template"), task=task, shots=shots, **wanted
    )


def _templates_in(options: Mapping[str, Any]) -> list[Template]:
    """A pipe of prompts is left for its one reading."""
    if (prompts := options.get("prompts")) is not None and (
        can_read_again(prompts) or isinstance(prompts, list)
    ):
        with muting_warnings():
            return list(read_prompts(prompts, options.get("relation")))
    return [] if options.get("template") is None else [as_template(options["template"])]


def _some(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}
