"""The charts of one run, and of several side by side."""

from collections.abc import Mapping

from promptsearch.metrics.ratios import Ratio
from promptsearch.report.cells import percent, points
from promptsearch.report.charts import Chart, curves_chart, intervals_chart
from promptsearch.report.estimates import estimates_as_bars, groups_chart
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.report.tables import lines
from promptsearch.runs.estimates import CHANCE, COMMONEST, REFERENCES, Measured, measured, of_measures
from promptsearch.runs.pairing import Tested, as_ratio
from promptsearch.runs.record import Record

_MOST_RACERS = 200


def further_charts(record: Record) -> list[Chart]:
    """Give a run's charts after that of its controls."""
    groups = groups_chart(
        record.recipe.by, "Score", of_measures(record.estimates or (), "Result", *REFERENCES)
    )
    return [*filter(None, [race_chart(record), by_k_chart(record)]), *groups]


def scores_chart(records: Mapping[str, Record]) -> list[Chart]:
    """Give each tested run's score, whether or not it has a baseline."""
    scores: list[Measured] = []
    for name, record in records.items():
        if record.baselines and record.predictions and Tested.is_whole(record):
            commonest = record.baselines.test_majority or record.baselines.constant_reply
            answers = record.recipe.answers if record.baselines.test_majority else None
            values: dict[str, Ratio | float | None] = {
                "Score": as_ratio(Tested.of(record)),
                CHANCE: 1 / answers.size if answers else None,
                COMMONEST: getattr(commonest, record.recipe.metric, None),
            }
            scores += measured({"run": name}, values)
    return estimates_as_bars("Scores", "Test score (%), with its 95% interval", scores)


def controls_chart(record: Record) -> Chart | None:
    bars = [
        (line.name, line.kind, line.accuracy, *line.interval, percent(line.accuracy))
        for line in lines(record)
    ]
    return intervals_chart("Controls", "Test accuracy (%), with its 95% interval", bars)


def gains_chart(records: Mapping[str, Record]) -> Chart | None:
    bars = [
        (name, "result" if gain.low > 0 else "rival", gain.value, gain.low, gain.high, points(gain))
        for name, record in records.items()
        if (gain := record.gain)
    ]
    return intervals_chart("Gains", "Gain over the baseline (points), with its 95% interval", bars)


def race_chart(record: Record) -> Chart | None:
    def kind(source: str, weight: float) -> str:
        return "seed" if "seed" in source.split("+") else "result" if weight else "faint"

    shown = [
        prompt
        for place, prompt in enumerate(record.prompts)
        if prompt.race and (place < _MOST_RACERS or kind(prompt.source, 0) == "seed")
    ]
    curves = [(kind(prompt.source, prompt.weight), prompt.template, prompt.race) for prompt in shown]
    score = "score" if record.recipe.label_free else f"training {METRIC_NAMES[record.recipe.metric]}"
    caption = "Each template until it dropped out. Members are blue, and the baseline is orange."
    curves.sort(key=lambda curve: curve[0])
    level = f"{score[0].upper()}{score[1:]} (%)"
    return curves_chart("The race", "Rows seen", level, curves, caption, logarithmic=True)


def by_k_chart(record: Record) -> Chart | None:
    if not (by_k := record.accuracy_by_k):
        return None
    costs = record.queries_by_k or {k: k for k in by_k}
    curves = [("result", "Ensemble", [(costs[k], accuracy) for k, accuracy in by_k.items()])]
    caption = (
        "The K heaviest members as they are weighed now, with no prior. "
        "A search with --prediction-budget weighs them anew, and may do better."
    )
    if seed := record.baselines and record.baselines.seed:
        ends = min(costs.values()), max(costs.values())
        curves.insert(0, ("seed", "Baseline", [(cost, seed.accuracy) for cost in ends]))
        caption += " The baseline is orange."
    cost = "Queries for one prediction" if record.queries_by_k else "K"
    return curves_chart("Accuracy against cost", cost, "Test accuracy (%)", curves, caption)
