"""Tables and charts of estimates. Each shows chance and the commonest answer, if it is given them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from promptsearch.report.cells import Table, highest, percent, with_spread
from promptsearch.report.charts import Bar, Chart, Curve
from promptsearch.runs.estimates import REFERENCES, Measured, broken_down_by

_SHADES_FROM = (0.02, 0.05, 0.1, 0.2, 0.4)
_LEAST_RATIO_FOR_A_LOG_AXIS = 100


def estimates_table(
    name: str,
    title: str,
    lines: Sequence[Measured],
    note: str = "",
    *,
    across: str = "measure",
    headings: Mapping[str, str] | None = None,
    best: Literal["of each row", "of the first column"] | None = None,
    is_heat_map: bool = False,
) -> Table:
    """Give a column to each measure, or to each value of the axis `across`.

    Across an axis there is no room for intervals. A reference that holds throughout is a row at the bottom.
    `headings` has other names for axes and columns.
    """
    floors, lines = _apart(lines, [line for line in lines if line.measure in REFERENCES and not line.axes])
    places = [line.axes | {"measure": line.measure} for line in lines]
    axes = _in_order(axis for line in lines for axis in line.axes if axis != across)
    cells: dict[tuple[str, ...], dict[str, Measured]] = {}
    for line, place in zip(lines, places, strict=True):
        row = cells.setdefault(tuple(str(place.get(axis, "")) for axis in axes), {})
        row[str(place[across])] = line
    columns = _in_order(column for row in cells.values() for column in row)
    if all(isinstance(place[across], int | float) for place in places):
        columns.sort(key=float)
    has_room = across == "measure"
    firsts = [next(iter(row.values())) for row in cells.values()]
    counts = [key for key in ("rows", "left_out") if has_room and any(getattr(one, key) for one in firsts)]

    rows, values, start = [], dict[tuple[int, int], Measured](), len(axes) + len(counts)
    for number, (names, row) in enumerate(cells.items()):
        sizes = (getattr(firsts[number], key) for key in counts)
        shown = (_cell(row[column], has_room=has_room) if column in row else "" for column in columns)
        rows.append([*names, *("" if size is None else f"{size:,}" for size in sizes), *shown])
        values |= {(number, start + columns.index(column)): line for column, line in row.items()}
    for floor in floors if rows else ():
        rows.append([floor.measure, *[""] * (start - 1), percent(floor.value), *[""] * (len(columns) - 1)])

    names_of = {key: key.replace("_", " ").capitalize() for key in (*axes, *counts)} | dict(headings or {})
    header = [names_of.get(key, key) for key in (*axes, *counts, *columns)]
    table = Table(name, title, header, rows, len(axes), note, best=_best(values, best, start))
    if is_heat_map:
        table = replace(table, shades=_shades(values, len(cells), len(header)))
    return replace(table, significant=[cell for cell, line in values.items() if line.is_clear])


def long_table(name: str, title: str, lines: Sequence[Measured]) -> Table:
    """Give a row for each line, with its value in a cell of its own."""
    axes = _in_order(axis for line in lines for axis in line.axes)
    rows = [
        [
            *(str(line.axes.get(axis, "")) for axis in axes),
            line.measure,
            "" if line.rows is None else f"{line.rows:,}",
            percent(line.value),
            "" if line.low is None else f"{percent(line.low)} to {percent(line.high)}",
        ]
        for line in lines
    ]
    columns = [*map(str.capitalize, axes), "Measure", "Rows", "%", "95% interval"]
    clear = [(row, columns.index("%")) for row, line in enumerate(lines) if line.is_clear]
    return Table(name, title, columns, rows, len(axes) + 1, significant=clear)


def estimates_as_bars(
    title: str, label: str, lines: Sequence[Measured], caption: str = "", *, hue: str = ""
) -> list[Chart]:
    """Give a chart with a bar for each line, if there is any. Bars with one value of `hue` share a colour."""
    levels, lines = _levels(lines)
    hues, bars = _in_order(line.axes.get(hue) for line in lines), []
    for line, name in zip(lines, _names(lines), strict=True):
        kind = "reference" if line.measure in REFERENCES else f"hue-{hues.index(line.axes.get(hue))}"
        low, high = (line.value if end is None else end for end in (line.low, line.high))
        bars.append(Bar(name, kind, line.value, low, high, _cell(line, has_room=True)))
    return [Chart(title, label, bars=bars, caption=caption, levels=levels)] if bars else []


def estimates_as_curves(
    title: str,
    x_label: str,
    y_label: str,
    lines: Sequence[Measured],
    along: str,
    caption: str = "",
    *,
    hue: str = "",
) -> list[Chart]:
    """Give a chart of the lines along a numeric axis, if any curve has two points.

    Curves with one value of `hue` share a colour, and their measures differ by their dashes.
    """
    levels, lines = _levels(lines)
    lines = [line for line in lines if along in line.axes]
    series: dict[str, list[Measured]] = {}
    for line, name in zip(lines, _names(lines, but_for=along), strict=True):
        series.setdefault(name, []).append(line)
    if all(len(own) < 2 for own in series.values()):
        return []
    hues = _in_order(own[0].axes.get(hue, name) for name, own in series.items())
    measures, curves = _in_order(line.measure for line in lines), []
    for name, own in series.items():
        points = sorted((float(line.axes[along]), line.value) for line in own)
        colour = hues.index(own[0].axes.get(hue, name))
        curves.append(Curve(f"hue-{colour}", name, points, dashes=measures.index(own[0].measure)))
    steps = [step for curve in curves for step, _ in curve.points]
    is_wide = min(steps) > 0 and max(steps) >= _LEAST_RATIO_FOR_A_LOG_AXIS * min(steps)
    return [Chart(title, x_label, y_label, (), curves, caption, is_wide, has_legend=True, levels=levels)]


def groups_table(column: str | None, lines: Sequence[Measured], note: str = "") -> Table:
    """Give the figures for each value of the user's column. It has no rows if the rows were not parted."""
    told = f"Figures are in percent, with 95% intervals. The same answers compete in every group. {note}"
    by_group = broken_down_by(lines, "group")
    return estimates_table("groups", f"By {column}", by_group, told.strip(), headings={"group": column or ""})


