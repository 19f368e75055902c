"""Relations as users bring them: pairs with no template, and answers of several words with no list.

python benchmarks/own_relations.py [no_template] [MODEL ...]
"""

import json
import sys
import time
from functools import partial

import numpy as np
from common import (
    DATA,
    GPT2,
    MODEL,
    VOCABULARY,
    facts,
    for_each,
    loaded,
    manual_template,
    means,
    record,
    recorded,
)
from trex_search import AUTOPROMPT, SETTLED_ON, margin_of

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS

MODELS = (MODEL, GPT2, "HuggingFaceTB/SmolLM2-360M-Instruct")
BEAR = json.loads((DATA / "bear/metadata_relations.json").read_text())
LONG = sorted(
    (key for key in BEAR if np.mean([" " in answer for answer in BEAR[key]["answer_space_labels"]]) > 0.5),
    key=lambda key: int(key[1:]),
)
# The way to score was chosen on LONG[1::3].
TESTED = LONG[2::3][:10]


def pairs(folder: str, relation: str) -> list[dict[str, str]]:
    """Without the relation's id, or anything else that the file tells."""
    return [
        {"subject": row.input, "object": row.answers[0]}
        for row in ExampleReader().labelled(facts(folder, relation))
    ]


def without_a_template(relation: str) -> dict:
    rows = {
        "train": [row for part in AUTOPROMPT for row in pairs(part, relation)],
        "test": pairs("lama/trex", relation),
    }
    found, given = (
        ps.search(loaded(MODEL), template, answers=VOCABULARY, limit=200, **rows)
        for template in ("[X] [Y] .", manual_template(relation))
    )
    return {
        "start": found.starting_template,
        "best": found.best_prompt.template,
        "accuracy": found.metrics.accuracy,
        "gain": found.metrics.accuracy - given.metrics.accuracy,
    }


def with_long_answers(model: str, relation: str) -> dict:
    backend, started = loaded(model), time.process_time()
    result = ps.search(backend, BEAR[relation]["templates"][0], train=pairs("bear", relation), cache_gb=0)
    return {
        "test_facts": result.rows.scored,
        "skipped": result.rows.skipped + result.train_rows.skipped,
        "baseline": result.baselines.seed.accuracy,
        "accuracy": result.metrics.accuracy,
        "gain": result.gain.value,
        "ladder": {rung.name: rung.accuracy for rung in result.ladder},
        "best": result.best_prompt.template,
        "queries": result.cost.queries,
        "cpu_seconds": time.process_time() - started,
    }


if __name__ == "__main__":
    for name in sys.argv[1:] or ("no_template", *MODELS):
        if name == "no_template":
            runs = for_each(without_a_template, [one for one in RELATIONS if one not in SETTLED_ON][::3])
        else:
            runs = for_each(partial(with_long_answers, name), TESTED)
        margin = margin_of([run["gain"] for run in runs.values()])
        study = {"means": means(list(runs.values())) | {"margin": margin}, "relations": runs}
        record({"studies": recorded().get("studies", {}) | {name: study}})
