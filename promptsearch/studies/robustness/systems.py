"""What is tested: a predictor's prompts, or any function of texts."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import sample
from promptsearch.data.tables import Data, describe
from promptsearch.errors import InputError, counted, warn
from promptsearch.metrics.ranks import best_rank
from promptsearch.pipeline.inputs import example_reader, note_resolved
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.row_counts import grade_test_rows, warn_if_chosen_on
from promptsearch.records import Bools, Example, Floats, Progress
from promptsearch.runs.recipe import Recipe, data_record
from promptsearch.runs.record import Cost
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.ensemble import with_prior
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.studies.robustness.measures import Measure
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template

Function = Callable[[list[str]], Iterable[Any]]
"""From texts to an output for each."""

RESULT, SEED = "result", "seed"


@dataclass(frozen=True)
class Answers:
    """One part's outputs and scores, row by row."""

    outputs: list[Any]
    scores: Floats
    truncated: Bools

    def part(self, places: Iterable[int]) -> "Answers":
        places = list(places)
        return Answers([self.outputs[each] for each in places], self.scores[places], self.truncated[places])

    def __add__(self, other: "Answers") -> "Answers":
        scores, truncated = np.append(self.scores, other.scores), np.append(self.truncated, other.truncated)
        return Answers(self.outputs + other.outputs, scores, truncated)


class Prompts:
    """A predictor. Its `parts` are the whole, and on request each member and the seed alone."""

    def __init__(
        self,
        predictor: Predictor,
        recipe: Recipe,
        cache: ScoreCache,
        progress: Progress,
        *,
        parts: bool,
        word_model: Backend | str | None = None,
    ) -> None:
        self.predictor, self._recipe = predictor, recipe
        self.scorer = Scorer(predictor.backend, cache, progress, shown=predictor.shown, word_model=word_model)
        members, seed = predictor.ensemble.templates, predictor.seed_template
        self.parts: Mapping[str, Sequence[Template]] = {
            RESULT: members,
            **{each.text: [each] for each in members if parts and len(members) > 1},
            **({SEED: [seed]} if parts and seed else {}),
        }
        recipe.task = "classification" if predictor.classifies else "facts"
        recipe.calibrate, recipe.prior = predictor.calibrate, predictor.prior is not None
        note_resolved(recipe, predictor.backend, predictor.space, "the predictor")
        self.reader = example_reader(recipe, [each for own in self.parts.values() for each in own])

    def rows(self, data: Data) -> GradedRows:
        examples = self.reader.labelled(data)
        warn_if_chosen_on(self.predictor, examples)
        recipe = self._recipe.model_copy(update={"test": data_record(data)})
        return grade_test_rows(examples, self.predictor.space, recipe)

    def true_answer(self, example: Example, like: object) -> Any:
        """As the predictor would give it."""
        space = self.predictor.space
        return space.answers[next(iter(space.positions(example.answers).values()))]

    def answer(self, rows: GradedRows) -> dict[str, Answers]:
        """The seed is as the user gave it, without found words, calibration or prior."""
        predictor, members = self.predictor, self.parts[RESULT]
        table = ScoreTable(self.scorer, predictor.space, rows, predictor.biases or "none")
        read: dict[str, list[tuple[Any, bool]]] = {name: [] for name in self.parts}
        with table.stage("Testing", len(table) * sum(map(table.price, members))):
            for row, scores in enumerate(table.scores(members, len(table))):
                merged = with_prior(predictor.ensemble.merge(scores), predictor.prior)
                read[RESULT].append(_outcome(table, row, members, merged))
                for each, own in zip(members, scores, strict=True):
                    if each.text in read:
                        read[each.text].append(_outcome(table, row, [each], own))
        answers = {name: _answers(own, table) for name, own in read.items() if name != SEED}
        if seed := self.parts.get(SEED):
            plain = ScoreTable(self.scorer, predictor.space.as_given(), rows)
            scored = enumerate(plain.scores(seed, len(plain)))
            answers[SEED] = _answers([_outcome(plain, row, seed, own[0]) for row, own in scored], plain)
        return answers


class Called:
    """A user's function."""

    parts: Mapping[str, Sequence[Template]] = {RESULT: ()}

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
        drawn = sample(self.reader.labelled(data), self._recipe.limit, self._recipe.seed)
        empty = [(each, "an empty input or answer") for each in drawn if not (each.input and each.answers)]
        if len(empty) == len(drawn):
            raise InputError(f"No row of {describe(data)} has both an input and an answer.")
        if empty:
            warn(f"Skipped {counted(len(empty), 'row')} with no input or answer, as row {empty[0][0].row}.")
        return GradedRows([each for each in drawn if each.input and each.answers], [], empty)

    def true_answer(self, example: Example, like: object) -> Any:
        """A text or a number, if the function's outputs are `like` one; else as the row has it."""
        if isinstance(like, str):
            return example.answers[0]
        if isinstance(like, Real | np.bool_):
            with suppress(ValueError):
                return int(number) if (number := float(example.answers[0])).is_integer() else number
        return example.fields[self.reader.field_of("answer", example)]

    def answer(self, rows: GradedRows) -> dict[str, Answers]:
        texts = [each.input for each in rows.examples]
        given: Any = self._function(texts) if texts else []
        listed = given.tolist() if hasattr(given, "tolist") else given
        is_list = isinstance(listed, Iterable) and not isinstance(listed, str | Mapping)
        # Like None, NaN is no prediction.
        outputs = (
            [None if isinstance(each, float) and math.isnan(each) else each for each in listed]
            if is_list
            else []
        )
        if len(outputs) != len(rows.examples):
            raise InputError(
                f"The function gave {counted(len(outputs), 'output')} for {len(rows.examples):,} texts. "
                "It must take a list of texts, and return a list with one output for each."
            )
        return {
            RESULT: Answers(
                outputs, self._measure.of_rows(rows.examples, outputs), np.zeros(len(outputs), bool)
            )
        }


System = Prompts | Called


def cost_of(scorer: Scorer | None, started: float) -> Cost:
    queries, cached, usage = (scorer.queries, scorer.cached, dict(scorer.usage)) if scorer else (0, 0, {})
    return Cost(
        queries=queries, cached=cached, choosing=0, seconds=round(time.monotonic() - started, 2), **usage
    )


def with_inputs(rows: GradedRows, place: int, texts: Sequence[str]) -> GradedRows:
    """One row, once with each of these inputs. Nothing of its own input is left, as a certificate needs."""
    examples = [replace(rows.examples[place], input=text) for text in texts]
    return replace(rows.part([place] * len(texts)), examples=examples)


def _outcome(table: ScoreTable, row: int, templates: Sequence[Template], scores: Floats) -> tuple[Any, bool]:
    if table.is_undecided(row, templates, scores):
        return None, False
    return table.space.answers[int(scores.argmax())], best_rank(scores, table.right[row]) == 1


def _answers(outcomes: Sequence[tuple[Any, bool]], table: ScoreTable) -> Answers:
    truncated = np.isin(np.arange(len(outcomes)), list(table.truncated))
    return Answers(
        [each for each, _ in outcomes], np.array([right for _, right in outcomes], float), truncated
    )
