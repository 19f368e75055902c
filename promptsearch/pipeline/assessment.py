"""The one look at the test rows: a predictor beside its seed and the majority answers."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from promptsearch.data.sampling import sample
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.metrics.intervals import paired_interval
from promptsearch.metrics.ranks import best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.pipeline.predictor import Predictor, top_answer, warn_of_losses
from promptsearch.pipeline.recipe import Recipe
from promptsearch.pipeline.result import Baselines, Cost, Gain, Majority, Metrics, Prompt, Result, RowCounts
from promptsearch.records import Example, Ints
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.facts import OUTSIDE_LIST, AnswerSpace, GradedRows, grade
from promptsearch.template import Template


@dataclass(frozen=True)
class Assessment:
    predictor: Predictor
    rows: RowCounts
    metrics: Metrics
    baselines: Baselines
    gain: Gain | None
    accuracies: dict[Template, float]
    """Of each template that was tested, alone."""
    predictions: list[dict[str, Any]]
    choosing: int

    def result(self, scorer: Scorer, started: float, prompts: list[Prompt], **parts: Any) -> Result:
        seconds = round(time.monotonic() - started, 2)
        return Result(
            rows=self.rows,
            metrics=self.metrics,
            baselines=self.baselines,
            gain=self.gain,
            prompts=prompts,
            cost=Cost(queries=scorer.queries, cached=scorer.cached, choosing=self.choosing, seconds=seconds),
            predictor=self.predictor,
            predictions=self.predictions,
            **parts,
        )


def grade_test_rows(test: Sequence[Example], space: AnswerSpace, recipe: Recipe) -> GradedRows:
    """The sample is drawn before any row is skipped, so that it is the same under every model."""
    graded = grade(sample(test, recipe.limit, recipe.seed), space, recipe.match, test)
    if not graded.examples:
        raise InputError(
            f"No test row of {recipe.test or recipe.train} can be scored. {_skips(graded, 'test')}"
        )
    warn_of_skips(graded, "test")
    return graded


def warn_of_skips(graded: GradedRows, split: str) -> None:
    if graded.skipped:
        warn(_skips(graded, split))


def count_rows(graded: GradedRows, table: ScoreTable, split: str) -> RowCounts:
    warn_of_losses(f"{split} row", len(table.truncated), len(table.with_unknown_tokens))
    return RowCounts(
        scored=len(graded.examples),
        skipped=len(graded.skipped),
        truncated=len(table.truncated),
        with_unknown_tokens=len(table.with_unknown_tokens),
        skip_reasons=Counter(reason for _, reason in graded.skipped),
    )


def assess(
    predictor: Predictor,
    scorer: Scorer,
    test: GradedRows,
    train: GradedRows | None,
    others: Sequence[Template] = (),
) -> Assessment:
    """`others` are tested alone as well, and join the members in the oracle."""
    choosing, table = scorer.asked, ScoreTable(scorer, test)
    members, seed = predictor.ensemble.templates, predictor.seed_template
    templates = list(dict.fromkeys([*members, *([seed] if seed else []), *others]))
    ranks, predictions = _predict(predictor, table, templates, test)
    alone = dict(zip(templates, table.outcomes(templates, len(table)).ranks, strict=True))

    metrics = _metrics(ranks, test)
    if len(oracle := {*members, *others}) > 1:
        metrics.oracle_accuracy = precision_at(np.min([alone[each] for each in oracle], axis=0), 1)
        metrics.oracle_templates = len(oracle)
    baselines = Baselines(
        seed=_metrics(alone[seed], test) if seed else None,
        majority=_majority(train, test, predictor.answers) if train and train.examples else None,
        test_majority=_majority(test, test, predictor.answers),
    )
    return Assessment(
        predictor=predictor,
        rows=count_rows(test, table, "test"),
        metrics=metrics,
        baselines=baselines,
        gain=_gain(ranks, alone[seed], is_seed=members == [seed]) if seed else None,
        accuracies={template: precision_at(its_ranks, 1) for template, its_ranks in alone.items()},
        predictions=predictions,
        choosing=choosing,
    )


def _predict(
    predictor: Predictor, table: ScoreTable, templates: list[Template], test: GradedRows
) -> tuple[Ints, list[dict[str, Any]]]:
    ranks, members = [], len(predictor.ensemble.weights)
    predictions = [_row_record(example) | {"skipped": reason} for example, reason in test.skipped]
    with table.stage("Testing", len(table) * sum(map(table.price, templates))):
        for row, scores in enumerate(table.scores(templates, len(table))):
            merged = predictor.ensemble.merge(scores[:members])
            ranks.append(rank := best_rank(merged, test.right[row]))
            outcome = {"correct": rank == 1, "rank": rank, "truncated": row in table.truncated}
            predictions.append(
                _row_record(test.examples[row]) | top_answer(merged, predictor.answers) | outcome
            )
    return np.array(ranks), sorted(predictions, key=lambda record: record["row"])


def _row_record(example: Example) -> dict[str, Any]:
    return {"row": example.row, "input": example.input, "answers": list(example.answers)}


def _metrics(ranks: Ints, test: GradedRows) -> Metrics:
    return Metrics(
        accuracy=precision_at(ranks, 1),
        macro_accuracy=macro_accuracy(ranks == 1, [right[0] for right in test.right]),
        precision_at_5=precision_at(ranks, 5),
        precision_at_10=precision_at(ranks, 10),
        mrr=mean_reciprocal_rank(ranks),
    )


def _majority(counted_on: GradedRows, test: GradedRows, answers: Sequence[str]) -> Majority:
    answer = counted_on.commonest_answer()
    correct = np.array([answer in right for right in test.right])
    macro = macro_accuracy(correct, [right[0] for right in test.right])
    return Majority(answer=answers[answer], accuracy=float(correct.mean()), macro_accuracy=macro)


def _gain(ranks: Ints, seed_ranks: Ints, *, is_seed: bool) -> Gain:
    # The seed cannot differ from itself on any other rows either.
    low, high = (0.0, 0.0) if is_seed else paired_interval(ranks == 1, seed_ranks == 1)
    return Gain(value=precision_at(ranks, 1) - precision_at(seed_ranks, 1), low=low, high=high)


def _skips(graded: GradedRows, split: str) -> str:
    by_reason: dict[str, list[Example]] = {}
    for example, reason in sorted(graded.skipped, key=lambda skip: skip[0].row):
        by_reason.setdefault(reason, []).append(example)
    total = counted(len(graded.examples) + len(graded.skipped), f"{split} row")
    sentences = [
        f"Skipped {len(examples):,} of {total} for {reason}, such as row {examples[0].row} "
        f"({some([examples[0].input, *examples[0].answers])})."
        for reason, examples in by_reason.items()
    ]
    if OUTSIDE_LIST in by_reason:
        sentences.append("--answers sets the list, and allows answers of several tokens.")
    return " ".join(sentences)
