"""Pairing the rows of two results by their content, to test the difference between them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import stdev
from typing import Any, NamedTuple

import numpy as np

from promptsearch.config.recorded import RecordedRecipe
from promptsearch.errors import InputError, counted, warn
from promptsearch.metrics.paired import PairedTest, paired_test
from promptsearch.metrics.ratios import Ratio
from promptsearch.records import Floats, Ints, unit_of
from promptsearch.runs.record import Record, first_answer
from promptsearch.tasks.labels import label_key

Prediction = Mapping[str, Any]


class _Key(NamedTuple):
    relation: str | None
    question: tuple[str, ...]
    answer: str
    repeat: int
    """Rows that a file repeats are told apart by their order in it."""


class Difference(PairedTest):
    """The first less the second, with a 95% confidence interval and a two-sided p."""

    exact: bool | None = None
    """Only in a stored study whose `p` came from flipping signs: whether it counted every way."""
    rows: int
    clusters: int | None = None
    """The relations, where the test is clustered by them."""
    spread: float | None = None
    """The standard deviation of the value over random seeds, where there are several."""

    def __str__(self) -> str:
        within = f" in {self.clusters} relations" if self.clusters else ""
        seeds = "" if self.spread is None else f"; SD over seeds {100 * self.spread:.1f}"
        return (
            f"{100 * self.value:+z.1f} points "
            f"(95% interval {100 * self.low:+z.1f} to {100 * self.high:+z.1f}), "
            f"p = {self.p:.2g}, on {counted(self.rows, 'row')}{within}{seeds}"
        )

    def __repr__(self) -> str:
        return f"<Difference: {self}>"


@dataclass(frozen=True, repr=False)
class Tested:
    """One side of a comparison. A row that it has several times, as by random seed, counts once."""

    predictions: Sequence[Prediction]
    metric: str
    weights: Mapping[str, float] = field(default_factory=dict)
    """Of each relation. Without them, every row counts the same."""
    answers: Mapping[str, tuple[int, str | None]] = field(default_factory=dict)
    """For each relation, or under "" for all: the number of answers that competed, and any digest of them."""

    def __repr__(self) -> str:
        return f"<{counted(len(self.predictions), 'prediction')}, to give to difference>"

    @staticmethod
    def is_whole(record: Record) -> bool:
        """Tell whether its predictions have each row's score. Release 0.1 kept only right or wrong."""
        return record.recipe.metric in ("accuracy", "exact_match") or any(
            "gained" in row for row in record.predictions
        )

    @classmethod
    def of(cls, record: Record) -> "Tested":
        rows, metric = [row for row in record.predictions if "correct" in row], record.recipe.metric
        answers = {"": listed} if (listed := competing(record.recipe)) else {}
        if not cls.is_whole(record):
            warn(
                "This run did not keep each row's score, so it is compared by the rows that are wholly right."
            )
            return cls(rows, "accuracy", answers=answers)
        name = record.recipe.metric_name or metric
        return cls(rows, f"the rubric {record.recipe.rubric!r}" if name == "judge" else name, answers=answers)


def competing(recipe: RecordedRecipe) -> tuple[int, str] | None:
    """Give the number of the answers that a run chose among, and what tells that list from others."""
    if labels := recipe.labels:  # Their words are part of the prompt.
        return len(labels), repr(sorted(label_key(label.label) for label in labels))
    return (answers.size, answers.digest) if (answers := recipe.answers) else None


def difference_of(one: Tested, other: Tested, *, clustered: bool = True) -> Difference:
    if one.metric != other.metric:
        raise InputError(
            f"One result is judged by {one.metric}, and the other by {other.metric}. Use one metric."
        )
    first, second = _both_by_content(one, other)
    if not (shared := [key for key in first if key in second]):
        raise InputError("The two have no test row in common. Test both on one file, with one --test-seed.")
    if alone := len(first) + len(second) - 2 * len(shared):
        warn(f"Compared the {counted(len(shared), 'row')} that both have. {alone:,} more are in only one.")
    sides = [[rows[key] for key in shared] for rows in (first, second)]
    relations = [
        ours[0].get("relation") or theirs[0].get("relation") or ""
        for ours, theirs in zip(*sides, strict=True)
    ]
    names, clusters = np.unique(relations, return_inverse=True)
    weights, strata = _weights(names.tolist(), clusters, one.weights if one.weights and other.weights else {})
    is_clustered = clustered and len(names) > 1
    _require_the_same_answers(one, other, names.tolist())
    ours, theirs = (_ratio(shared, side, weights, strata) for side in sides)
    test = paired_test(ours, theirs, clusters if is_clustered else None)
    return Difference(
        **dict(test),
        rows=len(shared),
        clusters=len(names) if is_clustered else None,
        spread=_spread(sides, weights, strata),
    )


