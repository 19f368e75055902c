"""A stored run's answers to the rows at hand: as a baseline, or as a teacher's."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptsearch.config.recorded import RecordedRecipe, record_recipe
from promptsearch.data.files import as_path
from promptsearch.errors import InputError, counted, warn
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.row_counts import row_record
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.opening import Problem
from promptsearch.records import Example
from promptsearch.runs.folder import RESULT_FILE
from promptsearch.runs.pairing import Prediction, Tested, competing
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.tasks.chat import FreeReply
from promptsearch.tasks.judge import Judge
from promptsearch.tasks.metrics import METRIC_OF_OPTION

_OF_THE_TEST = ("metric", *METRIC_OF_OPTION, "match", "relation", "input_column", "answer_column")


def stored_run(given: object) -> Result | None:
    """Open a run's folder, or take a result. Give None for anything else, such as a prompt or a model."""
    if isinstance(given, Result):
        return given
    if not (isinstance(given, str | os.PathLike) and os.path.isfile(Path(as_path(given), RESULT_FILE))):  # noqa: PTH113
        return None
    if not isinstance(run := Result.load(given), Result):
        raise InputError(f"{given} holds a study or a sweep. Give the folder of a search or an evaluation.")
    return run


def predictions_for(run: Result, rows: Sequence[Example]) -> list[Prediction | None]:
    """Find each row among the run's test rows, by its input and the variables that both prompts have."""
    by_input: dict[str, list[Prediction]] = defaultdict(list)
    for prediction in run.predictions:
        if "correct" in prediction:
            by_input[prediction["input"]].append(prediction)

    def found(row: Example) -> Prediction | None:
        alike = [own for own in by_input[row.input] if _agree(own.get("columns", {}), row.columns)]
        return max(alike, key=lambda own: own["answers"] == list(row.answers), default=None)

    return list(map(found, rows))


def as_the_baseline(
    run: Result,
    problem: Problem,
    predictor: Predictor,
    test: Callable[[Predictor, Mapping[str, Any]], Result],
) -> tuple[Result, Answers]:
    """Give a run with its answers to the test rows, from a new `test` if the stored ones will not do."""
    assert problem.test
    rows, now = problem.test.examples, record_recipe(problem.recipe, **predictor.findings())
    if competing(run.recipe) != competing(now):
        raise InputError("The baseline run chose among other answers. Give the same --labels or --answers.")
    found = predictions_for(run, rows)
    has_the_rows = all(
        stored and stored["answers"] == row_record(row, multi_label=problem.task.multi_label)["answers"]
        for stored, row in zip(found, rows, strict=True)
    )
    if not (_judging(run.recipe) == _judging(now) and has_the_rows and Tested.is_whole(run)):
        warn("The baseline run had other rows or another metric, so its prompt and model are tested again.")
        options = {name: getattr(problem.recipe, name) for name in _OF_THE_TEST}
        options["test"] = [row.fields for row in rows] if problem.reader.texts else problem.recipe.test
        if isinstance(problem.task, FreeReply):  # Or the run would keep its own metric, or its own judge.
            metric = problem.task.metric
            if isinstance(metric, Judge):
                metric = replace(metric, model=metric.backend(predictor.backend))
            options |= {"metric": metric} | dict.fromkeys(METRIC_OF_OPTION)
        run = test(replace(run.predictor, seed_template=None), options)
        found = predictions_for(run, rows)
    if lacking := found.count(None):
        raise InputError(
            f"The baseline run cannot be tested on {counted(lacking, 'test row')}, as when its search "
            "chose on them. Test on other rows."
        )
    if (run.recipe.metric, run.recipe.metric_name) != (now.metric, now.metric_name):
        raise InputError("The baseline run has a task with another metric. Give the same --task.")
    return run, _as_answers(list(filter(None, found)), rows)


def _judging(recipe: RecordedRecipe) -> tuple[object, ...]:
    """Give what must be the same for a stored run's outcomes to hold."""
    judge = (recipe.rubric, recipe.judge or recipe.model) if recipe.rubric else None
    return recipe.metric, recipe.metric_name, judge, recipe.json_schema, recipe.match


def _as_answers(predictions: Sequence[Prediction], rows: Sequence[Example]) -> Answers:
    return Answers(
        Judged(
            stored["prediction"],
            stored.get("gained", float(stored["correct"])),
            stored.get("possible", 1.0),
            stored["correct"],
            reply=stored.get("reply"),
            rank=stored["rank"],
            unit=row.unit,
            withheld="filtered" if stored.get("withheld") else None,
            ungraded=stored.get("ungraded", False),
        )
        for stored, row in zip(predictions, rows, strict=True)
    )


def _agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(one[name] == other[name] for name in one.keys() & other.keys())
