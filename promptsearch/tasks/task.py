"""What a task is: its templates, its rows, and how an answer to one is judged."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Literal, Self, cast, get_args

from promptsearch.data.answer_lists import Answers, Labels, written_out
from promptsearch.errors import InputError, some, warn
from promptsearch.forms import Form
from promptsearch.metrics.answers import exact_match, normalised_with_signs, token_f1
from promptsearch.records import Example
from promptsearch.tasks.judge import Judge
from promptsearch.tasks.layout import Layout
from promptsearch.tasks.metrics import Metric, held_metric, metrics_asked_for
from promptsearch.tasks.own_metric import listed_metrics, names_code
from promptsearch.tasks.reply_metrics import Marked, RowMetric, reply_metric
from promptsearch.template import Template, columns_of
from promptsearch.text.words import spaced_out

_LINE_BREAK = ("\n",)


@dataclass(frozen=True)
class Task:
    """A task of your own. With `labels` the answers are scored; without, the model writes them.

    The `templates` name a row's columns. Labels are judged by accuracy, or with `null` by micro-F1 without
    that label. Written answers are judged by `metric`: "f1" over their words, or any other that a search
    takes. A subclass may replace `parse` and `score`. A reply ends after `max_tokens`, or before any string
    in `stop`: by default a line break, so give `stop=[]` for replies over several lines.
    """

    name: str
    templates: Sequence[str]
    _: KW_ONLY
    labels: Labels | None = None
    null: str | None = None
    metric: str | Callable[..., Any] | Mapping[str, Any] | None = None
    other_metrics: Sequence[Any] | None = None
    """They are reported on the test rows, and choose nothing."""
    max_tokens: int = 32
    stop: Sequence[str] = _LINE_BREAK

    layout: ClassVar[Layout] = Layout()
    fewest_templates: ClassVar[int] = 1
    default_model: ClassVar[str] = "google/flan-t5-base"
    # Only a classifier has these as settings.
    none_label = cast("str | None", None)
    multi_label = False

    def __post_init__(self) -> None:
        listed = (self.templates,) if isinstance(self.templates, str) else tuple(self.templates)
        object.__setattr__(self, "templates", listed)
        object.__setattr__(self, "labels", written_out(self.labels))
        # A plain subclass may set it as a class attribute.
        stop = type(self).stop if self.stop is _LINE_BREAK else self.stop
        object.__setattr__(self, "stop", (stop,) if isinstance(stop, str) else tuple(stop or ()))
        if not all(isinstance(stop, str) and stop for stop in self.stop):
            raise InputError(f"The stop of the task {self.name} must be strings that are not empty.")
        if len(listed) < self.fewest_templates or not all(isinstance(text, str) for text in listed):
            raise InputError(f"The task {self.name} needs one template or more.")
        if self.metric is not None:
            object.__setattr__(self, "metric", held_metric(self.metric))
        object.__setattr__(self, "other_metrics", tuple(map(held_metric, self.other_metrics or ())) or None)
        if self.null is not None and self.labels is None:
            raise InputError(f"The task {self.name} has a null label but no labels. List them.")
        if not self.writes and self.metric not in (None, self._usual_metric):
            raise InputError("Labels are judged by accuracy, or by f1 if you name the null one.")
        if (
            type(self) is Task
            and not self.writes
            and (self.max_tokens, self.stop) != (Task.max_tokens, Task.stop)
        ):
            warn(
                f"The task {self.name} has labels, which are scored. Its max_tokens and stop have no effect."
            )

    def parse(self, reply: str) -> Hashable | None:
        """The answer in a reply, or None if it has none."""
        return reply.strip() or None

    def score(self, answer: Any, true: Sequence[str]) -> float:
        """From 0 to 1, for what `parse` gave."""
        compare = exact_match if self.metric in ("exact_match", "accuracy") else token_f1
        return float(compare(answer, true, self.normalise))

    # The rest is not public.

    def normalise(self, answer: str) -> str:
        return spaced_out(normalised_with_signs(answer))

    @property
    def marker(self) -> Callable[[str, Example], Marked] | None:
        """Its metric, unless that is accuracy, exact match or F1."""
        if isinstance(self.metric, RowMetric):
            return self.metric
        shipped = reply_metric(self.metric) if isinstance(self.metric, str) else None
        return shipped and (lambda reply, row: shipped(reply, row.answers))

    @property
    def metrics(self) -> list[Any]:
        """The one that ranks, and then the others."""
        return [self.metric, *(self.other_metrics or ())]

    @property
    def model_judge(self) -> Judge | None:
        return next((metric for metric in self.metrics if isinstance(metric, Judge)), None)

    @property
    def needs_answers(self) -> bool:
        """A judge or a user's metric gets the whole row, which may have no column of true answers."""
        return not all(callable(metric) or names_code(metric) for metric in self.metrics)

    @property
    def has_own_score(self) -> bool:
        return type(self).score is not Task.score or self.metric not in (None, *get_args(Metric))

    def judged_by(self, options: Mapping[str, Any]) -> Self:
        """Give it with the user's `metric` or metrics, their settings, and the `max_tokens` of a reply."""
        task = self if options.get("max_tokens") is None else replace(self, max_tokens=options["max_tokens"])
        named = listed_metrics(options.get("metric"))
        if named and not (self.writes and type(self).score is Task.score and type(self).read is Task.read):
            remedy = "Drop --metric." if self.writes else "Drop --metric, or the labels and answers."
            raise InputError(f"A metric judges free replies, and the task {self.name} has its own. {remedy}")
        metrics = metrics_asked_for(named, list(filter(None, self.metrics)), options)
        return (
            task
            if metrics in ([], self.metrics) and not named
            else replace(task, metric=metrics[0], other_metrics=metrics[1:])
        )

    @property
    def judged_by_rank(self) -> bool:
        """Whether a row is right just if a true answer ranks first, as the controls need."""
        return self.scored_by == "accuracy" and not self.writes

    @property
    def answer_source(self) -> str:
        return "the labels"

    @property
    def writes(self) -> bool:
        return self.labels is None

    @property
    def scored_by(self) -> Metric | Literal["score"]:
        return "score" if self.has_own_score else self._usual_metric

    @property
    def _usual_metric(self) -> Metric:
        if self.writes:
            return cast("Metric", self.metric or "f1")
        return "accuracy" if self.null is None else "f1"

    @property
    def columns(self) -> list[str]:
        return list(self.layout.columns) or columns_of(map(Template, self.templates))

    def starting(self) -> list[Template]:
        return list(map(Template, self.templates))

    def among(self, answers: Answers, train: Sequence[Example] | None = None, rows: object = None) -> Self:
        """Give it with the list of answers that compete, which `train` or the file of `rows` may supply."""
        if answers is not None:
            raise InputError(f"--answers is for facts, and not for --task={self.name} or --labels. Drop one.")
        return self

    def fitted(self, rows: Iterable[Example], labels: Labels | None) -> Self:
        """With the user's labels, or with those that its rows need."""
        if labels is not None and self.writes:
            raise InputError(f"The answers of the task {self.name} are written, so it takes no --labels.")
        return self if labels is None else replace(self, labels=labels)

    def predicting(self, none_label: str | None, *, multi_label: bool) -> Self:
        """Give it with a label for the texts that fit no other, or with a list of labels for each row."""
        if none_label is not None or multi_label:
            flag = "--multi-label" if multi_label else "--none-label"
            raise InputError(f"{flag} is for a classifier with --labels, and not for the task {self.name}.")
        return self

    def asked(self, templates: Sequence[Template], *, has_braces: bool) -> Self:
        """With the format of replies that these templates ask for, or that suits the model."""
        return self

    def is_lenient(self, reply: str) -> bool:
        """Tell whether its metric reads more out of a reply than a program would."""
        return False

    def prepared(self, example: Example) -> Example:
        """A row as this task's labels see it."""
        return example

    def reasons_to_skip(self, examples: Sequence[Example]) -> Iterable[str | None]:
        """Give for each row why its protocol leaves it out, or None."""
        return [None] * len(examples)

    def tokens_for(self, example: Example) -> int:
        return self.max_tokens

    def form_for(self, example: Example) -> Form | None:
        """Give what a reply to the row must look like, if it cannot be just any text."""
        return None

    def written(self, answer: str) -> str:
        """A row's answer as a reply."""
        return answer

    def read(self, reply: str, example: Example) -> Any:
        return self.parse(reply)

    def judge(self, output: Any, example: Example) -> tuple[float, float]:
        """What the row gains, and what it could. `output` is None if the reply was not parsed."""
        if output is not None and (marker := self.marker):
            return marker(str(output), example).score, 1.0
        gained = 0.0 if output is None else float(self.score(output, example.answers))
        if not 0 <= gained <= 1:
            raise InputError(f"The task {self.name} scored {some([output])} as {gained}. Score from 0 to 1.")
        return gained, 1.0

    def feedback(self, output: Any, example: Example) -> str:
        """What its metric says of an answer."""
        return marker(str(output), example).feedback if output is not None and (marker := self.marker) else ""

    def is_exact(self, output: Any, example: Example) -> bool:
        if isinstance(output, str) and not self.has_own_score:
            return exact_match(output, example.answers, self.normalise)
        gained, possible = self.judge(output, example)
        return output is not None and gained == possible

    def is_outside(self, output: Any, example: Example) -> bool:
        """Whether it has a label that is not listed, or text that the input lacks."""
        return False

    def vote(self, outputs: Sequence[Any], weights: Sequence[float]) -> Any:
        """Give the output with the most weight, among those that were parsed."""
        return plurality(outputs, weights)

    def shown(self, output: Any, example: Example) -> Any:
        """As JSON."""
        return output


@dataclass(frozen=True)
class BareTask(Task):
    """An input and an answer that is scored, with no instruction: a fact, or a text and its label."""

    fewest_templates = 0

    @property
    def writes(self) -> bool:
        return False


def vote_key(output: Any) -> Hashable:
    """Texts that differ only in case, articles and punctuation vote together."""
    return (
        normalised_with_signs(output)
        if isinstance(output, str)
        else output
        if isinstance(output, Hashable)
        else repr(output)
    )


def plurality(outputs: Sequence[Any], weights: Sequence[float]) -> Any:
    """The earlier wins a tie."""
    keys = list(map(vote_key, outputs))
    totals: dict[Hashable, float] = defaultdict(float)
    for key, weight in zip(keys, weights, strict=True):
        totals[key] += weight
    return outputs[keys.index(max(totals, key=lambda key: round(totals[key], 9)))]
