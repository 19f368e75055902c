"""ZS-SC's published method, raced, on whole test sets.

It uses bfloat16, which halves the time on a CPU that has it.
"""

from common import DATA, means, members, record, searched

import promptsearch as ps

SENTIMENT = {"template": "[X] . The sentence was [Y] .", "labels": "0=terrible,1=great"}
SETS = {
    "sst2": ("sentiment/sst2/train.tsv", "sentiment/sst2/test.tsv"),
    "mr": ("sentiment/mr/train.csv", "sentiment/mr/test.csv"),
    "cr": ("sentiment/cr/train.csv", "sentiment/cr/test.csv"),
}


def figures(result: ps.Result) -> dict[str, object]:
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
        "prompts": members(result),
        "words": {each.label: " ".join(each.words + each.found) for each in result.recipe.labels},
    }


data = {
    name: {"train": next(DATA.glob(f"{train}*")), "test": next(DATA.glob(f"{test}*"))}
    for name, (train, test) in SETS.items()
}
options = {"recipes": ["zssc"], "seeds": range(3), "dtype": "bfloat16", **SENTIMENT}
runs = {f"{name}/{seed}": figures(result) for name, seed, result in searched("all", data, None, **options)}
by_set = {name: means([runs[run] for run in runs if run.startswith(f"{name}/")]) for name in SETS}
record({"means": by_set, "runs": runs})
