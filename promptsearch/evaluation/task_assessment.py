"""The test of a task that is judged by F1, or whose answers are written."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptsearch.backends.completions import Completion
from promptsearch.errors import counted, some, warn
from promptsearch.evaluation.row_counts import count_rows, row_record
from promptsearch.metrics.ratios import difference_interval
from promptsearch.prediction.losses import require_an_answer, warn_of_replies
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.record import Baselines, Gain, Metrics
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.replies import judged, open_table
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
    _warn_of_cut_answers(task, test)
    with table.reading("Testing", {*templates, *([seed] if seed else [])}):
        found = table.answers(predictor.ensemble, prior=predictor.prior)
        require_an_answer("test row", found)
        alone = {each: table.answers(Ensemble({each: 1.0})).ratio.value for each in templates}
        start = plain.answers(Ensemble({seed: 1.0})) if seed else None
    gain = None
    if seed and start is not None:
        alone.setdefault(seed, start.ratio.value)
        is_seed = members == [seed] and not is_adjusted
        gain = Gain(value=0, low=0, high=0) if is_seed else _lead(found, start)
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
        "baselines": _baselines(task, test, found, start),
        "gain": gain,
        "predictions": sorted(skipped + predictions, key=lambda record: record["row"]),
    }
    return figures, alone


def _warn_of_cut_answers(task: Task, test: GradedRows) -> None:
    """A reply that is cut may still be read, and then it is merely wrong."""
    written = (task.written(row.answers[0]) for row in test.examples if task.writes)
    if count := sum(any(stop in answer for stop in task.stop) for answer in written):
        warn(
            f"In {counted(count, 'test row')} the true answer holds the task's stop, {some(task.stop)}, "
            "where every reply is cut. Give the task another stop, or stop=[] for none."
        )


def _lead(answers: Answers, rival: Answers) -> Gain:
    low, high = difference_interval(answers.ratio, rival.ratio)
    return Gain(value=answers.ratio.value - rival.ratio.value, low=low, high=high)


def _baselines(task: Task, test: GradedRows, found: Answers, seed: Answers | None) -> Baselines:
    baselines = Baselines(seed=None if seed is None else metrics_of(task, seed))
    [(commonest, times)] = Counter(row.answers[0] for row in test.examples).most_common(1)
    # A user's own parser need not read a gold answer.
    if task.writes and times > 1 and type(task).__module__.startswith("promptsearch."):
        reply = Completion(task.written(commonest), None, None, "stop")
        constant = Answers(judged(task, row, [reply], [1]) for row in test.examples)
        baselines.constant_reply = metrics_of(task, constant)
        baselines.leads = {"test_majority": _lead(found, constant)}
    return baselines


def metrics_of(task: Task, answers: Answers) -> Metrics:
    """Where accuracy is not the task's metric, it is the share of rows that are wholly right."""
    exact = float(answers.correct.mean())
    values = {"accuracy": exact} | ({"exact_match": exact} if task.writes else {})
    # Release 0.1 gave a task's own score under the name of its metric.
    keys = [task.scored_by, *[task.metric or "f1"] * task.has_own_score]
    return Metrics.model_validate(values | dict.fromkeys(keys, answers.ratio.value))
