"""The command that runs a whole benchmark."""

from dataclasses import asdict, replace
from functools import partial
from typing import Annotated

import typer

import promptsearch as ps
from promptsearch.cli.options import (
    CacheFlags,
    LoadingFlags,
    ModelFlags,
    OutputFlags,
    Scoring,
    Seed,
    comma_list,
    flag,
)
from promptsearch.cli.session import session
from promptsearch.errors import InputError


def probe(
    *,
    benchmark: Annotated[
        str, typer.Argument(metavar="BENCHMARK", help="trex, lama-uhn, google-re, bear, pararel or lpaqa.")
    ],
    models: Annotated[
        list[str] | None,
        flag(
            "--model", "NAME", "A hub name, a folder or a server. May be repeated. Default: bert-base-cased."
        ),
    ] = None,
    relations: Annotated[
        str | None, flag("--relation", "ID", "Only this one, or several, as P19,P20.")
    ] = None,
    limit: Annotated[int | None, flag("--limit", "N", "A seeded sample of N facts of each relation.")] = None,
    seed: Seed = None,
    scoring: Scoring = None,
    loading: LoadingFlags,
    cache: CacheFlags,
    output: OutputFlags,
) -> None:
    """Run a whole benchmark on one or more models, on the same facts and answers.

    BEAR is scored by whole sentences. An interrupted study resumes from the cache when it is run again.
    """
    from promptsearch.backends.loading import DEFAULT_MODEL, is_server
    from promptsearch.cli.study_tables import render_study
    from promptsearch.studies.probing.benchmarks import benchmark_name

    with session(as_json=output.as_json) as current:
        names = models or [DEFAULT_MODEL]
        if loading.revision and len(names) > 1:
            raise InputError("--revision names a commit of one model. Give a single --model.")
        for_servers = replace(loading, device=None, dtype=None, workers=None, scheduler=None)
        flags = [ModelFlags(name, **asdict(for_servers if is_server(name) else loading)) for name in names]
        work = partial(
            ps.probe,
            benchmark,
            [current.loader(each, None) for each in flags],
            relations=comma_list(relations),
            scoring=scoring,
            limit=limit,
            seed=seed or 0,
            **asdict(cache),
        )
        current.conclude(work, render_study, output.out, benchmark_name(benchmark))
