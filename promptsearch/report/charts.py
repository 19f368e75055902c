"""What each chart shows. The page and an exported figure are both drawn from this."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptsearch.report.cells import percent, points
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.report.tables import lines
from promptsearch.runs.record import Record

_MOST_RACERS = 200


class Curve(NamedTuple):
    """`kind` gives the colour: result, seed, condition, faint, hue-N, or any other for grey."""

    kind: str
    title: str
    points: Sequence[tuple[float, float]]


class Bar(NamedTuple):
    """A value within its interval."""

    name: str
    kind: str
    value: float
    low: float
    high: float
    figure: str

    @property
    def title(self) -> str:
        return f"{self.name}: {self.figure}"


@dataclass(frozen=True)
class Chart:
    """It has bars or curves. Their values are fractions, and are shown in percent."""

    title: str
    x_label: str
    y_label: str = ""
    bars: Sequence[Bar] = ()
    curves: Sequence[Curve] = ()
    caption: str = ""
    logarithmic: bool = False
    has_legend: bool = False

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower().removeprefix("the "))


def run_charts(record: Record) -> list[Chart | None]:
    return [controls_chart(record), race_chart(record), by_k_chart(record)]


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


def intervals_chart(
    title: str, label: str, bars: Sequence[tuple[str, str, float, float, float, str]], caption: str = ""
) -> Chart | None:
    return Chart(title, label, bars=list(map(Bar._make, bars)), caption=caption) if bars else None


def curves_chart(
    title: str,
    x_label: str,
    y_label: str,
    curves: Sequence[tuple[str, str, Sequence[tuple[float, float]]]],
    caption: str = "",
    *,
    logarithmic: bool = False,
) -> Chart | None:
    listed = list(map(Curve._make, curves))
    return Chart(title, x_label, y_label, (), listed, caption, logarithmic) if listed else None
