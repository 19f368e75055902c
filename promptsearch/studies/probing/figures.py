"""From a study's cells to its figures: for each cell, each pair of templates, and each model and recipe."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import stdev
from typing import Any, NamedTuple, TypeVar

import numpy as np

from promptsearch.metrics.agreement import consistency, divergence, edit_distance
from promptsearch.metrics.paired import holm
from promptsearch.metrics.ratios import interval
from promptsearch.runs.pairing import Tested, as_ratio, difference_of
from promptsearch.runs.record import Record, first_answer
from promptsearch.studies.probing.grid import Cell
from promptsearch.studies.probing.layout import Band, Compared, Pair, Score, Summary

Item = TypeVar("Item")
_BANDS = 5
_OF_A_PREDICTION = (
    "correct",
    "prediction",
    "columns",
    "fields",
    "logprob",
    "top",
    "gained",
    "possible",
    "reply",
    "withheld",
)


class Ran(NamedTuple):
    """What is kept of a cell. Its predictor would hold on to the model."""

    score: Score
    predictions: list[dict[str, Any]]


def kept_of(model: str, cell: Cell, record: Record, folder: str | None) -> Ran:
    rows, metrics, baselines, gain = record.rows, record.metrics, record.baselines, record.gain
    assert rows and metrics and baselines  # noqa: PT018
    listed = f"{len(record.prompts)} templates" if len(record.prompts) > 1 else record.prompts[0].template
    about: dict[str, Any] = {
        "model": model,
        "relation": cell.data.name,
        "recipe": cell.recipe.name,
        "seed": cell.seed,
    }
    about["template"] = str(
        cell.template or cell.recipe.options.get("template") or ("" if cell.recipe.searches else listed)
    )
    score = Score(
        **about,
        fold=cell.split.fold,
        facts=len(cell.data.rows),
        answers=len(cell.data.answers or ()) or (record.recipe.answers.size if record.recipe.answers else 0),
        **rows.model_dump(include={"scored", "skipped", "truncated", "with_unknown_tokens"}),
        undecided=(rows.undecided or 0) + (rows.unparsed or 0) + (rows.filtered or 0),
        score=record.score_of(metrics),
        **metrics.model_dump(include={"accuracy", "macro_accuracy", "precision_at_10", "mrr"}),
        baseline=record.score_of(baselines.seed),
        gain=gain.value if gain else None,
        **(gain.model_dump(include={"low", "high"}) if gain else {}),
        best_prompt=record.best_prompt.template if record.best_prompt else None,
        choosing=record.cost.choosing if cell.recipe.searches else None,
        folder=folder,
    )
    predictions = [
        about | kept_row(row) | {"rank": None if row["prediction"] is None else row["rank"]}
        for row in record.predictions
        if "correct" in row
    ]
    return Ran(score, predictions)


def kept_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Give what a study keeps of a run's prediction."""
    asked = {"row": row["row"], "input": row["input"], "answer": first_answer(row)}
    return asked | {key: row[key] for key in _OF_A_PREDICTION if key in row}


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def summarise(cells: Sequence[Ran], weights: Mapping[str, float], **about: Any) -> tuple[Summary, list[Pair]]:
    """Of one model and recipe. A figure is the mean over a relation's cells, and then over relations."""

    def mean(figure: str, among: Sequence[Ran] = cells) -> Any:
        by_relation = grouped((cell.score for cell in among), lambda score: score.relation)
        if any(getattr(cell.score, figure) is None for cell in among):
            return None
        means = [mean_of(figure, scores) for scores in by_relation.values()]
        return float(np.average(means, weights=[weights[name] for name in by_relation]))

    by_seed, first = grouped(cells, lambda cell: cell.score.seed), cells[0].score
    tables = {
        relation: grouped(own, lambda cell: cell.score.template)
        for relation, own in grouped(by_seed[first.seed], lambda cell: cell.score.relation).items()
    }
    once = [cell.score for by_template in tables.values() for cell in next(iter(by_template.values()))]
    low, high = interval(as_ratio(tested(cells, weights)))
    summary = Summary(
        model=first.model,
        recipe=first.recipe,
        scored=sum(score.scored for score in once),
        skipped=about.pop("left_out") + sum(score.skipped for score in once),
        **{figure: mean(figure) for figure in ("score", "accuracy", "macro_accuracy", "baseline")},
        low=low,
        high=high,
        spread=stdev(mean("score", own) for own in by_seed.values()) if len(by_seed) > 1 else None,
        **about,
    )
    return summary, _with_agreement(summary, tables, weights)


