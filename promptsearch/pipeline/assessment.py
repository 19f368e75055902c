"""The one look at the test rows: a predictor beside its seed and the majority answers."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from promptsearch.data.sampling import sample
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.metrics.classes import confusion_matrix, macro_f1
from promptsearch.metrics.intervals import paired_interval
from promptsearch.metrics.ranks import NO_RANK, best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.pipeline.predictor import Predictor, top_answer, warn_of_losses
from promptsearch.pipeline.recipe import Recipe
from promptsearch.pipeline.result import (
    Baselines,
    Confusion,
    Cost,
    Gain,
    Majority,
    Metrics,
    Result,
    RowCounts,
)
from promptsearch.records import Example, Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template


@dataclass(frozen=True)
class Assessment:
    """Empty if there are no test rows."""

    figures: dict[str, Any] = field(default_factory=dict)
    """Fields of the result."""
    accuracies: dict[Template, float] = field(default_factory=dict)
    """Of each template that was tested, alone, under the predictor's label words and calibration."""

    def result(self, scorer: Scorer, started: float, choosing: int, **parts: Any) -> Result:
        seconds = round(time.monotonic() - started, 2)
        cost = Cost(
            queries=scorer.queries, cached=scorer.cached, choosing=choosing, seconds=seconds, **scorer.usage
        )
        return Result(cost=cost, **self.figures, **parts)


class _Tally:
    """One system's rank of the right answer, and its own answer, row by row."""

    def __init__(self, test: GradedRows, table: ScoreTable, templates: Sequence[Template]) -> None:
        self._test, self._table, self._space, self._templates = test, table, table.space, templates
        self.ranks: list[int] = []
        self._predicted: list[int] = []

    def add(self, scores: Floats) -> None:
        row = len(self.ranks)
        undecided = self._table.is_undecided(row, self._templates, scores)
        self.ranks.append(NO_RANK if undecided else best_rank(scores, self._test.right[row]))
        self._predicted.append(int(scores.argmax()))

    def metrics(self) -> Metrics:
        ranks, own = np.array(self.ranks), [right[0] for right in self._test.right]
        metrics = Metrics(accuracy=precision_at(ranks, 1), macro_accuracy=macro_accuracy(ranks == 1, own))
        if isinstance(self._space, LabelSpace):
            # Of several right labels, the one that was predicted counts as the true one.
            true, labels = np.where(ranks == 1, self._predicted, own), list(self._space.answers)
            answered = ranks != NO_RANK
            counts = confusion_matrix(true[answered], np.array(self._predicted)[answered], len(labels))
            metrics.macro_f1 = macro_f1(counts, np.bincount(true[~answered], minlength=len(labels)))
            metrics.confusion = Confusion(labels=labels, counts=counts.tolist())
        else:
            metrics.precision_at_5, metrics.precision_at_10 = precision_at(ranks, 5), precision_at(ranks, 10)
            metrics.mrr = mean_reciprocal_rank(ranks)
        return metrics


def grade_test_rows(test: Sequence[Example], space: Space, recipe: Recipe) -> GradedRows:
    """The sample is drawn before any row is skipped, so that it is the same under every model."""
    graded = grade(sample(test, recipe.limit, recipe.seed), space, recipe.match, test)
    if not graded.examples:
        skips = describe_skips(graded, space, "test")
        raise InputError(f"No test row of {recipe.test or recipe.train} can be scored. {skips}")
    warn_of_skips(graded, space, "test")
    return graded


def warn_of_skips(graded: GradedRows, space: Space, split: str) -> None:
    if graded.skipped:
        warn(describe_skips(graded, space, split))


def describe_skips(graded: GradedRows, space: Space, split: str) -> str:
    by_reason: dict[str, list[Example]] = {}
    for example, reason in sorted(graded.skipped, key=lambda skip: skip[0].row):
        by_reason.setdefault(reason, []).append(example)
    total = counted(len(graded.examples) + len(graded.skipped), f"{split} row")
    sentences = [
        f"Skipped {len(examples):,} of {total} for {reason}, such as row {examples[0].row} "
        f"({some([examples[0].input, *examples[0].answers])})."
        for reason, examples in by_reason.items()
    ]
    return " ".join([*sentences, *([space.remedy] if space.outside in by_reason else [])])


