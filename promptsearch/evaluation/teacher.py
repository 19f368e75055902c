"""Another model's replies, or a stored run's, as the answers that a student learns and is tested by."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from promptsearch.backends.base import is_served
from promptsearch.config.recipe import Recipe
from promptsearch.config.recorded import RecordedRecipe, data_record, record_recipe
from promptsearch.data.cells import NO_LABEL, label_key
from promptsearch.data.files import as_path
from promptsearch.data.sampling import row_digest, sample
from promptsearch.errors import InputError, counted, muting_warnings, warn
from promptsearch.evaluation.assessment import Assessment
from promptsearch.evaluation.metrics import lead_of
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.stored_runs import predictions_for, stored_run
from promptsearch.idle import warn_of_idle
from promptsearch.prediction.losses import require_an_answer
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.predictor_file import read_stored
from promptsearch.problem.opening import open_problem
from promptsearch.records import Example
from promptsearch.runs.context import Run
from promptsearch.runs.record import Taught
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.members import backend_of
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import NamedClasses
from promptsearch.tasks.metrics import METRIC_OF_OPTION

# A prompt is chosen on a few hundred rows, but a classifier's head goes on learning from more.
_MOST_ROWS_FOR_A_PROMPT, _MOST_ROWS_FOR_A_HEAD = 400, 2000
_TEXTS_TIMED = 9
_COLUMN = "teacher_answer"
# What tells the teacher its task. The other options are the student's.
_OF_THE_TASK = (
    *("template", "variables", "task", "labels", "answers", "metric"),
    *("max_tokens", "input_column", "train", "test"),
)


class Lesson:
    """A run under its `--teacher`. Without one, `recipe` is as it was given and nothing is added."""

    def __init__(self, recipe: Recipe, run: Run, student: Predictor | None = None) -> None:
        self.recipe, self._given, self._run = recipe, recipe, run
        self._taught_inputs: set[str] = set()
        self._has_asked = False
        if recipe.teacher is None:
            return
        if recipe.dry_run:
            raise InputError(
                "A dry run would have to ask the teacher about every row. Drop --dry-run, and set a cap."
            )
        if student is None:
            recipe = recipe.replace(**self._task_of_the_teacher())
        # Any metric makes free replies of a template's answers.
        metric = recipe.metric and "f1"
        self._asked = recipe.replace(teacher=None, metric=metric, **dict.fromkeys(METRIC_OF_OPTION))
        problem = open_problem(self._asked, "predict", fitted=student)
        self._reader = problem.reader
        if not self._reader.texts:
            raise InputError("A teacher is for messages, labels and written answers, not for facts. Drop it.")
        # A label is the truth, whereas a reply in the rows is only what an earlier prompt got.
        self._keeps_labels = not problem.task.writes
        if recipe.answer_column is not None and not self._keeps_labels:
            raise InputError("The teacher gives the answers. Drop --answer-column, or --teacher.")
        most = _MOST_ROWS_FOR_A_HEAD if isinstance(problem.task, NamedClasses) else _MOST_ROWS_FOR_A_PROMPT
        sets = {"train": self._training_rows(most), "test": self._test_rows()}
        if not self._taught_inputs:
            warn_of_idle({"teacher": recipe.teacher}, "rows that have no label")
        self.recipe = recipe.replace(teacher=None, unlabelled=None, answer_column=_COLUMN, **sets)

    def findings(self, student: Predictor, recorded: RecordedRecipe, tested: Assessment) -> dict[str, Any]:
        """Give fields of the result. They name the user's rows and the teacher, so that it can run again."""
        if self._given.teacher is None:
            return {"predictor": student, "recipe": recorded}
        # What the teacher has learned from would overrate its student too.
        chosen_on = student.chosen_on | self._chosen_on
        return {
            "predictor": replace(student, chosen_on=chosen_on, named_columns=self._reader.named),
            "recipe": self._as_asked(recorded),
            "taught": self._beside_the_teacher(student, tested),
        }

    def _task_of_the_teacher(self) -> dict[str, Any]:
        """A classifier's student needs no task of its own."""
        recipe, stored = self._given, self._stored and self._stored.recipe
        has_its_own = recipe.labels is not None or recipe.task not in (None, "classification")
        if not (stored and stored.labels) or has_its_own:
            return {}
        inherited = {
            "labels": {
                label.label: label.words for label in stored.labels if label.label != stored.none_label
            },
            "none_label": stored.none_label,
            "multi_label": stored.multi_label,
            "input_column": stored.input_column,
        }
        return {name: value for name, value in inherited.items() if value and not getattr(recipe, name)}

    def _training_rows(self, most: int) -> list[dict[str, Any]] | None:
        rows, further = self._read(self._asked.train), self._read(self._asked.unlabelled)
        if rows and len(names := self._reader.input_fields(rows[0].fields, "Row 1")) == 1:
            # The two become one table, whatever each calls its texts.
            further = [
                replace(row, fields={**row.fields, **dict.fromkeys(names, row.input)}) for row in further
            ]
        rows += further
        bare = sample([row for row in rows if not row.answers], most, self._asked.sampling_seed)
        return [*(self._as_labelled(row) for row in rows if row.answers), *self._taught(bare)] or None

    def _test_rows(self) -> list[dict[str, Any]] | None:
        """Where any has a label, the teacher answers none, so that the score has one meaning."""
        rows = self._read(self._asked.test)
        if not any(row.answers for row in rows):
            return self._taught(sample(rows, self._asked.limit, self._asked.sampling_seed)) or None
        unseen = [row for row in rows if row_digest(row) not in self._chosen_on]
        if not unseen:
            raise InputError("The teacher has learned from every test row. Give other rows as --test.")
        if len(unseen) < len(rows):
            warn(
                f"Left out {counted(len(rows) - len(unseen), 'test row')} that the teacher has learned from."
            )
        return list(map(self._as_labelled, unseen))

    def _read(self, data: Any) -> list[Example]:
        rows = () if data is None else self._reader.all(data, "optional" if self._keeps_labels else "unread")
        return [row for row in rows if row.input]

    def _as_labelled(self, row: Example) -> dict[str, Any]:
        labels = [label for label in row.answers if label != NO_LABEL]
        return {**row.fields, _COLUMN: labels if self._reader.multi_label else next(iter(labels), None)}

    def _taught(self, rows: Sequence[Example]) -> list[dict[str, Any]]:
        self._taught_inputs.update(row.input for row in rows)
        answers = zip(rows, self._answers(rows), strict=True)
        return [{**row.fields, _COLUMN: _as_a_cell(answer)} for row, answer in answers]

    def _answers(self, rows: Sequence[Example]) -> list[Any]:
        """Take those that a stored run has, and ask the teacher for the others."""
        stored = predictions_for(self._stored, rows) if self._stored else [None] * len(rows)
        missing = [row.fields for row, known in zip(rows, stored, strict=True) if known is None]
        asked = iter(self._ask(missing) if missing else ())
        return [next(asked) if known is None else known["prediction"] for known in stored]

    def _ask(self, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
        teacher, self._has_asked = self._teacher, True
        examples = teacher.reader({"input_column": self._asked.input_column}).all(rows, "unread")
        scorer = self._run.scorer(teacher.backend, shown=teacher.shown)
        with scorer.meter.stage("Asking the teacher", len(examples)):
            answers = teacher.answer(scorer, GradedRows(examples, [(0,)] * len(examples), []))
        require_an_answer("row of the teacher", answers)
        return answers.outputs

    def _beside_the_teacher(self, student: Predictor, assessment: Assessment) -> Taught:
        """Compare their accuracy where the test rows have true labels, and the speed of local classifiers."""
        taught = Taught(rows=len(self._taught_inputs))
        if assessment.outcomes is None:
            return taught
        rows, answers = assessment.outcomes.table.examples, assessment.outcomes.result
        if self._taught_inputs.isdisjoint(row.input for row in rows):
            ours, theirs = _exactly(rows, answers.outputs), _exactly(rows, self._answers(rows))
            taught.teacher_accuracy, taught.lead = theirs.ratio.value, lead_of(ours, theirs)
        if (
            self._stored
            and self._has_asked
            and student.answers
            and _is_local(student)
            and _is_local(self._teacher)
        ):
            taught.milliseconds = self._milliseconds(student, rows)
            taught.teacher_milliseconds = self._milliseconds(self._teacher, rows)
        return taught

    def _milliseconds(self, predictor: Predictor, rows: Sequence[Example]) -> float:
        """Give the median time of a call with one new text. Only the first call has an empty cache."""
        times = []
        with muting_warnings(), TemporaryDirectory() as cache:
            for row in rows[:_TEXTS_TIMED]:
                started = time.perf_counter()
                predictor.predict([row.fields], input_column=self._asked.input_column, cache_dir=cache)
                times.append(time.perf_counter() - started)
        return round(1000 * median(times), 1)

    def _as_asked(self, recorded: RecordedRecipe) -> RecordedRecipe:
        teacher = self._given.teacher
        is_a_model = not (self._stored or isinstance(teacher, Predictor))
        name = getattr(teacher, "name", str(teacher)) if is_a_model else data_record(teacher)
        given = record_recipe(self._given.replace(teacher=None))
        of_the_rows = ("train", "test", "unlabelled", "answer_column", "starter_data")
        return recorded.model_copy(
            update={key: getattr(given, key) for key in of_the_rows} | {"teacher": name}
        )

    @cached_property
    def _stored(self) -> Result | None:
        return stored_run(self._given.teacher)

    @cached_property
    def _chosen_on(self) -> frozenset[str]:
        teacher = self._given.teacher
        if isinstance(teacher, Result | Predictor):
            return self._teacher.chosen_on
        # A run that has all the answers need not load its model.
        return frozenset(read_stored(as_path(teacher)).chosen_on if self._stored else ())

    @cached_property
    def _teacher(self) -> Predictor:
        if self._stored:
            return self._stored.predictor
        if isinstance(self._given.teacher, Predictor):
            return self._given.teacher
        if self._asked.template is None and self._asked.task is None:
            raise InputError("A model teaches by answering the --template. Give one, or a run as --teacher.")
        options = {name: getattr(self._asked, name) for name in _OF_THE_TASK}
        return Predictor.of(open_problem(Recipe().replace(model=self._given.teacher, **options), "predict"))


def _exactly(rows: Sequence[Example], outputs: Sequence[Any]) -> Answers:
    """Count a prediction as right if it is the row's label, or its whole list of labels."""
    answers = Answers()
    for row, output in zip(rows, outputs, strict=True):
        predicted = output if isinstance(output, list | tuple) else [output]
        is_right = set(map(label_key, predicted)) == set(map(label_key, set(row.answers) - {NO_LABEL}))
        answers.append(Judged(output, float(is_right), correct=is_right, unit=row.unit))
    return answers


def _is_local(predictor: Predictor) -> bool:
    models = (backend_of(member, predictor.backend) for member in predictor.ensemble.templates)
    return not any(map(is_served, models))


def _as_a_cell(answer: Any) -> Any:
    """A reply that reads like a list is still one answer."""
    return [answer] if isinstance(answer, str) and answer.startswith("[") else answer
