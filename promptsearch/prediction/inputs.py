"""What searches, evaluations and predictors all begin with: a model, rows, and the answers that compete."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

import xxhash

from promptsearch.backends.base import Backend, OpenBackend, require
from promptsearch.backends.loading import DEFAULT_MODEL, DEFAULT_MODEL_FOR_LABELS, load_model
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.cells import cell_text
from promptsearch.data.examples import ExampleReader, bear_metadata
from promptsearch.data.locate import is_starter
from promptsearch.data.prompts import read_prompts
from promptsearch.data.tables import Data
from promptsearch.errors import InputError, ModelError, unknown
from promptsearch.records import Combine, Example, Scoring
from promptsearch.runs.recipe import AnswerSummary, Recipe, data_record, label_records
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.tasks.base import Space
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.tasks.labels import Labels, LabelSpace, parse_labels
from promptsearch.tasks.rows import reader_for
from promptsearch.tasks.task import Task
from promptsearch.tasks.written import ReplySpace
from promptsearch.template import Template, columns_of
from promptsearch.text.words import has_unspaced
from promptsearch.usage import refuse_unused, used

Model = Backend | str | os.PathLike[str] | Callable[[], Backend]
"""A back end; or a name, a folder or a loader, to be loaded only once the other inputs prove sound."""

_DEFAULT_MODEL_FOR_TASKS = "google/flan-t5-base"

Answers = str | os.PathLike[str] | Iterable[str] | None
"""A file, a list, "train" for the training answers, or None for the default."""

Prompts = Data | Mapping[str, float]
"""A prompt file, a list of templates, or a mapping from templates to weights."""


def default_model(labels: object, task: Task | None = None) -> str:
    return _DEFAULT_MODEL_FOR_TASKS if task else DEFAULT_MODEL if labels is None else DEFAULT_MODEL_FOR_LABELS


def task_name(task: Task | None, *, classifies: bool) -> str:
    return task.name if task else "classification" if classifies else "facts"


def open_model(model: Model, scoring: Scoring | None = None, task: Task | None = None) -> Backend:
    """Without `scoring`, a back end scores as it did."""
    if scoring not in (None, *get_args(Scoring)):
        raise unknown("scoring", scoring, get_args(Scoring))
    backend: Any = load_model(model) if isinstance(model, str | os.PathLike) else model
    used("model")
    if inspect.isfunction(backend):
        if any(
            each.default is each.empty and each.kind < each.VAR_POSITIONAL
            for each in inspect.signature(backend).parameters.values()
        ):
            raise ModelError(
                "A function of texts is no model. Give a model's name, a server's address or what load_model "
                "returns. To test a function, use stress or certify."
            )
        backend = backend()
    if task and task.writes:
        require(backend, "generate", f"The task {task.name} needs a causal or sequence-to-sequence model.")
    else:
        require(backend, "score", "Choose a model that gives probabilities.")
    return cast("Backend", backend.scored_by(scoring) if scoring else backend)


def starting_ensemble(space: Space, combine: Combine) -> Ensemble:
    """The task's own templates, with equal weights."""
    templates = space.task.starting() if space.task else []
    return Ensemble(dict.fromkeys(templates, 1 / len(set(templates))), combine)


def given_ensemble(
    template: str | None,
    prompts: Prompts | None,
    combine: Combine,
    relation: str | None,
    task: Task | None = None,
) -> Ensemble | None:
    """None leaves it to the task."""
    if task and template is None and prompts is None:
        return None
    if template is not None and prompts is None:
        return Ensemble({Template(template): 1.0}, combine)
    if prompts is not None and template is None:
        return Ensemble(read_prompts(prompts, relation), combine)
    raise InputError("Give either a template or prompts, or a task that has its own.")


def example_reader(
    recipe: Recipe, templates: Iterable[Template], task: Task | None = None, labels: Labels | None = None
) -> ExampleReader:
    named = recipe.input_column, recipe.answer_column, columns_of(templates), recipe.relation
    return reader_for(task, *named, texts=recipe.task == "classification", labels=labels)


def require_relation_used() -> None:
    """Once the rows are read. All of them would be scored, where the user asked for some."""
    refuse_unused("relation", "Name its column, as in --relation prop=capital, or drop it.")


class AnswerChoice:
    """Reads the answers or labels at once, so that bad ones are refused before a model is loaded."""

    def __init__(
        self,
        answers: Answers,
        labels: Labels | LabelSpace | None = None,
        train: Sequence[Example] | None = None,
        facts: Data | None = None,
        task: Task | None = None,
    ) -> None:
        """A `task` has been fitted, and so holds the labels."""
        self._task = task
        if task:
            labels = labels if isinstance(labels, LabelSpace) else None if task.writes else task.label_space()
        self._listed: list[str] | None = None
        self.labels = labels if labels is None or isinstance(labels, LabelSpace) else parse_labels(labels)
        if labels is not None or task:
            if answers is not None:
                other = f"not for --task {task.name}" if task else "and --labels for classification"
                raise InputError(f"--answers is for facts {other}. Give one of them.")
            self.source = "the labels"
        elif answers is None:
            self._listed = None if facts is None else bear_metadata(facts, "answer_space_labels")
            self.source = "the model's one-token words" if self._listed is None else "the data set's list"
        elif isinstance(answers, str) and answers == "train":
            if train is None:
                raise InputError("--answers train needs training rows. Give --train to search or evaluate.")
            used("train")
            self._listed = sorted({answer for example in train for answer in example.answers})
            self.source = "the training answers"
        elif isinstance(answers, str | os.PathLike):
            self._listed, self.source = read_answers(Path(answers)), str(data_record(answers))
        else:
            self._listed = [text for answer in answers if (text := cell_text(answer, "The list of answers"))]
            self.source = "a given list"

    def space(self, backend: Backend, templates: Sequence[Template] = ()) -> Space:
        """The user's `templates` tell the format of written answers, and the script of the default list."""
        if self._task and self._task.writes:
            return ReplySpace(self._task.asked(templates, has_braces=backend.spell(["{}"])[0] is not None))
        if self.labels is not None:
            self.labels.check(backend.spell)
            return replace(self.labels, task=self._task)
        if self._listed is not None:
            return AnswerSpace(self._listed, backend.spell)
        require(backend, "list words", "List the answers with --answers.")
        words = list(backend.vocabulary())
        if any(has_unspaced(template.wording) for template in templates):
            words += cast("OpenBackend", backend).unspaced_words()
        return AnswerSpace(words, backend.spell)


def note_resolved(recipe: Recipe, backend: Backend, space: Space, source: str) -> None:
    """Record the model and the answers in the recipe."""
    digest = xxhash.xxh3_64_hexdigest("\n".join(sorted(space.words)).encode())
    recipe.answers = (
        AnswerSummary(source=source, size=len(space.answers), digest=digest) if space.answers else None
    )
    recipe.metric = space.task.scored_by if space.task else "accuracy"
    recipe.labels = label_records(space)
    recipe.model, recipe.model_settings = backend.name, backend.settings()
    recipe.scoring = cast("Scoring", recipe.model_settings.pop("scoring", "slot"))
    recipe.model_fingerprint = backend.fingerprint()
    recipe.starter_data = is_starter(recipe.train) or is_starter(recipe.test)
