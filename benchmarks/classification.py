"""Classifiers under the defaults, on the rows of classification_sets.py.

    python benchmarks/classification.py [SEARCH ...] [SET ...]

A search that is on record is not repeated. classification_peers.py has the rivals.
"""

import sys
import time
from typing import Any

import numpy as np
from classification_sets import (
    MULTILINGUAL,
    PIPELINE_ROWS,
    SEEDS,
    SUITE,
    few_rows,
    held_out,
    label_names,
    training_texts,
)
from common import in_processes, on_gpu, record, recorded

import promptsearch as ps

Figures = dict[str, Any]


def search(name: str, seed: int, **options: Any) -> ps.Result:
    options |= {"cache_gb": 0} if on_gpu() else {}
    return ps.search(test=held_out(name), seed=seed, **options)


def names_only(name: str, seed: int) -> ps.Result:
    return search(name, seed, labels=label_names(name), train=training_texts(name, seed))


def eight_rows(name: str, seed: int) -> ps.Result:
    return search(name, seed, task="classification", train=few_rows(name, seed))


def from_a_template(name: str, seed: int) -> ps.Result:
    labels = label_names(name) if name == "trec" else "negative=terrible,positive=great"
    template = "[X] . The sentence was [Y] ."
    return search(name, seed, template=template, labels=labels, train=training_texts(name, seed))


def german(name: str, seed: int) -> ps.Result:
    return search(name, seed, model=MULTILINGUAL, labels=label_names(name), train=training_texts(name, seed))


SETS = {
    names_only: SUITE,
    eight_rows: SUITE,
    from_a_template: ("sst2", "mr", "cr", "trec"),
    german: ("sib200_de",),
}


def run(job: tuple[str, str, int]) -> tuple[str, str, int, Figures]:
    kind, name, seed = job
    started = time.process_time()
    result = {search.__name__: search for search in SETS}[kind](name, seed)
    baselines = result.baselines
    figures = {
        "accuracy": result.metrics.accuracy,
        "on_the_pipelines_rows": np.mean([row["correct"] for row in result.predictions[:PIPELINE_ROWS]]),
        "macro": result.metrics.macro_accuracy,
        "prompts_alone": (baselines.without_refit or result.metrics).accuracy,
        "baseline": baselines.seed.accuracy,
        "warned_of_failure": any("may have failed" in warning for warning in result.warnings),
        "on_gpu": on_gpu(),
        "cpu_seconds": time.process_time() - started,
        "cached": result.cost.cached,
        "prompts": result.predictor.prompts,
    }
    return kind, name, seed, figures


def mean(runs: list[Figures]) -> Figures:
    return {key: float(np.mean([own[key] for own in runs])) for key in runs[0] if key != "prompts"}


def add(kind: str, name: str, seed: int, figures: Figures) -> None:
    searches = recorded().get("searches", {})
    searches.setdefault(kind, {}).setdefault(name, {})[str(seed)] = figures
    by_set = {
        kind: {name: mean(list(runs.values())) | {"seeds": len(runs)} for name, runs in sets.items()}
        for kind, sets in searches.items()
    }
    means = {kind: mean(list(sets.values())) | {"sets": len(sets)} for kind, sets in by_set.items()}
    record({"means": means, "by_set": by_set, "searches": searches})


def jobs() -> list[tuple[str, str, int]]:
    done, kinds = recorded().get("searches", {}), [kind for kind in SETS if kind.__name__ in sys.argv] or SETS
    named = {name for names in SETS.values() for name in names} & set(sys.argv)
    return [
        (kind.__name__, name, seed)
        for seed in SEEDS
        for kind in kinds
        for name in SETS[kind]
        if name in (named or SETS[kind]) and str(seed) not in done.get(kind.__name__, {}).get(name, {})
    ]


if __name__ == "__main__":
    for outcome in in_processes(run, jobs()):
        add(*outcome)
