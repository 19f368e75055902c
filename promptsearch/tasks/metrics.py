"""From the names and settings of metrics to those that a task holds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from promptsearch.choices import setting_key
from promptsearch.errors import InputError, unknown
from promptsearch.tasks.judge import JUDGE, Judge
from promptsearch.tasks.own_metric import OwnMetric, names_code
from promptsearch.tasks.reply_metrics import REPLY_METRICS, RowMetric, reply_metric
from promptsearch.tasks.schema_metric import JSON_SCHEMA, JsonSchema

Metric = Literal["accuracy", "f1", "exact_match"]
_OF_ANSWERS = get_args(Metric)
METRIC_OF_OPTION = {"rubric": JUDGE, "judge": JUDGE, "json_schema": JSON_SCHEMA}
"""The options that are settings of one metric."""


def held_metric(metric: Any) -> Any:
    """Give one that is a function or was stored as an object, and refuse an unknown name.

    The name of a user's function stays a name, since it may come from a stored file.
    """
    if isinstance(metric, Mapping) and metric.get("name") == JUDGE:
        return Judge(metric.get("rubric", ""), metric.get("model"))
    if isinstance(metric, Mapping) and metric.get("name") == JSON_SCHEMA:
        return JsonSchema.of(metric.get("schema"))
    if callable(metric):
        return metric if isinstance(metric, RowMetric) else OwnMetric.of(metric)
    if metric in _OF_ANSWERS or names_code(metric) or (isinstance(metric, str) and reply_metric(metric)):
        return metric
    raise unknown("metric", metric, [*_OF_ANSWERS, *REPLY_METRICS, JSON_SCHEMA, JUDGE, "module:function"])


def metrics_asked_for(named: Sequence[Any], known: Sequence[Any], options: Mapping[str, Any]) -> list[Any]:
    """Give the metrics that the user `named`, or else those `known`, under a rubric, a judge and a schema."""
    rubric, model, schema = (options.get(key) for key in METRIC_OF_OPTION)
    by_name = {str(metric): metric for metric in [*known, *named] if isinstance(metric, Judge | JsonSchema)}
    metrics = []
    for metric in named or known:
        name = setting_key(metric) if isinstance(metric, str | Judge | JsonSchema) else None
        if name == JUDGE:
            judge: Any = by_name.get(JUDGE) or Judge(rubric or "")
            metric = replace(judge, rubric=rubric or judge.rubric, model=model or judge.model)
        elif name == setting_key(JSON_SCHEMA):
            metric = (schema is None and by_name.get(JSON_SCHEMA)) or JsonSchema.of(schema)
        elif name in (*_OF_ANSWERS, *REPLY_METRICS):
            metric = name
        elif named and names_code(metric):
            metric = OwnMetric.of(metric)
        metric = held_metric(metric)
        if isinstance(metric, OwnMetric) and options.get("concurrency"):
            metric = replace(metric, concurrency=options["concurrency"])
        metrics.append(metric)
    names = list(map(str, metrics))
    for option, needed in METRIC_OF_OPTION.items():
        if options.get(option) is not None and needed not in names:
            raise InputError(
                f"--{option.replace('_', '-')} is for the metric {needed}. Give that as --metric, or drop it."
            )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two metrics have the name {repeated[0]}. Give each once, under a name of its own.")
    return metrics


def metric_record(metric: Any) -> Any:
    return metric.record() if isinstance(metric, RowMetric) else metric