def paired_rows(one: Tested, other: Tested) -> list[tuple[Prediction, Prediction]]:
    """Give the two sides' first predictions for each row that both have."""
    first, second = _both_by_content(one, other)
    return [(first[key][0], second[key][0]) for key in first if key in second]


def _both_by_content(one: Tested, other: Tested) -> list[dict[_Key, list[Prediction]]]:
    named = [{row.get("relation") for row in side.predictions} for side in (one, other)]
    by_relation = all(map(all, named)) and bool(named[0] & named[1])
    columns = _shared_columns([*one.predictions, *other.predictions], by_relation=by_relation)
    return [_by_content(side.predictions, columns, by_relation=by_relation) for side in (one, other)]


def _require_the_same_answers(one: Tested, other: Tested, relations: Sequence[str]) -> None:
    for relation in relations:
        ours, theirs = (side.answers.get(relation) or side.answers.get("") for side in (one, other))
        if ours and theirs and (ours[0] != theirs[0] or len({ours[1], theirs[1]} - {None}) > 1):
            raise InputError(
                f"The two chose among different answers, {ours[0]:,} and {theirs[0]:,}, so their scores "
                "do not compare. Give both the same --answers or --labels, or compare the models with probe."
            )


def as_ratio(tested: Tested) -> Ratio:
    """Give one side as rows whose ratio is its score, for a confidence interval."""
    rows = _by_content(
        tested.predictions, _shared_columns(tested.predictions, by_relation=True), by_relation=True
    )
    names, clusters = np.unique([key.relation or "" for key in rows], return_inverse=True)
    return _ratio(list(rows), list(rows.values()), *_weights(names.tolist(), clusters, tested.weights))


def _ratio(
    keys: Sequence[_Key], rows: Sequence[Sequence[Prediction]], weights: Floats, strata: Ints
) -> Ratio:
    units = [(key.relation, unit_of(key.question)) for key in keys]
    withheld = np.array([any(row.get("withheld") for row in same) for same in rows])
    return Ratio(weights * _values(rows, strata), weights, units, withheld)


def _shared_columns(predictions: Sequence[Prediction], *, by_relation: bool) -> dict[str | None, set[str]]:
    """A prediction has only the columns that its template names, so only those of all can pair them."""
    shared: dict[str | None, set[str]] = {}
    for row in predictions:
        names = set(row.get("columns", ()))
        shared.setdefault(row.get("relation") if by_relation else None, names).intersection_update(names)
    return shared


def _by_content(
    predictions: Sequence[Prediction], columns: Mapping[str | None, set[str]], *, by_relation: bool
) -> dict[_Key, list[Prediction]]:
    numbers: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    rows: dict[_Key, list[Prediction]] = defaultdict(list)
    for row in predictions:
        relation = row.get("relation") if by_relation else None
        question = (row["input"], *(row["columns"][name] for name in sorted(columns[relation])))
        content = (relation, question, first_answer(row) if "answers" in row else row["answer"])
        repeat = numbers[content].setdefault((row.get("relation"), row["row"]), len(numbers[content]))
        rows[_Key(*content, repeat)].append(row)
    return rows


def _weights(names: Sequence[str], clusters: Ints, of_relations: Mapping[str, float]) -> tuple[Floats, Ints]:
    """Give each row's weight, and the stratum within which its metric is taken."""
    if not of_relations:
        return np.ones(len(clusters)), np.zeros(len(clusters), int)
    weights = (np.array([of_relations.get(name, 1) for name in names]) / np.bincount(clusters))[clusters]
    return weights / weights.mean(), clusters


def _values(rows: Sequence[Sequence[Prediction]], strata: Ints) -> Floats:
    """Give a value for each row whose mean over a stratum is the metric, also where that is a ratio."""
    gained = np.array([sum(row.get("gained", row["correct"]) for row in same) / len(same) for same in rows])
    possible = np.array([sum(row.get("possible", 1) for row in same) / len(same) for same in rows])
    for stratum in np.unique(strata) if (possible != 1).any() else ():
        within = strata == stratum
        gained[within] = Ratio.mean([Ratio(gained[within], possible[within])]).gained
    return gained


def _spread(sides: Sequence[Sequence[Sequence[Prediction]]], weights: Floats, strata: Ints) -> float | None:
    """A side that lacks a random seed stands with its mean against it."""

    def at(seed: int, side: Sequence[Sequence[Prediction]]) -> float:
        rows = [[row for row in same if row.get("seed") == seed] or same for same in side]
        return float(np.average(_values(rows, strata), weights=weights))

    by_side = [{row["seed"] for row in side[0] if "seed" in row} for side in sides]
    seeds = set().union(*(seeds for seeds in by_side if len(seeds) > 1))
    return stdev(at(seed, sides[0]) - at(seed, sides[1]) for seed in seeds) if seeds else None
