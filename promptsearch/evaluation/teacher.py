"""Another model's replies, or a stored run's, as the true answers of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptsearch.config.recipe import Recipe
from promptsearch.config.recorded import RecordedRecipe, data_record, record_recipe
from promptsearch.data.sampling import sample
from promptsearch.errors import InputError
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.stored_runs import predictions_for, stored_run
from promptsearch.prediction.losses import require_an_answer
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.opening import open_problem
from promptsearch.records import Example
from promptsearch.runs.context import Run
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.metrics import METRIC_OF_OPTION

MOST_TRAINING_ROWS = 400
_COLUMN = "teacher_answer"
# What tells the teacher its task. The other options are the student's.
_OF_THE_TASK = (
    "template",
    "variables",
    "task",
    "labels",
    "answers",
    "max_tokens",
    "input_column",
    "train",
    "test",
)


def taught(recipe: Recipe, run: Run, student: Predictor | None = None) -> Recipe:
    """Give the recipe with rows in memory that have the teacher's answers. Without a teacher, as it is."""
    if recipe.teacher is None:
        return recipe
    if recipe.answer_column is not None:
        raise InputError("The teacher gives the answers. Drop --answer-column, or --teacher.")
    if recipe.dry_run:
        raise InputError(
            "A dry run would have to ask the teacher about every row. Drop --dry-run, and set a cap."
        )
    # Any metric makes free replies of a template's answers.
    asked = recipe.replace(teacher=None, metric=recipe.metric and "f1", **dict.fromkeys(METRIC_OF_OPTION))
    reader = open_problem(asked, "predict", fitted=student).reader
    if not reader.texts:
        raise InputError("A teacher is for messages, labels and written answers, and not for facts. Drop it.")
    teacher, sets = _Teacher(asked, recipe.teacher, run), {}
    for name, most in {"train": MOST_TRAINING_ROWS, "test": recipe.limit}.items():
        if (data := getattr(recipe, name)) is not None:
            rows = sample(
                [row for row in reader.all(data, "unread") if row.input], most, recipe.sampling_seed
            )
            answers = zip(rows, teacher.answers(rows), strict=True)
            sets[name] = [{**row.fields, _COLUMN: _as_a_cell(answer)} for row, answer in answers]
    return recipe.replace(teacher=None, answer_column=_COLUMN, **sets)


def as_asked(recorded: RecordedRecipe, recipe: Recipe) -> RecordedRecipe:
    """Let a taught run's record name the user's own rows and the teacher, so that it can be run again."""
    if recipe.teacher is None:
        return recorded
    is_a_model = not (stored_run(recipe.teacher) or isinstance(recipe.teacher, Predictor))
    teacher = (
        getattr(recipe.teacher, "name", str(recipe.teacher)) if is_a_model else data_record(recipe.teacher)
    )
    given = record_recipe(recipe.replace(teacher=None))
    kept = {name: getattr(given, name) for name in ("train", "test", "answer_column", "starter_data")}
    return recorded.model_copy(update=kept | {"teacher": teacher})


@dataclass
class _Teacher:
    recipe: Recipe
    given: Any
    run: Run

    def answers(self, rows: Sequence[Example]) -> list[Any]:
        """Take those that a stored run has, and ask for the others."""
        stored = predictions_for(self._stored, rows) if self._stored else [None] * len(rows)
        missing = [row.fields for row, known in zip(rows, stored, strict=True) if known is None]
        asked = iter(self._asked(missing) if missing else ())
        return [next(asked) if known is None else known["prediction"] for known in stored]

    def _asked(self, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
        predictor = self._predictor
        examples = predictor.reader({"input_column": self.recipe.input_column}).all(rows, "unread")
        scorer = self.run.scorer(predictor.backend, shown=predictor.shown)
        with scorer.meter.stage("Asking the teacher", len(examples)):
            answers = predictor.answer(scorer, GradedRows(examples, [(0,)] * len(examples), []))
        require_an_answer("row of the teacher", answers)
        return answers.outputs

    @cached_property
    def _stored(self) -> Result | None:
        return stored_run(self.given)

    @cached_property
    def _predictor(self) -> Predictor:
        if self._stored or isinstance(self.given, Predictor):
            return self._stored.predictor if self._stored else self.given
        if self.recipe.template is None and self.recipe.task is None:
            raise InputError("A model teaches by answering the --template. Give one, or a run as --teacher.")
        options = {name: getattr(self.recipe, name) for name in (*_OF_THE_TASK, "metric")}
        return Predictor.of(open_problem(Recipe().replace(model=self.given, **options), "predict"))


def _as_a_cell(answer: Any) -> Any:
    """A reply that reads like a list is still one answer."""
    return [answer] if isinstance(answer, str) and answer.startswith("[") else answer
