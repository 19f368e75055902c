"""Tasks by name: ours, those of other packages' entry points, and those that a recipe defines."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from promptsearch.choices import setting_key
from promptsearch.data.tables import Data
from promptsearch.data.task_formats.detection import task_of
from promptsearch.errors import InputError, nearest, refusal, unknown
from promptsearch.registry import BUILT_IN, find, names
from promptsearch.tasks.facts import FACTS, Facts
from promptsearch.tasks.labels import CLASSIFICATION, NAMED_CLASSES
from promptsearch.tasks.metrics import metric_record
from promptsearch.tasks.task import BareTask, Task

TASKS: dict[str, Task] = {
    name: task for name in BUILT_IN["task"] if not isinstance(task := find("task", name), BareTask)
}
NamedTask = str | Mapping[str, Any] | Task
"""A name, a task, or a mapping of a task's settings."""


def task_named(named: NamedTask) -> Task:
    if isinstance(named, Task):
        return named
    if named == {"name": "lama"}:  # As a predictor's file has it.
        return task_named("lama")
    if isinstance(named, Mapping):
        return _defined({setting_key(key): value for key, value in named.items()})
    name = str(named).strip().lower()
    if (task := find("task", name)) is None:
        raise unknown("task", named, names("task"))
    if not isinstance(task, Task):
        raise InputError(f"The entry point of the task {name} must be a Task, not a {type(task).__name__}.")
    return task


def task_record(task: Task) -> dict[str, Any]:
    """What `task_named` needs to make it again. Of a user's class, only the name is kept."""
    record = {field.name: value for field in fields(task) if (value := getattr(task, field.name)) is not None}
    record |= {"metric": metric_record(task.metric)} if task.metric else {}
    record |= {"other_metrics": list(map(metric_record, task.other_metrics))} if task.other_metrics else {}
    if task.stop == type(task).stop:
        del record["stop"]
    plain: dict[str, Any] = TypeAdapter(dict[str, Any]).dump_python(record, mode="json", fallback=str)
    if type(task) is Task and task.name in TASKS and type(TASKS[task.name]) is not Task:
        return plain | {"own": True}  # Or it would be taken for a change to the task of that name.
    is_ours = type(task) in (Task, type(TASKS.get(task.name)))
    return plain if is_ours else plain | {"class": type(task).__qualname__}


def _defined(settings: dict[str, Any]) -> Task:
    """With the name of one of ours, the settings change that task."""
    name = str(settings.setdefault("name", "own"))
    if own_class := settings.pop("class", None):
        if name in BUILT_IN["task"] or find("task", name) is None:
            raise InputError(
                f"The task {name} is of the class {own_class}, which is not stored. Pass it as task= to "
                "Predictor.load, or register it as an entry point."
            )
        return task_named(name)
    base = None if settings.pop("own", False) else TASKS.get(name)
    known: dict[str, Any] = {field.name: field.type for field in fields(base or Task)}
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"A task has no setting {key!r}.{nearest(key, known)}")
        try:
            TypeAdapter(known[key]).validate_python(
                [value] if key in ("templates", "stop") and isinstance(value, str) else value,
                strict=key == "max_tokens",
            )
        except ValidationError as error:
            raise refusal(f"The task's {key}", value, error.errors()[0]["msg"]) from None
    return replace(base, **settings) if base else Task(templates=settings.pop("templates", ()), **settings)


def choose_task(
    task: NamedTask | None,
    labels: object,
    data: Data | None = None,
    *,
    is_told: bool = False,
    worded: bool = True,
) -> Task:
    """Give the task that is named, or else classification if there are labels, and facts if not.

    With no name, the format of `data` may tell the task, unless answers or a relation do. So may its columns,
    unless the run is `worded` by templates of the user's.
    """
    if task in ("facts", "lama") and labels is not None:
        raise InputError(f"--labels is for classification, not for --task={task}.")
    if task is None and data is not None and not is_told:
        task = task_of(data, by_columns=not worded)
    chosen = task_named(task or (FACTS if labels is None else CLASSIFICATION))
    return NAMED_CLASSES if chosen == CLASSIFICATION and not worded else chosen


def task_as_given(task: Task) -> dict[str, Any]:
    """Give the options that make it again, where its name and its recorded answers would not."""
    if isinstance(task, Facts) and task.answer_source == Facts.GIVEN:
        return {"answers": list(task.answers or ())}
    if isinstance(task, BareTask) or task == TASKS.get(task.name):
        return {}
    return {"task": task_record(task), "labels": None}