def groups_chart(column: str | None, heading: str, lines: Sequence[Measured]) -> list[Chart]:
    label = f"{heading} (%) by {column}, with its 95% interval"
    return estimates_as_bars("Groups", label, broken_down_by(lines, "group"), hue="model")


def _cell(line: Measured, *, has_room: bool) -> str:
    figure = with_spread(line.value, line.spread)
    if has_room and line.low is not None and line.low != line.high:
        return f"{figure} ({percent(line.low)} to {percent(line.high)})"
    return figure


def _levels(lines: Sequence[Measured]) -> tuple[dict[str, float], list[Measured]]:
    """Take out each reference that has one value throughout, since a single line can show that."""
    values = {name: {round(one.value, 9) for one in lines if one.measure == name} for name in REFERENCES}
    level, others = _apart(lines, [line for line in lines if len(values.get(line.measure, ())) == 1])
    return {line.measure: line.value for line in level}, others


def _names(lines: Sequence[Measured], but_for: str = "") -> list[str]:
    """Name each line by its model and by what tells it from the others, or else by its first axis."""
    axes = _in_order(axis for line in lines for axis in line.axes if axis != but_for)
    telling = [axis for axis in axes if axis == "model" or len({own.axes.get(axis) for own in lines}) > 1]
    has_several_measures = len({line.measure for line in lines}.difference(REFERENCES)) > 1
    if not telling and not has_several_measures:
        telling = axes[:1]
    names = []
    for line in lines:
        parts = [_value_named(axis, line.axes[axis]) for axis in telling if axis in line.axes]
        if has_several_measures or line.measure in REFERENCES or not parts:
            parts.append(line.measure)
        names.append(", ".join(parts))
    return names


def _value_named(axis: str, value: object) -> str:
    """A bare number would not tell what it counts."""
    return f"{axis} {value}" if str(value).isdigit() else str(value)


def _best(values: Mapping[tuple[int, int], Measured], rule: str | None, first: int) -> list[tuple[int, int]]:
    rivals: dict[int, dict[tuple[int, int], float]] = {}
    for (row, column), line in values.items():
        if rule == "of each row" or (rule and column == first):
            rivals.setdefault(row if rule == "of each row" else 0, {})[row, column] = line.value
    return [cell for among in rivals.values() for cell in highest(among)]


def _shades(values: Mapping[tuple[int, int], Measured], rows: int, columns: int) -> list[list[int]]:
    shades = [[0] * columns for _ in range(rows)]
    for (row, column), line in values.items():
        shades[row][column] = sum(line.value >= bound for bound in _SHADES_FROM)
    return shades


def _apart(lines: Sequence[Measured], some: list[Measured]) -> tuple[list[Measured], list[Measured]]:
    taken = set(map(id, some))
    return some, [line for line in lines if id(line) not in taken]


def _in_order(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))
