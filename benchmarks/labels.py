"""Classifiers from one template and a word per label, with no labels read, on whole test sets.

    python benchmarks/labels.py [METHOD/SET/SEED ...]

The 24 runs take hours, so they use bfloat16, which halves that on a CPU that has it. Each is recorded as
it ends, and one that is on record is not repeated. Delete results/labels.json to measure afresh.
"""

import statistics
import sys

from common import DATA, record, recorded

import promptsearch as ps

SENTIMENT = {"template": "[X] . The sentence was [Y] .", "labels": "0=terrible,1=great"}
SETS = {
    "sst2": ("sentiment/sst2/train.tsv", "sentiment/sst2/test.tsv", SENTIMENT),
    "mr": ("sentiment/mr/train.csv", "sentiment/mr/test.csv", SENTIMENT),
    "cr": ("sentiment/cr/train.csv", "sentiment/cr/test.csv", SENTIMENT),
    "subj": (
        "tasks/subj/SUBJ_Train.json",
        "tasks/subj/SUBJ_Test.json",
        {"template": "[X] . This is a [Y] .", "labels": "objective=story,subjective=review"},
    ),
    "trec": (
        "tasks/trec/TREC_Train.json",
        "tasks/trec/TREC_Test.json",
        {
            "template": "[X] . The answer is a [Y] .",
            "labels": "human=person,location=place,numeric=number,entity=thing,"
            "description=definition,abbreviation",
        },
    ),
}
RECIPES = {"default": "sentiment", "published": "zssc"}
RUNS = [
    f"{method}/{name}/{seed}"
    for seed in range(3)
    for method in RECIPES
    for name, (_, _, task) in SETS.items()
    if method == "default" or task is SENTIMENT
]


def measure(run: str) -> dict[str, object]:
    method, name, seed = run.split("/")
    *files, task = SETS[name]
    train, test = (next(DATA.glob(f"{file}*")) for file in files)
    result = ps.run_recipe(
        RECIPES[method],
        train=train,
        test=test,
        seed=int(seed),
        dtype="bfloat16",
        **task,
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
