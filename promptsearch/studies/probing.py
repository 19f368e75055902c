"""A whole benchmark over several models, on the same rows and answers."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from promptsearch.backends.base import Backend
from promptsearch.backends.loading import DEFAULT_MODEL
from promptsearch.data.locate import data_folder
from promptsearch.data.sampling import sample
from promptsearch.errors import InputError, counted, recording_warnings, some, warn
from promptsearch.metrics.agreement import consistency, divergence, edit_distance
from promptsearch.metrics.ranks import NO_RANK, best_rank, macro_accuracy, mean_reciprocal_rank, precision_at
from promptsearch.pipeline.inputs import Model, open_model
from promptsearch.pipeline.predictor import warn_of_losses
from promptsearch.pipeline.recipe import make_recipe
from promptsearch.pipeline.result import Cost
from promptsearch.records import Example, Ints, Progress, Scoring, no_progress
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.studies.benchmarks import BENCHMARKS, Relation, benchmark_name, read_relations
from promptsearch.studies.study import Pair, Score, Study, Summary, divergence_bands, divergence_correlation
from promptsearch.studies.unhelpful_names import without_helpful_names
from promptsearch.tasks.facts import AnswerSpace
from promptsearch.tasks.grading import grade


@dataclass(frozen=True)
class _Sample:
    """What every model is asked of a relation."""

    relation: Relation
    rows: list[Example]
    skipped: int


@dataclass(frozen=True)
class _Reading:
    """One model on one relation. The arrays have a line per template and a column per row."""

    model: str
    sample: _Sample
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


def probe(
    benchmark: str,
    models: Model | Sequence[Model],
    *,
    relations: Sequence[str] | None = None,
    scoring: Scoring | None = None,
    limit: int | None = None,
    seed: int = 0,
    data: str | os.PathLike[str] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    cache_gb: float | None = None,
    progress: Progress = no_progress,
) -> Study:
    """Run a benchmark on each model. If it is interrupted, the same call resumes from the cache.

    Args:
        benchmark: "trex", "lama-uhn", "google-re", "bear", "pararel" or "lpaqa".
        models: Named ones are loaded one at a time. An answer that any of them cannot spell is left out
            for all, and so are its facts.
        relations: Some of the benchmark's; by default all.
        scoring: By default "sentence" for BEAR, and else "slot".
        limit, seed: Ask about a seeded sample of this many facts of each relation.
        data: The data folder; by default that of PROMPTSEARCH_DATA, or your own.
    """
    started, name = time.monotonic(), benchmark_name(benchmark)
    make_recipe(limit=limit, seed=seed, scoring=scoring)
    listed: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    if not listed:
        raise InputError("Give at least one model.")
    definition, root = BENCHMARKS[name], Path(data or data_folder()).expanduser()
    scoring = scoring or definition.scoring
    with recording_warnings() as warnings, ScoreCache(cache_dir, cache_gb) as score_cache:
        read = read_relations(definition, root, [relations] if isinstance(relations, str) else relations)
        spent: Counter[str] = Counter(queries=0, cached=0)
        filters = None
        if name == "lama-uhn":
            read, filters, judge = without_helpful_names(
                read, partial(open_model, DEFAULT_MODEL), score_cache, progress
            )
            spent.update(_spending(judge) if judge else {})
        listed = [open_model(listed[0], scoring)] if len(listed) == 1 else listed
        samples = _common_samples(read, listed, scoring, limit, seed)
        readings: list[_Reading] = []
        summaries: list[Summary] = []
        for model in listed:
            scorer = Scorer(open_model(model, scoring), score_cache, progress)
            own = _read_all(_distinct(scorer.backend.name, summaries), scorer, samples)
            summaries.append(_summarise(scorer.backend, own, by_size=definition.weighs_by_size))
            readings += own
            spent.update(_spending(scorer))
            del scorer  # Frees the model before the next one is loaded.
    return Study(
        benchmark=name,
        scoring=scoring,
        limit=limit,
        seed=seed,
        weighted_by="facts" if definition.weighs_by_size else "relations",
        filters=filters,
        summaries=summaries,
        scores=[score for each in readings for score in each.scores()],
        pairs=[pair for each in readings for pair in each.pairs()],
        predictions=[record for each in readings for record in each.predictions()],
        cost=Cost(choosing=0, seconds=round(time.monotonic() - started, 2), **spent),
        warnings=warnings,
    )


def _spending(scorer: Scorer) -> dict[str, int]:
    return {"queries": scorer.queries, "cached": scorer.cached, **scorer.usage}


def _distinct(name: str, earlier: Sequence[Summary]) -> str:
    return f"{name} ({len(earlier) + 1})" if any(each.model == name for each in earlier) else name


def _common_samples(
    relations: Sequence[Relation], models: Sequence[Any], scoring: Scoring, limit: int | None, seed: int
) -> list[_Sample]:
    """Every model is opened before any is asked, so that one that will not do costs no work."""
    answers = list(dict.fromkeys(answer for each in relations for answer in each.answers))
    unspelled = dict.fromkeys(
        each for model in models for each in _unspelled(model, scoring, answers, relations)
    )
    if unspelled:
        warn(f"Left out {counted(len(unspelled), 'answer')} that a model cannot spell: {some(unspelled)}.")
    samples, skipped = [], 0
    for relation in relations:
        common = dict.fromkeys(answer for answer in relation.answers if answer not in unspelled)
        drawn = sample(relation.facts, limit, seed)
        rows = [fact for fact in drawn if fact.input and fact.answers and fact.answers[0] in common]
        skipped += len(drawn) - len(rows)
        if rows and len(common) > 1:
            samples.append(_Sample(replace(relation, answers=tuple(common)), rows, len(drawn) - len(rows)))
        else:
            warn(f"Left out {relation.name}, which has no fact to score or no two answers.")
    if skipped:
        warn(f"Skipped {counted(skipped, 'fact')} with no subject, or with an object outside the answers.")
    if not samples:
        raise InputError("No fact can be scored under all the models. Try them one by one.")
    return samples


def _unspelled(
    model: Model, scoring: Scoring, answers: list[str], relations: Sequence[Relation]
) -> list[str]:
    backend = open_model(model, scoring)
    unspelled = [
        answer for answer, spelling in zip(answers, backend.spell(answers), strict=True) if not spelling
    ]
    if "list words" not in backend.abilities:  # A server may refuse a template or a list.
        for relation in relations:
            backend.count_texts([template.fill("a") for template in relation.templates], relation.answers)
    return unspelled


def _read_all(model: str, scorer: Scorer, samples: Sequence[_Sample]) -> list[_Reading]:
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
            _Reading(model, each, ranks, predicted, space.answers, [own[0] for own in graded.right], *losses)
        )
    warn_of_losses(
        "fact",
        sum(each.truncated for each in readings),
        sum(each.with_unknown_tokens for each in readings),
        undecided=sum(int((each.predicted < 0).any(axis=0).sum()) for each in readings),
    )
    return readings


def _summarise(backend: Backend, readings: Sequence[_Reading], *, by_size: bool) -> Summary:
    def mean(figure: Any, among: Sequence[_Reading] = readings) -> float:
        weights = [len(each.sample.relation.facts) if by_size else 1 for each in among]
        return float(np.average([figure(each) for each in among], weights=weights))

    summary = Summary(
        model=readings[0].model,
        settings=backend.settings(),
        fingerprint=backend.fingerprint(),
        scored=sum(len(each.sample.rows) for each in readings),
        skipped=sum(each.sample.skipped for each in readings),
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
