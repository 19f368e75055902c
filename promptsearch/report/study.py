"""A probing study as tables for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from promptsearch.errors import counted
from promptsearch.report.terminal import new_table, percent, plain, render_cost

if TYPE_CHECKING:
    from promptsearch.studies.study import Study


def render_study(study: "Study") -> RenderableType:
    divergences = [_divergences(study)] if study.pairs else []
    sections: list[RenderableType] = [
        Group(*map(plain, _settings(study))),
        _summaries(study),
        *divergences,
        render_cost(study.cost),
    ]
    return Group(*(part for section in sections for part in (Text(), section)))


def _settings(study: "Study") -> Iterator[str]:
    first, relations = study.summaries[0], len({score.relation for score in study.scores})
    yield f"Benchmark: {study.benchmark}, {counted(relations, 'relation')}, {study.scoring} scoring"
    if study.filters:
        yield "Facts: {:,}; {:,} after the string filter; {:,} after the name filter".format(
            *study.filters.values()
        )
    sampled = f", of up to {study.limit:,} a relation" if study.limit else ""
    yield f"Rows: {first.scored:,} scored, {first.skipped:,} skipped{sampled}"
    yield f"In the means, all {study.weighted_by} count equally."


def _summaries(study: "Study") -> Table:
    columns = {"Accuracy": "accuracy", "Macro": "macro_accuracy"}
    if study.pairs:
        columns |= {"Worst": "worst_template", "Best": "best_template"}
        columns |= {"Consistent": "consistency", "All right": "consistent_accuracy"}
    table = new_table("Model (%)")
    for name in columns:
        table.add_column(name, justify="right", no_wrap=True)
    for each in study.summaries:
        table.add_row(plain(each.model), *(percent(getattr(each, field)) for field in columns.values()))
    return table


def _divergences(study: "Study") -> Table:
    table = new_table("Divergence (%) by edit distance")
    for band in study.summaries[0].divergence_by_distance or ():
        table.add_column(f"to {band.up_to}", justify="right", no_wrap=True)
    table.add_column("Pearson", justify="right", no_wrap=True)
    for each in study.summaries:
        correlation = "" if each.divergence_correlation is None else f"{each.divergence_correlation:.2f}"
        bands = (percent(band.divergence) for band in each.divergence_by_distance or ())
        table.add_row(plain(each.model), *bands, correlation)
    table.add_row(
        "Pairs", *(f"{band.pairs:,}" for band in study.summaries[0].divergence_by_distance or ()), style="dim"
    )
    return table
