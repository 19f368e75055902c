"""Mining on two Dask workers against one, and the rate of one process on plain Wikipedia text."""

import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from common import DATA, facts, record

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS
from promptsearch.generators.base import SearchState
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex
from promptsearch.workers import Workers

ALL = DATA / "corpora"
PLAIN = ALL / "wikispeedia"
REPEATS = 3


def seconds(corpus: Path, relation: str, workers: Workers | None = None) -> float:
    train, test = (
        ExampleReader().labelled(facts(part, relation)) for part in ("lpaqa/trex_train", "lama/trex")
    )
    state = SearchState(Template("[X] [Y]"), train, FactIndex(test), relation, workers=workers)
    started = time.perf_counter()
    # A sample of Wikipedia has no sentence for some relations, which shows only once it is read.
    with suppress(ps.InputError):
        ps.Mining(corpus).generate(state)
    return time.perf_counter() - started


def compare(corpus: Path, relation: str, pools: dict[str, Workers | None]) -> dict[str, float]:
    # The first pass starts the workers and loads spaCy.
    passes = [[seconds(corpus, relation, each) for each in pools.values()] for _ in range(1 + REPEATS)]
    medians = dict(zip(pools, map(median, zip(*passes[1:], strict=True)), strict=True))
    return medians | {"ratio": medians["one_worker"] / medians["two_workers"]}


if __name__ == "__main__":
    pools = {"no_workers": None, "one_worker": Workers(1), "two_workers": Workers(2)}
    compared = {corpus.name: compare(corpus, "P131", pools) for corpus in (ALL, PLAIN)}
    megabytes = sum(path.stat().st_size for path in PLAIN.iterdir()) / 1e6
    all_relations = sum(seconds(PLAIN, relation) for relation in RELATIONS)
    record({"seconds": compared, "plain_megabytes": megabytes, "seconds_for_all_relations": all_relations})
