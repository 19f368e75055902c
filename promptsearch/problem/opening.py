"""From options to a `Problem`: what every search, evaluation, prediction, sweep and study starts with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Literal, Protocol, cast

from promptsearch.backends.base import Backend, answers_by_reply
from promptsearch.config.recipe import Recipe
from promptsearch.config.shorthands import shots_of
from promptsearch.data.examples import ExampleReader, Wanted
from promptsearch.data.prompts import PromptFile, read_prompt_file
from promptsearch.data.relations import RELATIONS, relation_key
from promptsearch.data.tables import Data, can_read_again, is_path
from promptsearch.data.variables import PromptReader, input_variable
from promptsearch.declarations import declared
from promptsearch.errors import InputError
from promptsearch.problem.implied import implied, named_task, needs_template, telling_rows
from promptsearch.problem.models import Load, model_loaders, open_model
from promptsearch.problem.relations import with_data
from promptsearch.problem.scored_rows import answers_are_learned, grade_test_rows, reported
from promptsearch.problem.splits import Splits, Withheld, split
from promptsearch.rankers.base import NEEDS_LABEL_WORDS
from promptsearch.records import Example, Progress, no_progress
from promptsearch.registry import build
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.reading import require_roles
from promptsearch.tasks.base import Space
from promptsearch.tasks.chat import for_templates
from promptsearch.tasks.demonstrations import Demonstrations, ShotSource
from promptsearch.tasks.facts import Facts
from promptsearch.tasks.grading import GradedRows, grade, ungraded
from promptsearch.tasks.labels import Classification, label_key
from promptsearch.tasks.own_metric import listed_metrics
from promptsearch.tasks.registry import choose_task
from promptsearch.tasks.rows import reader_for
from promptsearch.tasks.spaces import answer_space
from promptsearch.tasks.task import BareTask, Task
from promptsearch.template import Prompt, Template, columns_of
from promptsearch.variables import Variables

Purpose = Literal["search", "test", "score", "predict"]
"""A search splits the rows. A test needs their answers, and scoring reads any. Predicting streams them."""

ONE_WORDING = "Give exactly one of --template, --prompts, --run, a --task, or --labels alone."


class Fitted(Protocol):
    """What a problem takes from a predictor that is applied to it."""

    @property
    def backend(self) -> Backend: ...
    @property
    def ensemble(self) -> Ensemble: ...
    @property
    def space(self) -> Space: ...
    @property
    def named_columns(self) -> Mapping[str, str]: ...
    @property
    def chosen_on(self) -> frozenset[str]: ...


def open_problem(
    recipe: Recipe,
    purpose: Purpose,
    progress: Progress = no_progress,
    *,
    baseline: Prompt | None = None,
    fitted: Fitted | None = None,
    further_sets: Sequence[Data] = (),
    load: Load | None = None,
) -> "Problem":
    """Fill in what the options imply, and give the problem that they state.

    Args:
        baseline: A template that a test compares the recipe's with.
        fitted: A predictor, which brings its own prompts, task and model.
        further_sets: Other rows that will be predicted besides `recipe.test`, and may hold other labels.
        load: Takes the place of `load_model`.
    """
    if recipe.teacher is not None:
        raise InputError("A teacher gives the answers of a search or an evaluation. Drop --teacher here.")
    if len(listed_metrics(recipe.metric)) > 1 and purpose not in ("search", "test"):
        raise InputError("Only a search or an evaluation reports several metrics. Give one --metric.")
    is_worded = recipe.template is not None or recipe.prompts is not None
    if purpose == "search":
        recipe = with_data(recipe)
    elif fitted and is_worded:
        raise InputError("A predictor has its own prompts. Give a model instead, or no template.")
    else:
        recipe = recipe.replace(**implied(recipe.given() | {"run": fitted}, recipe.test))
    return Problem(recipe, purpose, progress, baseline, fitted, further_sets, load)


@dataclass(frozen=True)
class Problem:
    """Each part is opened when it is first asked for, and a model only once the rows have proved sound."""

    recipe: Recipe
    purpose: Purpose
    progress: Progress
    given_baseline: Prompt | None
    fitted: Fitted | None
    further_sets: Sequence[Data]
    load: Load | None

    @cached_property
    def _prompt_reader(self) -> PromptReader:
        recipe = self.recipe
        return PromptReader([recipe.train, recipe.test], recipe.variables, recipe.input_column)

    @cached_property
    def template(self) -> Template | None:
        return None if self.recipe.template is None else self._prompt_reader.template(self.recipe.template)

    @cached_property
    def baseline(self) -> Template | None:
        return None if self.given_baseline is None else self._prompt_reader.template(self.given_baseline)

    @property
    def variables(self) -> Variables:
        """The style in which the user wrote the first template, and in which it goes back."""
        return self.as_written(self.wording[0])[1] if self.wording else "f-string"

    def as_written(self, template: Template) -> tuple[str, Variables]:
        """Give one of its templates as the user wrote it, with the style of its variables."""
        return self._prompt_reader.as_written.get(template, (template.text, "f-string"))

    @property
    def has_braces(self) -> bool:
        """Whether any prompt that the user gave has some, so that the style of variables matters."""
        _ = self.wording, self.prompts, self.baseline
        return self._prompt_reader.has_met_braces

    @cached_property
    def prompts(self) -> Mapping[Template, float]:
        """The given prompts with their weights. In a search they are the baseline's rivals."""
        if self.fitted:
            return self.fitted.ensemble.weights
        return self.prompt_file.weights

    @cached_property
    def prompt_file(self) -> PromptFile:
        if self.recipe.prompts is None:
            return PromptFile({})
        return read_prompt_file(self.recipe.prompts, self.recipe.relation, self._prompt_reader.template)

    @cached_property
    def wording(self) -> list[Template]:
        """The templates in which the user words the task. Without any, it needs its own."""
        own = [self.template] if self.template else []
        return own if self.purpose == "search" else [*own, *self.prompts]

    @property
    def is_chat(self) -> bool:
        return any(template.is_chat for template in self.wording)

    def require_one_wording(self) -> None:
        """Refuse to predict with both a template and prompts, or with no template at all."""
        has_both = self.template is not None and bool(self.prompts)
        if has_both or (needs_template(self._unfitted_task) and not self.wording):
            raise InputError(ONE_WORDING)

    @cached_property
    def reader(self) -> ExampleReader:
        templates = list(filter(None, [self.template, *self.prompts, self.baseline]))
        task, main = self._unfitted_task, input_variable(templates)
        if self.fitted and self.fitted.named_columns.get("input") != main:
            main = None  # It goes on reading the column that it was made with.
        options = {"input_column": main} if main and not task.templates else {}
        reader = reader_for(task, columns_of(templates), options | self.recipe.given())
        if not self.fitted:
            return reader
        known = self.fitted.space.answers if isinstance(self.fitted.space.task, BareTask) else ()
        labels = reader.labels or frozenset(map(label_key, known))
        return replace(reader, preferred=self.fitted.named_columns, labels=labels)

    @cached_property
    def rows(self) -> Splits:
        recipe, reader = self.recipe, self.reader
        if self.purpose == "search":
            return split(reader, recipe, self._training_labels)
        if self.purpose == "predict":
            return Splits([], None)
        if self.purpose == "score":
            return Splits([], reader.all(recipe.test, "optional"))
        test = reader.sampled(recipe.test, recipe.limit, recipe.sampling_seed, recipe.match)
        return Splits([] if recipe.train is None else reader.all(recipe.train, "optional"), test)

    @cached_property
    def shots(self) -> ShotSource:
        shots = shots_of(self.recipe.given())
        if shots and shots.k and self._unfitted_task.multi_label:
            raise InputError("A demonstration shows one label. Drop --shots, or --multi-label.")
        if shots and shots.k and not all(template.takes_demonstrations for template in self.wording):
            raise InputError(
                "A prompt with tools or with a row's earlier turns takes no demonstrations. Drop --shots."
            )
        if self.purpose == "predict" and shots and shots.k and shots.rows is None:
            shots = replace(shots, rows=self.recipe.train)
        return ShotSource(shots, self.reader, self.rows.train)

    @cached_property
    def task(self) -> Task:
        """With its labels or answers, which the rows may supply."""
        recipe, unfitted = self.recipe, self._unfitted_task
        if self.keeps_answers:
            return unfitted
        task = unfitted.fitted(self._rows_that_tell_the_labels(), recipe.labels)
        return task.among(recipe.answers, self.rows.train or None, telling_rows(recipe))

    @property
    def rows_tell_the_labels(self) -> bool:
        return self.recipe.labels is None and self.task.labels != self._unfitted_task.labels

    @cached_property
    def loaders(self) -> list[Callable[[], Backend]]:
        return model_loaders(
            self.recipe.given(), self.progress, self.task, self.load, self.purpose == "search"
        )

    @cached_property
    def models(self) -> list[Backend]:
        """Only a classifier's search has several."""
        _ = self.rows, self.task, self.shots
        return [self.fitted.backend] if self.fitted else self._opened_models()

    def answers_are_replies(self, model: Backend) -> bool:
        """Tell whether listed answers are read from the model's replies, for want of logprobs."""
        return not self.task.writes and answers_by_reply(model, chat=self.is_chat)

    def _opened_models(self) -> list[Backend]:
        models = [open_model(loader, self.recipe.scoring, self.task) for loader in self.loaders]
        if len({model.name for model in models}) < len(models):
            raise InputError("Two of the models have one name. Give each once.")
        # A plain prompt is judged as it will be used elsewhere, and a call of a tool has no logprobs.
        by_reply = (self.recipe.plain and self.is_chat) or any(template.tools for template in self.wording)
        if by_reply and not (self.recipe.scoring or self.task.writes):
            models = [
                model.scored_by("reply") if "generate" in model.abilities else model for model in models
            ]
        for template in [*self.wording, *self.prompts]:
            require_roles(models[0], template)
        return models

    @cached_property
    def space(self) -> Space:
        """The answers that compete on the first model."""
        model = self.models[0]
        if self.fitted and self.keeps_answers:
            return self.fitted.space.of(self.task)
        task = self.task.among("train", self.rows.train) if self.answers_are_open else self.task
        return answer_space(task, model, self.wording)

    @cached_property
    def answers_are_open(self) -> bool:
        """Whether a search for facts ranks the rows' own answers, since the model's words lack too many."""
        task, relation = self.task, relation_key(self.recipe.relation or self.rows.relation or "")
        if self.purpose != "search" or type(task) is not Facts or task.answers is not None:
            return False
        return relation not in RELATIONS and task.lacks_words_for(
            self.rows.train, self.models[0], self.wording
        )

    @cached_property
    def test_space(self) -> Space:
        """The answers that compete at the test. Open ones have those of the test rows after the others."""
        if not self.answers_are_open:
            return self.space
        test = self.recipe.test.judging if isinstance(self.recipe.test, Withheld) else self.rows.test or ()
        return answer_space(cast("Facts", self.space.task).joined_by(test), self.models[0])

    @cached_property
    def shown(self) -> Demonstrations | None:
        return self.shots.draw(self.space.written, self.recipe.seed)

    @cached_property
    def test(self) -> GradedRows | None:
        """The test rows that can be scored, with a warning of the others."""
        if self.rows.test is None:
            return None
        return grade_test_rows(
            self.rows.test,
            self.test_space,
            self.recipe,
            keep_unlisted=answers_are_learned(self.task, self.recipe.labels, self.recipe.answers),
            chosen_on=self.fitted.chosen_on if self.fitted else (),
        )

    @cached_property
    def train(self) -> GradedRows:
        """The training rows that may decide. One whose answer is outside the list would mislead a search."""
        rows = self.rows.train
        graded = grade(rows, self.space, self.recipe.match, rows) if self.rows.labelled else ungraded(rows)
        if self.purpose != "search":
            return graded
        reason = "being a test row" if self.reader.texts else "being a test fact"
        graded.skipped.extend((example, reason) for example in self.rows.leaked)
        return reported(graded, self.space, "training", "--train" if self.reader.texts else None)

    @cached_property
    def _unfitted_task(self) -> Task:
        recipe = self.recipe
        if self.fitted:
            task = self.fitted.space.task
            lacks_lists = recipe.multi_label and not task.multi_label
            if recipe.none_label not in (None, task.none_label) or lacks_lists:
                raise InputError("--none-label and --multi-label need a predictor that was made with them.")
            if isinstance(task, BareTask) and not self.keeps_answers:
                chosen = choose_task(None, recipe.labels)
                chosen = chosen if recipe.labels is None else for_templates(chosen, self.prompts, {})
                task = chosen.predicting(task.none_label, multi_label=task.multi_label)
            return task.judged_by(recipe.given())
        return named_task(recipe, self.wording, self.baseline)

    @property
    def keeps_answers(self) -> bool:
        """Whether the answers are those of the predictor that is applied."""
        return self.fitted is not None and self.recipe.answers is None and self.recipe.labels is None

    @property
    def _training_labels(self) -> Wanted:
        if not declared(build("ranker", self.recipe.ranker)).label_free:
            return "optional" if isinstance(self._unfitted_task, Classification) else "required"
        if self._unfitted_task.labels is None and not isinstance(self._unfitted_task, Classification):
            raise InputError(NEEDS_LABEL_WORDS)
        return "unread"

    def _rows_that_tell_the_labels(self) -> Iterable[Example]:
        """Give them lazily, since most tasks need few or none."""
        recipe, rows, task = self.recipe, self.rows, self._unfitted_task
        if self.purpose == "search":
            # A classifier's labels are those of the training file.
            is_apart = isinstance(task, Classification) and recipe.test is not None
            return rows.train if is_apart else [*rows.train, *(rows.test or ())]
        if self.purpose != "predict":
            # They are those of the whole file, and not of its sample.
            is_sample = recipe.limit and can_read_again(recipe.test)
            return chain(
                self.reader.each(recipe.test, "required") if is_sample else rows.test or (), rows.train
            )
        sets = [data for data in (recipe.test, *self.further_sets, recipe.train) if data is not None]
        if not sets:
            return () if isinstance(recipe.task, Task) else self.shots.rows
        if any(is_path(data) and not can_read_again(data) for data in sets):
            return ()  # A pipe is left for its one reading.
        has_its_answers = isinstance(task, BareTask) and not (
            isinstance(task, Classification) and recipe.labels is None
        )
        return (
            row
            for data in sets
            for row in self.reader.each(data, "unread" if has_its_answers else "optional")
        )
