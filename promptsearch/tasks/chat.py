"""The tasks of a run whose template is messages: labels, or else whatever the model replies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from promptsearch.backends.loading import DEFAULT_MODEL_FOR_CHAT
from promptsearch.records import Example
from promptsearch.tasks.facts import FACTS
from promptsearch.tasks.labels import Classification
from promptsearch.tasks.layout import Layout
from promptsearch.tasks.reply_metrics import compares_json, parsed_json, same_json
from promptsearch.tasks.schema_metric import why_not_json
from promptsearch.tasks.task import Task
from promptsearch.template import Template
from promptsearch.text.replies.values import json_in


@dataclass(frozen=True)
class FreeReply(Task):
    """A reply may have many lines, and is judged by a metric."""

    stop = ()
    fewest_templates, default_model = 0, DEFAULT_MODEL_FOR_CHAT
    layout = Layout(
        answers=(
            *("answer", "answers", "label", "target", "output", "expected", "gold", "reference", "ideal"),
            *("completion", "y", "object", "obj_label", "class", "category", "sentiment"),
        )
    )

    def judge(self, output: Any, example: Example) -> tuple[float, float]:
        if self.metric == "exact_match" and output is not None:
            return float(self.is_exact(output, example)), 1.0
        return super().judge(output, example)

    def is_exact(self, output: Any, example: Example) -> bool:
        """A true answer in JSON is matched by its content."""
        wanted: Sequence[Any] = [] if self.marker else list(map(parsed_json, example.answers))
        if structured := [answer for answer in wanted if isinstance(answer, dict | list)]:
            return any(same_json(json_in(output, type(answer)), answer) for answer in structured)
        return super().is_exact(output, example)

    def is_lenient(self, reply: str) -> bool:
        is_read_as_json = self.metric == "exact_match" or compares_json(self.metric)
        return is_read_as_json and json_in(reply) is not None and why_not_json(reply) is not None


@dataclass(frozen=True)
class ChatClassification(Classification):
    """A program will read its replies, so its labels are spelled as the rows spell them."""

    default_model, puts_labels_in_words = DEFAULT_MODEL_FOR_CHAT, False


FREE_REPLY = FreeReply("free-reply", (), metric="exact_match", max_tokens=256)


def for_templates(task: Task, templates: Iterable[Template], options: Mapping[str, Any]) -> Task:
    """Fit the task to the run's templates, and give it the metrics and `max_tokens` among the options."""
    is_chat, metric = any(template.is_chat for template in templates), options.get("metric")
    is_open = task == FACTS and all(options.get(key) is None for key in ("task", "answers"))
    if is_open and (is_chat or metric is not None):
        task = FREE_REPLY
    elif is_chat and type(task) is Classification:
        task = ChatClassification(**{field.name: getattr(task, field.name) for field in fields(task)})
    return task.judged_by(options)
