"""A chart as a Matplotlib figure: for a file, or as SVG for the page, where its labels stay text."""

import io
import re
import warnings
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any, Literal
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, MaxNLocator, NullLocator

from promptsearch.errors import warn
from promptsearch.report.cells import printable
from promptsearch.report.charts import Bar, Chart, Curve

FigureFormat = Literal["pdf", "svg", "png"]
# The page's style sheet has a variable of each name, and other values for a dark page.
_COLOURS = {
    "ink": "#1c2128",
    "soft": "#59636e",
    "line": "#dde2e7",
    "result": "#1764c0",
    "seed": "#c85a00",
    "condition": "#1b7f5c",
}
_HUES = (
    _COLOURS["result"],
    _COLOURS["seed"],
    _COLOURS["condition"],
    "#c2459b",
    "#a88a00",
    "#1aa3b8",
    _COLOURS["ink"],
)
_LINES = (("-", "o"), ("--", "s"), (":", "x"))
_STYLE: Any = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _COLOURS["ink"]),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "xtick.bottom", "ytick.left"), False),
    **dict.fromkeys(("axes.edgecolor", "grid.color"), _COLOURS["line"]),
    "axes.grid": True,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,
}
# Publishers refuse Type 3 fonts.
_WHEN_SAVED: Any = {
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "promptsearch",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_MOST_CHARACTERS_OF_A_LABEL, _LEAST_RATIO_OF_TICKS = 42, 1.4
_INCHES_PER_BAR, _INCHES_PER_ENTRY, _INCHES_PER_CHARACTER, _MOST_INCHES = 0.24, 0.18, 0.08, 100
_SVG = "{http://www.w3.org/2000/svg}"


class _Figure(Figure):
    """Matplotlib reads how to embed fonts only when it saves."""

    def savefig(self, *given: Any, **options: Any) -> None:
        with matplotlib.rc_context(_WHEN_SAVED):
            super().savefig(*given, **options)


def drawn(chart: Chart) -> Figure:
    with _styled():
        height = min(_MOST_INCHES, 0.7 + _INCHES_PER_BAR * len(chart.bars)) if chart.bars else 2.8
        legend = [*chart.levels, *(curve.title for curve in chart.curves if chart.has_legend)]
        width = 7 if chart.bars else 4.4
        columns = 2 if 2 * _INCHES_PER_CHARACTER * max(map(len, legend), default=0) < width else 1
        figure = _Figure((width, height + _INCHES_PER_ENTRY * len(legend) / columns), layout="constrained")
        axes = figure.add_subplot(xlabel=printable(chart.x_label), ylabel=printable(chart.y_label))
        named = _draw_bars(axes, chart) if chart.bars else _draw_curves(axes, chart)
        for (name, value), dashes in zip(chart.levels.items(), cycle([":", "-."])):
            draw = axes.axvline if chart.bars else axes.axhline
            named.append((draw(100 * value, color=_COLOURS["soft"], linestyle=dashes, linewidth=1), name))
        if named:
            lines, titles = zip(*named, strict=True)
            figure.legend(
                lines, list(map(printable, titles)), loc="outside lower center", ncols=columns, fontsize=8
            )
    return figure


def as_file(chart: Chart, form: FigureFormat) -> bytes:
    with warnings.catch_warnings(record=True, action="always") as caught:
        content = _saved(drawn(chart), form, dpi=300)
    if form != "svg" and any("Glyph" in str(warning.message) for warning in caught):
        warn(
            "The figure's font lacks some characters of its labels. Export it as SVG, whose labels stay text."
        )
    return content


def as_svg(chart: Chart) -> str:
    """For the page: in its colours, and with each series' title for the pointer."""
    with warnings.catch_warnings(action="ignore"):  # The browser has fonts of its own.
        root = ElementTree.fromstring(_saved(drawn(chart), "svg", transparent=True))
    series: list[Bar | Curve] = [*chart.bars, *chart.curves]
    for element in list(root.iter()):
        element[:] = [child for child in element if child.tag not in (f"{_SVG}metadata", f"{_SVG}style")]
        element.tag = element.tag.removeprefix(_SVG)
        if link := element.attrib.pop("{http://www.w3.org/1999/xlink}href", None):
            element.set("href", link)
        if style := element.get("style"):
            for name, colour in _COLOURS.items():
                style = style.replace(colour, f"var(--{name})")
            element.set("style", style)
        if element.tag == "g" and (found := re.fullmatch(r"series(\d+)", element.attrib.pop("id", ""))):
            element.set("class", f"series {series[int(found[1])].kind}")
            ElementTree.SubElement(element, "title").text = printable(series[int(found[1])].title)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": printable(chart.title)}
    return re.sub(r">\s+<", "><", ElementTree.tostring(root, encoding="unicode"))


def _styled() -> AbstractContextManager[None]:
    """A user's own style would change the page."""
    return matplotlib.style.context(["default", _STYLE])


def _saved(figure: Figure, form: FigureFormat, **options: Any) -> bytes:
    with _styled():
        figure.savefig(buffer := io.BytesIO(), format=form, metadata=_UNDATED[form], **options)
    return buffer.getvalue()


def _look(kind: str, number: int) -> dict[str, Any]:
    colour = (
        _HUES[int(kind[4:]) % len(_HUES)] if kind.startswith("hue-") else _COLOURS.get(kind, _COLOURS["soft"])
    )
    is_faint = kind == "faint"
    return {
        "color": colour,
        "alpha": 0.35 if is_faint else None,
        "markersize": 2.5 if is_faint else 4.5,
        "gid": f"series{number}",
    }


def _draw_bars(axes: Any, chart: Chart) -> list[tuple[Any, str]]:
    names = []
    for number, bar in enumerate(chart.bars):
        ends = [100 * value for value in (bar.low, bar.value, bar.high)]
        axes.plot(ends, [number] * 3, marker="o", markevery=[1], **_look(bar.kind, number))
        is_long = len(name := printable(bar.name)) > _MOST_CHARACTERS_OF_A_LABEL
        names.append("…" + name[1 - _MOST_CHARACTERS_OF_A_LABEL :] if is_long else name)
    axes.axvline(0, color=_COLOURS["soft"], linewidth=0.8)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)
    return []


def _draw_curves(axes: Any, chart: Chart) -> list[tuple[Any, str]]:
    """Give each line of the legend, with its title."""
    lines = []
    for number, curve in enumerate(chart.curves):
        steps, values = [step for step, _ in curve.points], [100 * value for _, value in curve.points]
        dashes, marker = _LINES[curve.dashes % len(_LINES)]
        lines += axes.plot(steps, values, linestyle=dashes, marker=marker, **_look(curve.kind, number))
    if chart.logarithmic:
        ticks: list[float] = []
        for step in sorted({step for curve in chart.curves for step, _ in curve.points}):
            ticks += [step] * (not ticks or step >= _LEAST_RATIO_OF_TICKS * ticks[-1])
        axes.set(xscale="log", xticks=ticks)
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
    else:
        are_whole = all(float(step).is_integer() for curve in chart.curves for step, _ in curve.points)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=are_whole))
    titles = [curve.title for curve in chart.curves]
    return list(zip(lines, titles, strict=True)) if chart.has_legend else []
