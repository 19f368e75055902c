"""One model's answers to a study's questions, and their figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.metrics.agreement import consistency, divergence, edit_distance
from promptsearch.metrics.ranks import NO_RANK, best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.pipeline.predictor import warn_of_losses
from promptsearch.records import Ints
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.studies.samples import Sample
from promptsearch.studies.study import Pair, Score, Summary, divergence_bands, divergence_correlation
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.tasks.grading import grade


@dataclass(frozen=True)
class Reading:
    """One model on one relation. The arrays have a line per template and a column per row."""

    model: str
    sample: Sample
    ranks: Ints
    predicted: Ints
    answers: tuple[str, ...]
    own: list[int]
    truncated: int
    with_unknown_tokens: int

    def scores(self) -> list[Score]:
        relation = self.sample.relation
        return [
            Score(
                model=self.model,
                relation=relation.name,
                template=template.text,
                facts=len(relation.facts),
                answers=len(relation.answers),
                scored=len(ranks),
                skipped=self.sample.skipped,
                truncated=self.truncated,
                with_unknown_tokens=self.with_unknown_tokens,
                undecided=int((ranks == NO_RANK).sum()),
                accuracy=precision_at(ranks, 1),
                macro_accuracy=macro_accuracy(ranks == 1, self.own),
                precision_at_10=precision_at(ranks, 10),
                mrr=mean_reciprocal_rank(ranks),
            )
            for template, ranks in zip(relation.templates, self.ranks, strict=True)
        ]

    def pairs(self) -> list[Pair]:
        return [
            Pair(
                model=self.model,
                relation=self.sample.relation.name,
                template=one.text,
                other=other.text,
                edit_distance=edit_distance(one.text, other.text),
                consistency=consistency(self.predicted[first], self.predicted[second]),
                divergence=divergence(self.ranks[first] == 1, self.ranks[second] == 1),
            )
            for (first, one), (second, other) in combinations(enumerate(self.sample.relation.templates), 2)
        ]

    def predictions(self) -> list[dict[str, Any]]:
        relation = self.sample.relation
        return [
            {"model": self.model, "relation": relation.name, "template": template.text}
            | {"row": fact.row, "input": fact.input, "answer": fact.answers[0], "correct": rank == 1}
            | {"prediction": self.answers[best] if best >= 0 else None, "rank": rank if best >= 0 else None}
            for template, ranks, predicted in zip(relation.templates, self.ranks, self.predicted, strict=True)
            for fact, rank, best in zip(self.sample.rows, ranks.tolist(), predicted, strict=True)
        ]


def read_all(model: str, scorer: Scorer, samples: Sequence[Sample]) -> list[Reading]:
    space_of = cache(lambda answers: AnswerSpace(answers, scorer.backend.spell))
    readings = []
    for number, each in enumerate(samples, 1):
        templates, space = each.relation.templates, space_of(each.relation.answers)
        graded = grade(each.rows, space, "row", each.rows)
        table, cells = ScoreTable(scorer, space, graded), []
        stage = f"{Path(model).name}, {each.relation.name} ({number} of {len(samples)})"
        with table.stage(stage, len(table) * sum(map(table.price, templates))):
            for row, scores in enumerate(table.scores(templates, len(table))):
                cells += [
                    (NO_RANK, -1)
                    if table.is_undecided(row, [template], own)
                    else (best_rank(own, graded.right[row]), own.argmax())
                    for template, own in zip(templates, scores, strict=True)
                ]
        ranks, predicted = np.array(cells).reshape(len(table), len(templates), 2).T
        losses = len(table.truncated), len(table.with_unknown_tokens)
        readings.append(
            Reading(model, each, ranks, predicted, space.answers, [own[0] for own in graded.right], *losses)
        )
    warn_of_losses(
        "fact",
        sum(each.truncated for each in readings),
        sum(each.with_unknown_tokens for each in readings),
        undecided=sum(int((each.predicted < 0).any(axis=0).sum()) for each in readings),
    )
    return readings


def summarise(backend: Backend, readings: Sequence[Reading], skipped: int, *, by_size: bool) -> Summary:
    def mean(figure: Any, among: Sequence[Reading] = readings) -> float:
        weights = [len(each.sample.relation.facts) if by_size else 1 for each in among]
        return float(np.average([figure(each) for each in among], weights=weights))

    summary = Summary(
        model=readings[0].model,
        settings=backend.settings(),
        fingerprint=backend.fingerprint(),
        scored=sum(len(each.sample.rows) for each in readings),
        skipped=skipped,
        accuracy=mean(lambda each: (each.ranks == 1).mean()),
        macro_accuracy=mean(lambda each: np.mean([score.macro_accuracy for score in each.scores()])),
    )
    if varied := [each for each in readings if len(each.ranks) > 1]:
        pairs = [pair for each in varied for pair in each.pairs()]
        summary.worst_template = mean(lambda each: (each.ranks == 1).mean(axis=1).min())
        summary.best_template = mean(lambda each: (each.ranks == 1).mean(axis=1).max())
        summary.consistency = mean(lambda each: np.mean([pair.consistency for pair in each.pairs()]), varied)
        summary.consistent_accuracy = mean(lambda each: (each.ranks == 1).all(axis=0).mean(), varied)
        summary.divergence_by_distance = divergence_bands(pairs)
        summary.divergence_correlation = divergence_correlation(pairs)
    return summary
