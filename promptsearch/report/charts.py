"""Where the marks of each chart go. The page draws them as SVG, so their labels stay text."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptsearch.report.cells import percent, points
from promptsearch.report.summary import METRIC_NAMES
from promptsearch.report.tables import lines
from promptsearch.runs.record import Record

_ROW_HEIGHT = 24
_MOST_RACERS = 200
_MOST_CHARACTERS_OF_A_LABEL = 42


class Series(NamedTuple):
    """`kind` is its class in the style sheet. A `dot` marks each point, or only the middle one."""

    kind: str
    title: str
    points: list[tuple[float, float]]
    dots: list[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    width: int
    height: int
    left: int
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    caption: str = ""
    has_legend: bool = False

    top = 10

    @property
    def right(self) -> int:
        return self.width - 16

    @property
    def bottom(self) -> int:
        return self.height - 40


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
    caption = (
        f"Each template's {score} (%) until it dropped out. Members are blue, and the baseline is orange."
    )
    return curves_chart(
        "The race", "Rows seen", sorted(curves, key=lambda curve: curve[0]), caption, logarithmic=True
    )


def by_k_chart(record: Record) -> Chart | None:
    if not (by_k := record.accuracy_by_k):
        return None
    curves = [("result", "Ensemble", list(by_k.items()))]
    caption = "Test accuracy (%) of the K heaviest members, with no prior."
    if seed := record.baselines and record.baselines.seed:
        curves.insert(0, ("seed", "Baseline", [(min(by_k), seed.accuracy), (max(by_k), seed.accuracy)]))
        caption += " The baseline is orange."
    return curves_chart("Accuracy against K", "K", curves, caption, logarithmic=False)


def intervals_chart(
    title: str, label: str, bars: Sequence[tuple[str, str, float, float, float, str]]
) -> Chart | None:
    if not bars:
        return None
    chart = Chart(title, 860, 50 + _ROW_HEIGHT * len(bars), 300, label, [], [], [])
    ticks = _percent_ticks([0, *(end for bar in bars for end in bar[3:5])])
    x = _scale(ticks[0], ticks[-1], chart.left, chart.right)
    chart.x_ticks.extend((x(tick), f"{100 * tick:g}") for tick in ticks)
    for number, (name, kind, value, low, high, figure) in enumerate(bars):
        y = chart.top + _ROW_HEIGHT * (number + 0.5)
        short = (
            name
            if len(name) <= _MOST_CHARACTERS_OF_A_LABEL
            else "…" + name[-_MOST_CHARACTERS_OF_A_LABEL + 1 :]
        )
        chart.y_ticks.append((y, short))
        chart.series.append(Series(kind, f"{name}: {figure}", [(x(low), y), (x(high), y)], [(x(value), y)]))
    return chart


def curves_chart(
    title: str,
    label: str,
    curves: Sequence[tuple[str, str, Sequence[tuple[float, float]]]],
    caption: str,
    *,
    logarithmic: bool,
    ticks: Sequence[float] = (),
) -> Chart | None:
    if not curves:
        return None
    chart = Chart(title, 440, 280, 40, label, [], [], [], caption)
    steps = sorted({step for _, _, pairs in curves for step, _ in pairs})
    levels = _percent_ticks([value for _, _, pairs in curves for _, value in pairs])
    warp: Callable[[float], float] = math.log1p if logarithmic else float
    x = _scale(warp(steps[0]), warp(steps[-1]), chart.left + 12, chart.right - 4)
    y = _scale(levels[0], levels[-1], chart.bottom, chart.top)
    for step in ticks or steps:
        if not chart.x_ticks or x(warp(step)) - chart.x_ticks[-1][0] >= 30:
            chart.x_ticks.append((x(warp(step)), f"{step:g}"))
    chart.y_ticks.extend((y(tick), f"{100 * tick:g}") for tick in levels)
    for kind, name, pairs in curves:
        marks = [(x(warp(step)), y(value)) for step, value in pairs]
        chart.series.append(Series(kind, name, marks, marks))
    return chart


def _percent_ticks(values: Sequence[float]) -> list[float]:
    low, high = 100 * min(values), 100 * max(values)
    step = next(
        (size for size in (1, 2, 5, 10, 20, 50) if (high - low) / size <= 7),
        10 ** math.ceil(math.log10(high - low + 1)),
    )
    first, last = math.floor(low / step), math.ceil(high / step)
    return [number * step / 100 for number in range(first, max(last, first + 1) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(
        start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1
    )