def mean_of(figure: str, scores: Sequence[Score]) -> float:
    return float(
        np.average([getattr(score, figure) for score in scores], weights=[score.scored for score in scores])
    )


def tested(cells: Iterable[Ran], weights: Mapping[str, float]) -> Tested:
    return Tested([row for cell in cells for row in cell.predictions], "score", weights)


def comparisons(
    groups: Mapping[tuple[str, str], Sequence[Ran]], weights: Mapping[str, float]
) -> list[Compared]:
    """Test each recipe against the first on its model; with one recipe, each model against the first."""
    (first_model, first_recipe), *others = groups
    by_recipe, found = any(recipe != first_recipe for _, recipe in others), {}
    for model, recipe in others:
        if (against := (model if by_recipe else first_model, first_recipe)) != (model, recipe):
            found[model, recipe] = difference_of(
                *(tested(groups[key], weights) for key in ((model, recipe), against))
            )
    adjusted = holm([difference.p for difference in found.values()])
    return [
        Compared(
            model=model,
            recipe=recipe,
            against=first_recipe if by_recipe else first_model,
            holm_p=p,
            **dict(difference),
        )
        for ((model, recipe), difference), p in zip(found.items(), adjusted, strict=True)
    ]


def _with_agreement(
    summary: Summary, tables: Mapping[str, Mapping[str, Sequence[Ran]]], weights: Mapping[str, float]
) -> list[Pair]:
    """Add how far a relation's templates agree, under the first random seed."""

    def lines(relation: str, key: str) -> list[Any]:
        rows = ([row for cell in cells for row in cell.predictions] for cells in tables[relation].values())
        return [
            np.array([_comparable(row[key]) for row in line], bool if key == "correct" else object)
            for line in rows
        ]

    def mean(figures: Mapping[str, Any]) -> float:
        return float(np.average(list(figures.values()), weights=[weights[name] for name in figures]))

    if not (varied := [relation for relation in tables if len(tables[relation]) > 1]):
        return []
    right = {relation: lines(relation, "correct") for relation in varied}
    of_relation = {
        relation: list(
            _pairs(summary, relation, list(tables[relation]), lines(relation, "prediction"), right[relation])
        )
        for relation in varied
    }
    pairs = [pair for own in of_relation.values() for pair in own]
    scores = {
        name: [mean_of("score", [cell.score for cell in cells]) for cells in tables[name].values()]
        for name in tables
    }
    summary.worst_template = mean({name: min(own) for name, own in scores.items()})
    summary.best_template = mean({name: max(own) for name, own in scores.items()})
    summary.consistency = mean(
        {name: np.mean([pair.consistency for pair in own]) for name, own in of_relation.items()}
    )
    summary.consistent_accuracy = mean({name: np.all(right[name], axis=0).mean() for name in varied})
    summary.divergence_by_distance, summary.divergence_correlation = _bands(pairs), _correlation(pairs)
    return pairs


def _comparable(value: Any) -> Any:
    return str(value) if isinstance(value, list | dict | tuple) else value


def _pairs(
    summary: Summary, relation: str, templates: Sequence[str], predicted: Sequence[Any], right: Sequence[Any]
) -> Iterator[Pair]:
    for (first, one), (second, other) in combinations(enumerate(templates), 2):
        yield Pair(
            model=summary.model,
            recipe=summary.recipe,
            relation=relation,
            template=one,
            other=other,
            edit_distance=edit_distance(one, other),
            consistency=consistency(predicted[first], predicted[second]),
            divergence=divergence(right[first], right[second]),
        )


def _bands(pairs: Sequence[Pair]) -> list[Band]:
    bands = grouped(pairs, lambda pair: max(1, int(np.ceil(round(pair.edit_distance * _BANDS, 9)))))
    return [
        Band(
            up_to=band / _BANDS, pairs=len(own), divergence=float(np.mean([pair.divergence for pair in own]))
        )
        for band, own in sorted(bands.items())
    ]


def _correlation(pairs: Sequence[Pair]) -> float | None:
    values = np.array([(pair.edit_distance, pair.divergence) for pair in pairs])
    return float(np.corrcoef(values.T)[0, 1]) if np.ptp(values, axis=0).all() else None
