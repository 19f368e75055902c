"""The test of a task that is judged by F1, or whose answers are written."""

from collections.abc import Sequence
from typing import Any

from promptsearch.metrics.ratios import difference_interval
from promptsearch.pipeline.losses import warn_of_replies
from promptsearch.pipeline.predictor import Predictor
from promptsearch.pipeline.row_counts import count_rows, row_record
from promptsearch.runs.record import Baselines, Gain, Metrics
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.task import Task
from promptsearch.template import Template


def assess_task(
    task: Task, predictor: Predictor, scorer: Scorer, test: GradedRows, others: Sequence[Template]
) -> tuple[dict[str, Any], dict[Template, float]]:
    """The fields of the result, and the score of each template alone."""
    members, seed = predictor.ensemble.templates, predictor.seed_template
    table = open_table(scorer, predictor.space, test, predictor.biases or "none")
    table.confidence = predictor.confidence
    is_adjusted = (
        bool(predictor.biases) or predictor.prior is not None or predictor.space.as_given() != predictor.space
    )
    plain = open_table(scorer, predictor.space.as_given(), test) if is_adjusted else table
    templates = list(dict.fromkeys([*members, *others]))
    with table.reading("Testing", {*templates, *([seed] if seed else [])}):
        found = table.answers(predictor.ensemble, prior=predictor.prior)
        alone = {each: table.answers(Ensemble({each: 1.0})).ratio.value for each in templates}
        start = plain.answers(Ensemble({seed: 1.0})) if seed else None
    gain = None
    if seed and start is not None:
        alone.setdefault(seed, start.ratio.value)
        is_seed = members == [seed] and not is_adjusted
        low, high = (0, 0) if is_seed else difference_interval(found.ratio, start.ratio)
        gain = Gain(value=found.ratio.value - start.ratio.value, low=low, high=high)
    rows = count_rows(test, [table], "test", 0 if task.writes else found.unanswered)
    if task.writes:
        rows.unparsed, rows.outside, rows.unfinished = (
            found.unanswered,
            found.count_of("outside"),
            found.count_of("unfinished"),
        )
        warn_of_replies("test row", rows.unparsed, rows.outside, rows.unfinished)
    predictions = [
        row_record(example)
        | {"prediction": own.output, "confidence": own.confidence, "correct": own.correct, "rank": None}
        | {"truncated": own.truncated}
        | ({} if own.reply is None else {"reply": own.reply})
        | ({} if start is None else {"seed_correct": start[row].correct})
        for row, (example, own) in enumerate(zip(test.examples, found, strict=True))
    ]
    skipped = [row_record(example) | {"skipped": reason} for example, reason in test.skipped]
    figures = {
        "rows": rows,
        "metrics": metrics_of(task, found),
        "baselines": Baselines(seed=None if start is None else metrics_of(task, start)),
        "gain": gain,
        "predictions": sorted(skipped + predictions, key=lambda record: record["row"]),
    }
    return figures, alone


def metrics_of(task: Task, answers: Answers) -> Metrics:
    """Where accuracy is not the task's metric, it is the share of rows that are wholly right."""
    exact = float(answers.correct.mean())
    values = {"accuracy": exact} | ({"exact_match": exact} if task.writes else {})
    return Metrics.model_validate(values | {task.scored_by: answers.ratio.value})
