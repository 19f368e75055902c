"""A study's figures as tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from promptsearch.errors import counted
from promptsearch.report.cells import Table, percent

if TYPE_CHECKING:
    from promptsearch.studies.probing.record import Probing


def setting_lines(study: "Probing") -> Iterator[str]:
    first, relations = study.summaries[0], len({score.relation for score in study.scores})
    yield f"Benchmark: {study.benchmark}, {counted(relations, 'relation')}, {study.scoring} scoring"
    if study.filters:
        yield "Facts: {:,}; {:,} after the string filter; {:,} after the name filter".format(
            *study.filters.values()
        )
    sampled = f", of up to {study.limit:,} a relation" if study.limit else ""
    yield f"Rows: {first.scored:,} scored, {first.skipped:,} skipped{sampled}"
    yield f"In the means, all {study.weighted_by} count equally."


def study_tables(study: "Probing") -> list[Table]:
    """The one for each relation comes last."""
    return [_summaries(study), *([_divergences(study)] if study.pairs else []), _relations(study)]


def _summaries(study: "Probing") -> Table:
    columns = {"Accuracy": "accuracy", "Macro": "macro_accuracy"}
    if study.pairs:
        columns |= {"Worst": "worst_template", "Best": "best_template"}
        columns |= {"Consistent": "consistency", "All right": "consistent_accuracy"}
    rows = [
        [each.model, *(percent(getattr(each, field)) for field in columns.values())]
        for each in study.summaries
    ]
    return Table("models", "Models", ["Model (%)", *columns], rows)


def _divergences(study: "Probing") -> Table:
    bands = study.summaries[0].divergence_by_distance or []
    rows = [
        [
            each.model,
            *(percent(band.divergence) for band in each.divergence_by_distance or ()),
            "" if each.divergence_correlation is None else f"{each.divergence_correlation:.2f}",
        ]
        for each in study.summaries
    ]
    rows.append(["Pairs", *(f"{band.pairs:,}" for band in bands), ""])
    columns = ["Divergence (%) by edit distance", *(f"to {band.up_to}" for band in bands), "Pearson"]
    return Table("divergence", "Divergence", columns, rows)


def _relations(study: "Probing") -> Table:
    rows = [
        [
            each.relation,
            each.model,
            each.template,
            str(each.scored),
            str(each.skipped),
            *map(percent, (each.accuracy, each.macro_accuracy, each.precision_at_10, each.mrr)),
        ]
        for each in sorted(study.scores, key=lambda each: (len(each.relation), each.relation))
    ]
    columns = ["Relation", "Model", "Template", "Rows", "Skipped", "Accuracy", "Macro", "P@10", "MRR"]
    return Table("relations", "By relation", columns, rows, 3)
