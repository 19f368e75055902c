"""From a task and a model to the answers that compete."""

from collections.abc import Sequence
from dataclasses import replace

from promptsearch.backends.base import Backend
from promptsearch.errors import some, warn
from promptsearch.tasks.base import ReplySpace, Space
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.labels import NamedClasses, label_space
from promptsearch.tasks.starters import starting_templates
from promptsearch.tasks.task import Task
from promptsearch.template import Template


def answer_space(task: Task, backend: Backend, templates: Sequence[Template] = ()) -> Space:
    """The user's `templates` tell the format of written answers, and the script of a model's own words."""
    if isinstance(task, Facts):
        return task.space(backend, templates)
    if task.writes:
        return ReplySpace(task.asked(templates, has_braces=backend.spell(["{}"])[0] is not None))
    space = label_space(task).checked(backend.spell)
    if not isinstance(task, NamedClasses):
        return space
    if not any(map(str.isalpha, "".join(space.words))):
        warn(f"The labels {some(space.words)} tell a model nothing. Name them, as in --labels=0=ham,1=spam.")
    return replace(space, task=replace(task, templates=[starting_templates(backend, space.names)[0].text]))
