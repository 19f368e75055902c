"""ZS-SC's published method, raced, on whole test sets.

    python benchmarks/zssc.py [SET/SEED ...]

It uses bfloat16, which halves the time on a CPU that has it. A run that is on record is not repeated.
"""

import statistics
import sys

from common import DATA, record, recorded

import promptsearch as ps

SENTIMENT = {"template": "[X] . The sentence was [Y] .", "labels": "0=terrible,1=great"}
SETS = {
    "sst2": ("sentiment/sst2/train.tsv", "sentiment/sst2/test.tsv"),
    "mr": ("sentiment/mr/train.csv", "sentiment/mr/test.csv"),
    "cr": ("sentiment/cr/train.csv", "sentiment/cr/test.csv"),
}
RUNS = [f"{name}/{seed}" for seed in range(3) for name in SETS]


def measure(run: str) -> dict[str, object]:
    name, seed = run.split("/")
    train, test = (next(DATA.glob(f"{file}*")) for file in SETS[name])
    result = ps.run_recipe(
        "zssc",
        train=train,
        test=test,
        seed=int(seed),
        dtype="bfloat16",
        **SENTIMENT,
    )
    baselines = result.baselines
    return {
        "rows": result.rows.scored,
        "accuracy": result.metrics.accuracy,
        "macro_f1": result.metrics.macro_f1,
        "gain": result.gain.model_dump(),
        "seed": baselines.seed.accuracy,
        "seed_adjusted": baselines.seed_adjusted and baselines.seed_adjusted.accuracy,
        "test_majority": baselines.test_majority.accuracy,
        "candidates": len(result.prompts),
        "texts_to_choose": result.cost.choosing,
        "prompts": result.predictor.prompts,
        "words": {each.label: " ".join(each.words + each.found) for each in result.recipe.labels},
    }


runs = recorded().get("runs", {})
for run in sys.argv[1:] or RUNS:
    if run not in runs:
        runs[run] = measure(run)
        groups = {name.rpartition("/")[0]: [] for name in sorted(runs)}
        for name, each in runs.items():
            groups[name.rpartition("/")[0]].append(each["accuracy"])
        means = {
            name: {"seeds": len(each), "accuracy": statistics.mean(each)} for name, each in groups.items()
        }
        record({"means": means, "runs": dict(sorted(runs.items()))})
