"""A whole benchmark over several models, on the same rows and answers."""

import os
from collections.abc import Sequence
from typing import Any, Unpack

from promptsearch.backends.loading import DEFAULT_MODEL
from promptsearch.choices import Scoring
from promptsearch.config.options import checked
from promptsearch.config.recipe import Recipe
from promptsearch.data import locate
from promptsearch.data.files import as_path
from promptsearch.errors import InputError
from promptsearch.prediction.inputs import Model, open_model
from promptsearch.runs.context import RunOptions, open_run
from promptsearch.studies.probing.benchmarks import BENCHMARKS, benchmark_name, read_relations
from promptsearch.studies.probing.readings import Reading, read_all, summarise
from promptsearch.studies.probing.record import Probing, Summary
from promptsearch.studies.probing.samples import common_samples
from promptsearch.studies.probing.unhelpful_names import without_helpful_names
from promptsearch.usage import accounted


@accounted()
def probe(
    benchmark: str,
    models: Model | Sequence[Model],
    *,
    relations: Sequence[str] | None = None,
    scoring: Scoring | None = None,
    limit: int | None = None,
    seed: int = 0,
    data_folder: str | os.PathLike[str] | None = None,
    **run_options: Unpack[RunOptions],
) -> Probing:
    """Run a benchmark on each model. If it is interrupted, the same call resumes from the cache.

    Args:
        benchmark: "trex", "lama-uhn", "google-re", "bear", "pararel" or "lpaqa".
        models: Named ones are loaded one at a time. An answer that any of them cannot spell is left out
            for all, and so are its facts.
        relations: Some of the benchmark's; by default all.
        scoring: By default "sentence" for BEAR, and else "slot".
        limit, seed: Ask about a seeded sample of this many facts of each relation.
        data_folder: By default that of PROMPTSEARCH_DATA, or your own.
    """
    name = benchmark_name(benchmark)
    checked(Recipe, {"limit": limit, "seed": seed, "scoring": scoring})
    listed: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
    if not listed:
        raise InputError("Give at least one model.")
    definition, root = BENCHMARKS[name], as_path(data_folder or locate.data_folder())
    scoring = scoring or definition.scoring
    with open_run(**run_options) as run:
        read = read_relations(definition, root, [relations] if isinstance(relations, str) else relations)
        filters = None
        if name == "lama-uhn":
            read, filters = without_helpful_names(read, lambda: run.scorer(open_model(DEFAULT_MODEL)))
        listed = [open_model(listed[0], scoring)] if len(listed) == 1 else listed
        samples, skipped = common_samples(read, listed, scoring, limit, seed)
        readings: list[Reading] = []
        summaries: list[Summary] = []
        for model in listed:
            scorer = run.scorer(open_model(model, scoring))
            of_model = read_all(_distinct(scorer.backend.name, summaries), scorer, samples)
            summaries.append(summarise(scorer.backend, of_model, skipped, by_size=definition.weighs_by_size))
            readings += of_model
            del scorer  # Frees the model before the next one is loaded.
    return Probing(
        benchmark=name,
        scoring=scoring,
        limit=limit,
        seed=seed,
        weighted_by="facts" if definition.weighs_by_size else "relations",
        filters=filters,
        summaries=summaries,
        scores=[score for reading in readings for score in reading.scores()],
        pairs=[pair for reading in readings for pair in reading.pairs()],
        predictions=[record for reading in readings for record in reading.predictions()],
        **run.report(),
    )


def _distinct(name: str, earlier: Sequence[Summary]) -> str:
    return f"{name} ({len(earlier) + 1})" if any(summary.model == name for summary in earlier) else name
