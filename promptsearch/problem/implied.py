"""What the options leave to be told by the rows: the task, LAMA's template, and the relation's objects."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptsearch.choices import names_the_objects
from promptsearch.config.recipe import Recipe
from promptsearch.data.answer_lists import Objects
from promptsearch.data.columns import plain_name
from promptsearch.data.examples import ExampleReader
from promptsearch.data.lama import manual_template
from promptsearch.data.tables import Data, can_read_again, describe, is_path
from promptsearch.errors import InputError, muting_warnings
from promptsearch.problem.splits import Withheld
from promptsearch.records import Example
from promptsearch.tasks.chat import for_templates
from promptsearch.tasks.grading import aliases_of
from promptsearch.tasks.labels import NamedClasses
from promptsearch.tasks.lama import Lama
from promptsearch.tasks.registry import choose_task, task_named
from promptsearch.tasks.task import Task
from promptsearch.template import Template

_NAMES_RELATIONS = re.compile(
    r"^(?:rel|relation(?:ship)?|pred|predicate|prop|property|p)(?:id|name|label|type|uri)?$"
)


def telling_rows(recipe: Recipe) -> Any:
    """Give the rows whose format may tell the task, and whose data set may list the answers."""
    return recipe.train if recipe.test is None or isinstance(recipe.test, Withheld) else recipe.test


def named_task(recipe: Recipe, wording: Sequence[Template], baseline: Template | None = None) -> Task:
    """Give the task that the options name, or else the one that the rows and the user's templates tell."""
    is_told = recipe.answers is not None or recipe.relation is not None
    classifies = recipe.multi_label or recipe.none_label is not None
    name = "classification" if classifies and recipe.task is None else recipe.task
    task = choose_task(name, recipe.labels, telling_rows(recipe), is_told=is_told, worded=bool(wording))
    task = for_templates(task, [*wording, *filter(None, [baseline])], recipe.given())
    return task.predicting(recipe.none_label, multi_label=recipe.multi_label)


def needs_template(task: Task) -> bool:
    return not (task.templates or isinstance(task, NamedClasses))


def implied(options: Mapping[str, Any], rows: Data | None) -> dict[str, Any]:
    """Give the `template` that the task lama implies, and the `answers` that "objects" stands for."""
    found: dict[str, Any] = {}
    is_lama = options.get("task") is not None and isinstance(task_named(options["task"]), Lama)
    if is_lama and all(options.get(key) is None for key in ("template", "prompts", "run")):
        found["template"] = manual_template(options.get("relation") or _relation_of(options, rows))
    if names_the_objects(options.get("answers")):
        found["answers"] = objects_in(options, rows)
    return found


def objects_in(options: Mapping[str, Any], rows: Data | None) -> Objects:
    """Give the objects of the rows' relation. A slice of it, as popularity=head is, has them all too."""
    examples = _read(options, rows, "--answers=objects")
    column = str(options.get("relation") or "").rpartition("=")[0]
    if column and not _NAMES_RELATIONS.search(plain_name(column)):
        whole = _read({**options, "relation": None}, rows, "--answers=objects")
        chosen = {example.row for example in examples}
        relations = {_relation_in(example) for example in whole if example.row in chosen}
        examples = [example for example in whole if _relation_in(example) in relations]
    aliases = (
        [alias for row in examples for alias in aliases_of(row)] if options.get("match") == "aliases" else []
    )
    return Objects(sorted({*aliases, *(answer for row in examples for answer in row.answers)}))


def _relation_in(example: Example) -> tuple[str, ...]:
    return tuple(
        str(cell) for name, cell in example.fields.items() if _NAMES_RELATIONS.search(plain_name(name))
    )


def _relation_of(options: Mapping[str, Any], rows: Data | None) -> str:
    named = {example.relation for example in _read(options, rows, "--task=lama", labelled=False)}
    if len(named) > 1 or not (any(named) or is_path(rows)):
        raise InputError("LAMA has a template for each relation. Name one with --relation.")
    return named.pop() or Path(str(rows)).name.partition(".")[0]


def _read(
    options: Mapping[str, Any], rows: Data | None, purpose: str, *, labelled: bool = True
) -> list[Example]:
    if rows is None:
        raise InputError(
            f"{purpose} needs a --relation or rows to look at. Give the template and the answers."
        )
    if not can_read_again(rows) and (is_path(rows) or hasattr(rows, "__next__")):
        raise InputError(
            f"{purpose} reads the rows twice, which {describe(rows)} does not allow. Give a file."
        )
    reader = ExampleReader(
        options.get("input_column"), options.get("answer_column"), relation=options.get("relation")
    )
    with muting_warnings():  # The run's own reading warns.
        return reader.all(rows, "required" if labelled else "unread")
