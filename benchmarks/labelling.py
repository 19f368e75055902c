"""The loop of labelling beside as many random labels. The training rows' own labels stand in for the user.

python benchmarks/labelling.py [SET[:SEED,...] ...]
"""

import sys
from typing import Any

import pandas as pd
from classification_sets import SEEDS, held_out, label_names, shuffled_rows
from common import record, recorded
from scipy.stats import binomtest

import promptsearch as ps

SETS, ROUNDS, TEXTS = ("trec", "emotion", "banking77", "hwu64"), 3, 600


def true_accuracy(name: str, result: ps.Result) -> float:
    return ps.evaluate(result.predictor, test=held_out(name)).metrics.accuracy


def simulate(name: str, seed: int) -> dict[str, Any]:
    rows = shuffled_rows(name, "train", seed).head(TEXTS)[["text", "label"]].reset_index(names="id")
    texts, label_of = rows.drop(columns="label"), dict(zip(rows.id.astype(str), rows.label, strict=True))
    options = {"labels": label_names(name), "seed": seed}
    result, rounds = ps.search(train=texts, **options), []
    for _ in range(ROUNDS):
        filled_in = pd.DataFrame(result.to_label)
        filled_in["label"] = filled_in.id.map(label_of)
        result = ps.search(train=filled_in, unlabelled=texts, **options)
        right = sum(row["correct"] for row in result.predictions)
        low, high = binomtest(right, result.rows.scored).proportion_ci(method="wilson")
        true = true_accuracy(name, result)
        rounds.append(
            {
                "labels": len(filled_in),
                "reported": result.metrics.accuracy,
                "true": true,
                "covered": bool(low <= true <= high),
            }
        )
    # Like the loop, a search with no test rows holds some of its labelled rows out.
    at_random = ps.search(train=rows.head(rounds[-1]["labels"]), unlabelled=texts, **options)
    return {"rounds": rounds, "loop": rounds[-1]["true"], "random": true_accuracy(name, at_random)}


if __name__ == "__main__":
    for argument in sys.argv[1:] or SETS:
        name, _, seeds = argument.partition(":")
        for seed in map(int, seeds.split(",")) if seeds else SEEDS:
            found = simulate(name, seed)
            record({"runs": recorded().get("runs", {}) | {f"{name}:{seed}": found}})
