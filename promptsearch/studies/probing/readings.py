"""One model's answers to a study's questions, and their figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from promptsearch.backends.base import Backend
from promptsearch.backends.remote import copies_of
from promptsearch.metrics.agreement import consistency, divergence, edit_distance
from promptsearch.metrics.ranks import NO_RANK, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.prediction.losses import require_an_answer, warn_of_losses
from promptsearch.records import Ints
from promptsearch.scoring.answers import UNLISTED_BY_SERVER, Judged
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.ensemble import System
from promptsearch.scoring.reading import distinct_templates
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.studies.probing.record import Pair, Score, Summary, divergence_bands, divergence_correlation
from promptsearch.studies.probing.samples import Sample
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.tasks.grading import grade


@dataclass(frozen=True)
class Reading:
    """One model on one relation. The arrays have a line per template and a column per row."""

    model: str
    sample: Sample
    ranks: Ints
    predicted: NDArray[np.object_]
    """None where a server left the best answer unknown."""
    true_answers: list[int]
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
                macro_accuracy=macro_accuracy(ranks == 1, self.true_answers),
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
            | {"prediction": best, "rank": None if best is None else rank}
            for template, ranks, predicted in zip(relation.templates, self.ranks, self.predicted, strict=True)
            for fact, rank, best in zip(self.sample.rows, ranks.tolist(), predicted, strict=True)
        ]


def read_all(model: str, scorer: Scorer, samples: Sequence[Sample]) -> list[Reading]:
    space_of = cache(lambda answers: AnswerSpace(answers, scorer.backend.spell))
    samples = [_with_distinct_templates(sample, scorer.backend) for sample in samples]

    def read(number: int) -> Reading:
        sample = samples[number]
        stage = f"{Path(model).name}, {sample.relation.name} ({number + 1} of {len(samples)})"
        return _read(model, scorer, sample, space_of(sample.relation.answers), stage)

    done: dict[int, Reading] = {}
    if copies := copies_of(scorer.backend):
        for number in range(len(samples)):
            with scorer.meter.until_uncached():
                done[number] = read(number)
        rest = [numbered for numbered in enumerate(samples) if numbered[0] not in done]
        # Fewer would leave workers idle, and are better cut into shards of texts.
        if rest and len(rest) >= len(copies.workers):
            for number, reading, values in copies.map(scorer.backend, partial(_read_alone, model), rest):
                scorer.meter.store(values)
                done[number] = reading
                scorer.meter.progress(f"{Path(model).name}, relations", len(done), len(samples))
    readings = [done.get(number) or read(number) for number in range(len(samples))]
    if all((reading.ranks == NO_RANK).all() for reading in readings):
        facts = sum(len(reading.sample.rows) for reading in readings)
        require_an_answer("fact", [Judged(None, 0, cause=UNLISTED_BY_SERVER)] * facts)
    warn_of_losses(
        "fact",
        truncated=sum(reading.truncated for reading in readings),
        unknown=sum(reading.with_unknown_tokens for reading in readings),
        undecided=sum(int((reading.ranks == NO_RANK).any(axis=0).sum()) for reading in readings),
    )
    return readings


def _with_distinct_templates(sample: Sample, backend: Backend) -> Sample:
    """Templates that the model cannot tell apart would agree on every fact, and pass for consistency."""
    relation = sample.relation
    kept = distinct_templates(backend, relation.templates, relation.answers)
    return replace(sample, relation=replace(relation, templates=kept))


def _read_alone(
    model: str, backend: Backend, numbered: tuple[int, Sample]
) -> tuple[int, Reading, dict[bytes, bytes]]:
    """On a worker, which returns what the cache should keep."""
    (number, sample), memory = numbered, MemoryCache()
    space = AnswerSpace(sample.relation.answers, backend.spell)
    return number, _read(model, Scorer(backend, memory), sample, space, ""), memory.values


def _read(model: str, scorer: Scorer, sample: Sample, space: AnswerSpace, stage: str) -> Reading:
    templates, graded = sample.relation.templates, grade(sample.rows, space, "row", sample.rows)
    table = ScoreTable(scorer, space, graded)
    with table.reading(stage, templates):
        answers = table.answers_of(list(map(System.of, templates)))
    ranks = np.array([answered.ranks for answered in answers])
    predicted = np.array([answered.outputs for answered in answers], object)
    losses = len(table.truncated), len(table.with_unknown_tokens)
    return Reading(model, sample, ranks, predicted, [right[0] for right in graded.right], *losses)


def summarise(backend: Backend, readings: Sequence[Reading], skipped: int, *, by_size: bool) -> Summary:
    def mean(figure: Any, among: Sequence[Reading] = readings) -> float:
        weights = [len(reading.sample.relation.facts) if by_size else 1 for reading in among]
        return float(np.average([figure(reading) for reading in among], weights=weights))

    summary = Summary(
        model=readings[0].model,
        settings=backend.settings(),
        fingerprint=backend.fingerprint(),
        scored=sum(len(reading.sample.rows) for reading in readings),
        skipped=skipped,
        accuracy=mean(lambda reading: (reading.ranks == 1).mean()),
        macro_accuracy=mean(lambda reading: np.mean([score.macro_accuracy for score in reading.scores()])),
    )
    if varied := [reading for reading in readings if len(reading.ranks) > 1]:
        pairs = [pair for reading in varied for pair in reading.pairs()]
        summary.worst_template = mean(lambda reading: (reading.ranks == 1).mean(axis=1).min())
        summary.best_template = mean(lambda reading: (reading.ranks == 1).mean(axis=1).max())
        summary.consistency = mean(
            lambda reading: np.mean([pair.consistency for pair in reading.pairs()]), varied
        )
        summary.consistent_accuracy = mean(lambda reading: (reading.ranks == 1).all(axis=0).mean(), varied)
        summary.divergence_by_distance = divergence_bands(pairs)
        summary.divergence_correlation = divergence_correlation(pairs)
    return summary
