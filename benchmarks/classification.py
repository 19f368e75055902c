"""Classifiers under the defaults, on the rows of classification_sets.py.

    python benchmarks/classification.py [SEARCH[:SET,...[:SEED,...]] ...]

Finished searches are kept under runs/, so a run that was stopped goes on. The rivals are in
classification_peers.py.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from classification_sets import (
    COLUMNS,
    FIELD,
    MIXES,
    MULTILINGUAL,
    NONE_LABEL,
    PIPELINE_ROWS,
    SEEDS,
    SUITE,
    WITH_LISTS,
    WITH_STRAYS,
    few_rows,
    held_out,
    label_names,
    mixed_rows,
    score_of,
    shuffled_rows,
    training_texts,
)
from common import DATA, means, members, record, recorded, searched

import promptsearch as ps

Options = dict[str, Any]
TEMPLATE = {"template": "[X] . The sentence was [Y] .", "labels": "negative=terrible,positive=great"}


def names_only(name: str, seed: int) -> Options:
    labels = DATA / "field" / name / "labels.csv" if name == "nlupp_banking" else label_names(name)
    return {"labels": labels, "train": training_texts(name, seed)}


def eight_rows(name: str, seed: int) -> Options:
    return {"task": "classification", "train": few_rows(name, seed)}


def hundred_rows(name: str, seed: int) -> Options:
    return names_only(name, seed) | {"train": shuffled_rows(name, "train", seed).head(100)}


def in_a_mix(mix: str, name: str, seed: int) -> Options:
    train, test = mixed_rows(name, "train", mix, seed, 600), mixed_rows(name, "test", mix, seed, 300)
    return {"labels": label_names(name), "train": list(train.text), "test": test}


def from_a_template(name: str, seed: int) -> Options:
    return names_only(name, seed) | ({"template": TEMPLATE["template"]} if name == "trec" else TEMPLATE)


def mostly_positive(name: str, seed: int) -> Options:
    def rows(split: str, count: int) -> Any:
        whole = shuffled_rows(name, split, seed if split == "train" else 0)
        place = whole.groupby("label").cumcount()
        return whole[place < np.where(whole.label == "positive", 0.9, 0.1) * count]

    return TEMPLATE | {"train": list(rows("train", 600).text), "test": rows("test", 300)}


# Each one's options, sets and model. None stands for the default.
SEARCHES = {
    "names_only": (names_only, SUITE, None),
    **{mix: (partial(in_a_mix, mix), SUITE, None) for mix in MIXES},
    "eight_rows": (eight_rows, SUITE, None),
    "from_a_template": (from_a_template, ("sst2", "mr", "cr", "trec"), None),
    "mostly_positive": (mostly_positive, ("sst2",), None),
    "german": (names_only, ("sib200_de",), MULTILINGUAL),
    "field_names_only": (names_only, (*FIELD, *WITH_STRAYS, *WITH_LISTS), None),
    "field_eight_rows": (eight_rows, (*FIELD, *WITH_STRAYS), None),
    "field_hundred_rows": (hundred_rows, WITH_LISTS, None),
}


def search(kind: str, name: str, seed: int) -> dict[str, Any]:
    options, _, model = SEARCHES[kind]
    data = {"test": held_out(name)} | options(name, seed)
    of_the_set = {"input_column": COLUMNS.get(name), "multi_label": name in WITH_LISTS}
    of_the_set |= {"none_label": NONE_LABEL} if name in WITH_STRAYS else {}
    [(_, _, result)] = searched(f"{kind}-{seed}/{name}", {name: data}, model, seeds=[seed], **of_the_set)
    return figures(name, result)


def figures(name: str, result: ps.Result) -> dict[str, Any]:
    metrics, rows = result.metrics, result.predictions
    first = rows[:PIPELINE_ROWS]
    truths = pd.DataFrame({"labels": [row["answers"] for row in first]})
    truths["label"] = truths.labels.str[0]
    found = {
        "test_rows": result.rows.scored,
        "score": result.score_of(metrics),
        "macro_f1": metrics.macro_f1,
        "on_the_pipelines_rows": score_of(name, truths, [row["prediction"] for row in first]),
        "prompts_alone": result.score_of(result.baselines.without_refit or metrics),
        "baseline": result.score_of(result.baselines.seed),
        "baseline_macro_f1": result.baselines.seed.macro_f1,
    }
    if result.recipe.none_label:
        best_in_scope = (next(label for label, _ in row["top"] if label != NONE_LABEL) for row in rows)
        found |= {
            "in_scope": metrics.in_scope_accuracy,
            "out_of_scope": metrics.out_of_scope_recall,
            "never_rejecting": np.mean(
                [[label] == row["answers"] for label, row in zip(best_in_scope, rows, strict=True)]
            ),
        }
    return found | {"prompts": members(result)}


if __name__ == "__main__":
    searches = recorded().get("searches", {})
    for argument in sys.argv[1:] or SEARCHES:
        kind, names, seeds = (*argument.split(":"), "", "")[:3]
        for seed in map(int, seeds.split(",")) if seeds else SEEDS:
            for name in names.split(",") if names else SEARCHES[kind][1]:
                searches.setdefault(kind, {}).setdefault(name, {})[str(seed)] = search(kind, name, seed)
        by_set = {
            kind: {name: means(list(runs.values())) for name, runs in sets.items()}
            for kind, sets in searches.items()
        }
        overall = {
            kind: means(list(sets.values())) for kind, sets in by_set.items() if not kind.startswith("field")
        }
        record({"means": overall, "by_set": by_set, "searches": searches})
