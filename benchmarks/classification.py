"""Classifiers under the defaults, on the rows of classification_sets.py.

    python benchmarks/classification.py [SEARCH ...]

classification_peers.py has the rivals.
"""

import sys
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
from common import means, members, record, recorded, searched

import promptsearch as ps

Options = dict[str, Any]


def names_only(name: str, seed: int) -> Options:
    return {"labels": label_names(name), "train": training_texts(name, seed)}


def eight_rows(name: str, seed: int) -> Options:
    return {"task": "classification", "train": few_rows(name, seed)}


def from_a_template(name: str, seed: int) -> Options:
    words = {} if name == "trec" else {"labels": "negative=terrible,positive=great"}
    return names_only(name, seed) | words | {"template": "[X] . The sentence was [Y] ."}


# Each one's options, sets and model. None stands for the default.
SEARCHES = {
    "names_only": (names_only, SUITE, None),
    "eight_rows": (eight_rows, SUITE, None),
    "from_a_template": (from_a_template, ("sst2", "mr", "cr", "trec"), None),
    "german": (names_only, ("sib200_de",), MULTILINGUAL),
}


def figures(result: ps.Result) -> dict[str, Any]:
    return {
        "accuracy": result.metrics.accuracy,
        "on_the_pipelines_rows": np.mean([row["correct"] for row in result.predictions[:PIPELINE_ROWS]]),
        "macro": result.metrics.macro_accuracy,
        "prompts_alone": (result.baselines.without_refit or result.metrics).accuracy,
        "baseline": result.baselines.seed.accuracy,
        "warned_of_failure": any("may have failed" in warning for warning in result.warnings),
        "prompts": members(result),
    }


if __name__ == "__main__":
    searches = recorded().get("searches", {})
    for kind in sys.argv[1:] or SEARCHES:
        options, sets, model = SEARCHES[kind]
        searches[kind] = {name: {} for name in sets}
        for seed in SEEDS:  # Each has training rows of its own.
            data = {name: options(name, seed) | {"test": held_out(name)} for name in sets}
            for name, _, result in searched(f"{kind}-{seed}", data, model, seeds=[seed]):
                searches[kind][name][str(seed)] = figures(result)
        by_set = {
            kind: {name: means(list(runs.values())) for name, runs in sets.items()}
            for kind, sets in searches.items()
        }
        overall = {kind: means(list(sets.values())) for kind, sets in by_set.items()}
        record({"means": overall, "by_set": by_set, "searches": searches})
