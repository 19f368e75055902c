"""The typed record of a probing study, which is also the layout of its `result.json`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from promptsearch.choices import Scoring
from promptsearch.errors import counted
from promptsearch.report.cells import Table, percent
from promptsearch.studies.record import Study

_BANDS = 5


class Score(BaseModel):
    """One model with one template on one relation."""

    model: str
    relation: str
    template: str
    facts: int
    """All that the relation has, of which `scored` and `skipped` may be a sample."""
    answers: int
    scored: int
    skipped: int
    truncated: int
    with_unknown_tokens: int
    undecided: int
    accuracy: float
    macro_accuracy: float
    precision_at_10: float
    mrr: float


class Pair(BaseModel):
    """Two templates of one relation, under one model."""

    model: str
    relation: str
    template: str
    other: str
    edit_distance: float
    consistency: float
    divergence: float


class Band(BaseModel):
    """The pairs whose edit distance is at most `up_to`, and above that of the band before."""

    up_to: float
    pairs: int
    divergence: float


class Summary(BaseModel):
    """One model. Accuracies are means over a relation's templates, and then over relations."""

    model: str
    settings: dict[str, str]
    fingerprint: str
    scored: int
    skipped: int
    accuracy: float
    macro_accuracy: float
    # These need relations with several templates.
    worst_template: float | None = None
    best_template: float | None = None
    consistency: float | None = None
    consistent_accuracy: float | None = None
    """The share of facts that every template gets right."""
    divergence_by_distance: list[Band] | None = None
    divergence_correlation: float | None = None
    """Pearson's, of a pair's divergence with its edit distance."""


class Probing(Study):
    """What `probe` found. Accuracies are fractions."""

    title = "Probing study"
    long_tables = ("relations",)

    kind: Literal["probe"] = "probe"
    benchmark: str
    scoring: Scoring
    limit: int | None = None
    seed: int
    weighted_by: str
    """What counts equally in a summary: `facts` or `relations`."""
    filters: dict[str, int] | None = None
    summaries: list[Summary] = Field(min_length=1)
    scores: list[Score] = Field(repr=False)
    pairs: list[Pair] = Field(repr=False)

    def _main_rows(self) -> list[Score]:
        return self.scores

    def tables(self) -> list[Table]:
        return study_tables(self)

    def lines(self) -> Iterable[str]:
        return setting_lines(self)


def divergence_bands(pairs: Sequence[Pair]) -> list[Band]:
    numbers = [max(1, int(np.ceil(round(pair.edit_distance * _BANDS, 9)))) for pair in pairs]
    divergences = np.array([pair.divergence for pair in pairs])
    return [
        Band(
            up_to=band / _BANDS,
            pairs=numbers.count(band),
            divergence=divergences[np.equal(numbers, band)].mean(),
        )
        for band in sorted(set(numbers))
    ]


def divergence_correlation(pairs: Sequence[Pair]) -> float | None:
    values = np.array([(pair.edit_distance, pair.divergence) for pair in pairs])
    return float(np.corrcoef(values.T)[0, 1]) if np.ptp(values, axis=0).all() else None


def setting_lines(study: Probing) -> Iterator[str]:
    first, relations = study.summaries[0], len({score.relation for score in study.scores})
    yield f"Benchmark: {study.benchmark}, {counted(relations, 'relation')}, {study.scoring} scoring"
    if study.filters:
        yield "Facts: {:,}; {:,} after the string filter; {:,} after the name filter".format(
            *study.filters.values()
        )
    sampled = f", of up to {study.limit:,} a relation" if study.limit else ""
    yield f"Rows: {first.scored:,} scored, {first.skipped:,} skipped{sampled}"
    yield f"In the means, all {study.weighted_by} count equally."


def study_tables(study: Probing) -> list[Table]:
    """The one for each relation comes last."""
    return [_summaries(study), *([_divergences(study)] if study.pairs else []), _relations(study)]


def _summaries(study: Probing) -> Table:
    columns = {"Accuracy": "accuracy", "Macro": "macro_accuracy"}
    if study.pairs:
        columns |= {"Worst": "worst_template", "Best": "best_template"}
        columns |= {"Consistent": "consistency", "All right": "consistent_accuracy"}
    rows = [
        [summary.model, *(percent(getattr(summary, field)) for field in columns.values())]
        for summary in study.summaries
    ]
    return Table("models", "Models", ["Model (%)", *columns], rows)


def _divergences(study: Probing) -> Table:
    bands = study.summaries[0].divergence_by_distance or []
    rows = [
        [
            summary.model,
            *(percent(band.divergence) for band in summary.divergence_by_distance or ()),
            "" if summary.divergence_correlation is None else f"{summary.divergence_correlation:.2f}",
        ]
        for summary in study.summaries
    ]
    rows.append(["Pairs", *(f"{band.pairs:,}" for band in bands), ""])
    columns = ["Divergence (%) by edit distance", *(f"to {band.up_to}" for band in bands), "Pearson"]
    return Table("divergence", "Divergence", columns, rows)


def _relations(study: Probing) -> Table:
    rows = [
        [
            score.relation,
            score.model,
            score.template,
            str(score.scored),
            str(score.skipped),
            *map(percent, (score.accuracy, score.macro_accuracy, score.precision_at_10, score.mrr)),
        ]
        for score in sorted(study.scores, key=lambda score: (len(score.relation), score.relation))
    ]
    columns = ["Relation", "Model", "Template", "Rows", "Skipped", "Accuracy", "Macro", "P@10", "MRR"]
    return Table("relations", "By relation", columns, rows, 3)
