"""Mining on two Dask workers against one: P131 from all corpora, and all relations from plain Wikipedia."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from statistics import median

from common import DATA, facts, record

import promptsearch as ps
from promptsearch.backends.workers import Workers
from promptsearch.data.corpus import Corpus
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS
from promptsearch.generators.base import SearchState
from promptsearch.template import Template
from promptsearch.text.matching import FactIndex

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


def compare(corpus: Path, relations: Iterable[str], total: Callable[..., float]) -> dict[str, float]:
    """The pools take turns, so that a slow minute falls on all alike."""
    passes = [[seconds(corpus, relation, each) for each in pools.values()] for relation in relations]
    totals = dict(zip(pools, map(total, zip(*passes, strict=True)), strict=True))
    return totals | {"ratio": totals["one_worker"] / totals["two_workers"]}


if __name__ == "__main__":
    pools = {"no_workers": None, "one_worker": Workers(1), "two_workers": Workers(2)}
    compare(PLAIN, ["P131"], sum)  # This starts the workers and loads spaCy.
    started = time.perf_counter()
    list(Corpus([PLAIN]))
    record(
        {
            "seconds_to_read_plain": time.perf_counter() - started,
            "plain_megabytes": sum(path.stat().st_size for path in PLAIN.iterdir()) / 1e6,
            "p131_from_all": compare(ALL, ["P131"] * REPEATS, median),
            "all_from_plain": compare(PLAIN, RELATIONS, sum),
        }
    )