def count_rows(graded: GradedRows, table: ScoreTable, split: str, undecided: int | None = None) -> RowCounts:
    warn_of_losses(
        f"{split} row",
        len(table.truncated),
        len(table.with_unknown_tokens),
        len(table.bounded),
        undecided or 0,
    )
    return RowCounts(
        scored=len(graded.examples),
        skipped=len(graded.skipped),
        truncated=len(table.truncated),
        with_unknown_tokens=len(table.with_unknown_tokens),
        bounded=len(table.bounded) or None,
        undecided=undecided or None,
        skip_reasons=Counter(reason for _, reason in graded.skipped),
    )


def assess(
    predictor: Predictor,
    scorer: Scorer,
    test: GradedRows | None,
    train: GradedRows | None,
    others: Sequence[Template] = (),
) -> Assessment:
    """`others` are tested alone as well, and join the members in the oracle."""
    if test is None:
        return Assessment()
    space, biases = predictor.space, predictor.biases
    members, seed = predictor.ensemble.templates, predictor.seed_template
    # A baseline that came after the calibration has no bias of its own.
    baseline = [seed] if seed and (seed in biases or not biases) else []
    templates = list(dict.fromkeys([*members, *baseline, *others]))
    table = ScoreTable(scorer, space, test, biases or "none")
    together, alone, predictions = _predict(predictor, table, templates, test)

    metrics = together.metrics()
    if len(oracle := {*members, *others}) > 1:
        metrics.oracle_accuracy = precision_at(np.min([alone[each].ranks for each in oracle], axis=0), 1)
        metrics.oracle_templates = len(oracle)
    baselines = Baselines(
        majority=_majority(train, test, space) if train and train.right else None,
        test_majority=_majority(test, test, space),
    )
    gain = None
    if seed is not None:
        adjusted = bool(biases) or space.as_given() != space
        plain = _unadjusted(seed, scorer, space, test) if adjusted else alone[seed]
        baselines.seed_adjusted = alone[seed].metrics() if adjusted and baseline else None
        baselines.seed = plain.metrics()
        gain = _gain(together, plain, is_seed=members == [seed] and not adjusted)
    rows = count_rows(test, table, "test", together.ranks.count(NO_RANK))
    figures = {
        "rows": rows,
        "metrics": metrics,
        "baselines": baselines,
        "gain": gain,
        "predictions": predictions,
    }
    accuracies = {template: precision_at(np.array(tally.ranks), 1) for template, tally in alone.items()}
    return Assessment(figures, accuracies)


def _predict(
    predictor: Predictor, table: ScoreTable, templates: list[Template], test: GradedRows
) -> tuple[_Tally, dict[Template, _Tally], list[dict[str, Any]]]:
    together = _Tally(test, table, predictor.ensemble.templates)
    alone = {each: _Tally(test, table, [each]) for each in templates}
    predictions = [_row_record(example) | {"skipped": reason} for example, reason in test.skipped]
    with table.stage("Testing", len(table) * sum(map(table.price, templates))):
        for row, scores in enumerate(table.scores(templates, len(table))):
            together.add(merged := predictor.ensemble.merge(scores[: len(predictor.ensemble.weights)]))
            for tally, own in zip(alone.values(), scores, strict=True):
                tally.add(own)
            rank = together.ranks[-1]
            answer = top_answer(merged, predictor.answers, undecided=rank == NO_RANK)
            outcome = {"correct": rank == 1, "rank": None if rank == NO_RANK else rank}
            predictions.append(
                _row_record(test.examples[row]) | answer | outcome | {"truncated": row in table.truncated}
            )
    return together, alone, sorted(predictions, key=lambda record: record["row"])


def _unadjusted(template: Template, scorer: Scorer, space: Space, test: GradedRows) -> _Tally:
    table = ScoreTable(scorer, space.as_given(), test)
    tally = _Tally(test, table, [template])
    for scores in table.scores([template], len(table)):
        tally.add(scores[0])
    return tally


def _row_record(example: Example) -> dict[str, Any]:
    return {"row": example.row, "input": example.input, "answers": list(example.answers)}


def _majority(counted_on: GradedRows, test: GradedRows, space: Space) -> Majority:
    answer = counted_on.commonest_answer()
    correct = np.array([answer in right for right in test.right])
    macro = macro_accuracy(correct, [right[0] for right in test.right])
    return Majority(answer=space.answers[answer], accuracy=float(correct.mean()), macro_accuracy=macro)


def _gain(result: _Tally, seed: _Tally, *, is_seed: bool) -> Gain:
    correct, seed_correct = np.array(result.ranks) == 1, np.array(seed.ranks) == 1
    # The seed cannot differ from itself on any other rows either.
    low, high = (0.0, 0.0) if is_seed else paired_interval(correct, seed_correct)
    return Gain(value=float(correct.mean() - seed_correct.mean()), low=low, high=high)
