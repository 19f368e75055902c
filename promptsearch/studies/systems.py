"""What is tested: a predictor's prompts, or any function of texts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from promptsearch.config.recipe import Recipe
from promptsearch.config.recorded import RecordedRecipe, record_recipe
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import sample
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, warn
from promptsearch.evaluation.outcomes import outcomes_of
from promptsearch.evaluation.references import references_of
from promptsearch.idle import refuse_idle_relation
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.opening import open_problem
from promptsearch.problem.scored_rows import grade_test_rows
from promptsearch.records import Example
from promptsearch.runs.context import Run
from promptsearch.runs.estimates import CHANCE, COMMONEST
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.studies.measures import Measure
from promptsearch.tasks.facts import FACTS
from promptsearch.tasks.grading import GradedRows, regraded
from promptsearch.tasks.task import Task
from promptsearch.template import Template

Function = Callable[[list[str]], Iterable[Any]]
"""From texts to an output for each."""

RESULT, SEED = "result", "seed"


class Prompts:
    """A predictor. Its `parts` are the whole, and on request each member and the baseline alone."""

    def __init__(
        self, predictor: Predictor, recipe: Recipe, run: Run, *, parts: bool, **scoring: Any
    ) -> None:
        self.predictor, self._recipe = predictor, recipe
        self.scorer = run.scorer(predictor.backend, shown=predictor.shown, **scoring)
        members, seed = predictor.ensemble.voting, predictor.seed_template
        self.parts: Mapping[str, Sequence[Template]] = {
            RESULT: members,
            **{str(template): [template] for template in members if parts and len(members) > 1},
            **({SEED: [seed]} if parts and seed else {}),
        }
        self.task = predictor.space.task

    @cached_property
    def reader(self) -> ExampleReader:
        baseline = self.predictor.seed_template if SEED in self.parts else None
        return open_problem(self._recipe, "predict", baseline=baseline, fitted=self.predictor).reader

    def rows(self, data: Data) -> GradedRows:
        examples = _drawn(self.reader, data, self._recipe)
        return grade_test_rows(
            examples,
            self.predictor.space,
            self._recipe.replace(test=data),
            chosen_on=self.predictor.chosen_on,
        )

    def true_answer(self, example: Example, like: object) -> Any:
        """As the predictor would give it."""
        space = self.predictor.space
        if not space.answers:
            return example.answers[0]
        return space.answers[next(iter(space.positions(example.answers).values()))]

    def answer(self, rows: GradedRows, stage: str = "Testing") -> dict[str, Answers]:
        """The baseline is as the user gave it, without found words, calibration or prior."""
        alone = [part[0] for name, part in self.parts.items() if name not in (RESULT, SEED)]
        outcomes = outcomes_of(
            self.predictor, self.scorer, rows, alone, with_baseline=SEED in self.parts, stage=stage
        )
        answers = {RESULT: outcomes.result} | {
            str(template): answers for template, answers in outcomes.alone.items()
        }
        return answers | ({} if outcomes.baseline is None else {SEED: outcomes.baseline})

    def references(self, rows: GradedRows) -> dict[str, Answers]:
        """Give what chance and the commonest answer score on rows that it has answered."""
        return references_of(rows, outcomes_of(self.predictor, self.scorer, rows, with_baseline=False))

    def recorded(self, **found: Any) -> RecordedRecipe:
        return record_recipe(self._recipe, **self.predictor.findings("the predictor"), **found)

    def changed(self, rows: GradedRows, examples: Sequence[Example]) -> GradedRows:
        return regraded(rows, examples, self.predictor.space)


class Called:
    """A user's function."""

    parts: Mapping[str, Sequence[Template]] = {RESULT: ()}
    task: Task = FACTS

    def __init__(self, function: Function, recipe: Recipe, measure: Measure) -> None:
        if not callable(function):
            raise InputError(
                f"A {type(function).__name__} cannot be tested. Give a function of texts, or a Predictor, "
                "as from Predictor.from_prompts(model, template)."
            )
        self._function, self._recipe, self._measure = function, recipe, measure
        self.reader = ExampleReader(
            recipe.input_column, recipe.answer_column, (), recipe.relation, either_kind=True
        )

    def rows(self, data: Data) -> GradedRows:
        drawn = sample(_drawn(self.reader, data, self._recipe), self._recipe.limit, self._recipe.seed)
        empty = [(row, "an empty input or answer") for row in drawn if not (row.input and row.answers)]
        if len(empty) == len(drawn):
            raise InputError(f"No row of {describe(data)} has both an input and an answer.")
        if empty:
            warn(f"Skipped {counted(len(empty), 'row')} with no input or answer, as row {empty[0][0].row}.")
        return GradedRows([row for row in drawn if row.input and row.answers], [], empty)

    def true_answer(self, example: Example, like: object) -> Any:
        """A text or a number, if the function's outputs are `like` one; else as the row has it."""
        if isinstance(like, str):
            return example.answers[0]
        if isinstance(like, Real | np.bool_):
            with suppress(ValueError):
                return int(number) if (number := float(example.answers[0])).is_integer() else number
        return example.fields[self.reader.field_of("answer", example)]

    def answer(self, rows: GradedRows) -> dict[str, Answers]:
        outputs = outputs_of(self._function, [row.input for row in rows.examples])
        scores = self._measure.of_rows(rows.examples, outputs).tolist()
        return {
            RESULT: Answers(
                Judged(output, score, correct=score > 0, unit=row.unit)
                for output, score, row in zip(outputs, scores, rows.examples, strict=True)
            )
        }

    def references(self, rows: GradedRows) -> dict[str, Answers]:
        """Chance is a guess among the answers that the rows have."""
        counts = Counter(answer for row in rows.examples for answer in row.answers)
        [(commonest, _)] = counts.most_common(1)
        return {
            CHANCE: Answers(Judged(None, len(row.answers) / len(counts)) for row in rows.examples),
            COMMONEST: Answers(Judged(None, float(commonest in row.answers)) for row in rows.examples),
        }

    def changed(self, rows: GradedRows, examples: Sequence[Example]) -> GradedRows:
        return replace(rows, examples=list(examples))

    def recorded(self, **found: Any) -> RecordedRecipe:
        return record_recipe(self._recipe, **found)


System = Prompts | Called


def outputs_of(function: Function, texts: list[str], what: str = "one output for each") -> list[Any]:
    """Call a user's function of texts, and check that it gives `what` it must."""
    given: Any = function(texts) if texts else []
    listed = given.tolist() if hasattr(given, "tolist") else given
    outputs = list(listed) if isinstance(listed, Iterable) and not isinstance(listed, str | Mapping) else []
    if len(outputs) != len(texts):
        raise InputError(
            f"The function gave {counted(len(outputs), 'output')} for {len(texts):,} texts. "
            f"It must take a list of texts, and return a list with {what}."
        )
    # Like None, NaN is no prediction.
    return [None if isinstance(output, float) and math.isnan(output) else output for output in outputs]


def _drawn(reader: ExampleReader, data: Data, recipe: Recipe) -> list[Example]:
    examples = reader.sampled(data, recipe.limit, recipe.seed, recipe.match)
    if data is recipe.test and not reader.finds_relation([data], examples):
        refuse_idle_relation(recipe.relation)
    return examples


def with_inputs(rows: GradedRows, place: int, texts: Sequence[str]) -> GradedRows:
    """One row, once with each of these inputs. Nothing of its own input is left, as a certificate needs."""
    examples = [replace(rows.examples[place].perturbed(text), marks=(), original=None) for text in texts]
    return replace(rows.part([place] * len(texts)), examples=examples)
