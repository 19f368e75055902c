"""From a task and a model to the answers that compete."""

from collections.abc import Sequence

from promptsearch.backends.base import Backend
from promptsearch.tasks.base import ReplySpace, Space
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.labels import label_space
from promptsearch.tasks.task import Task
from promptsearch.template import Template


def answer_space(task: Task, backend: Backend, templates: Sequence[Template] = ()) -> Space:
    """The user's `templates` tell the format of written answers, and the script of a model's own words."""
    if isinstance(task, Facts):
        return task.space(backend, templates)
    if task.writes:
        return ReplySpace(task.asked(templates, has_braces=backend.spell(["{}"])[0] is not None))
    return label_space(task).checked(backend.spell)
