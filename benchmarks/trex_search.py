"""Searches for facts, each paired with the manual template on 200 seeded test facts of a relation.

python benchmarks/trex_search.py [SEARCH ...]
"""

import sys
from typing import Any

import numpy as np
from common import DATA, MODEL, VOCABULARY, facts, manual_template, means, members, record, recorded, searched

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS

SETTLED_ON = ("P19", "P27", "P36", "P103", "P106", "P131", "P136", "P176", "P279", "P495", "P1376")
AUTOPROMPT, MINING = ("autoprompt/trex_train", "autoprompt/trex_dev"), {"corpus": DATA / "corpora"}
# Each one's training facts, test facts and options.
SEARCHES = {
    "lpaqa": (["lpaqa/trex_train"], "lama/trex", MINING),
    "autoprompt": (AUTOPROMPT, "lama/trex", MINING | {"prior": True}),
    "soft": (AUTOPROMPT, "lama/trex", {"soft_prompt": True, "preset": "quick", "prior": True}),
    "wiki_uni": (AUTOPROMPT, "wiki_uni", MINING | {"calibrate": "debias", "answers": "objects"}),
}
Figures = dict[str, Any]


def study(name: str, relations: Any = RELATIONS) -> dict[str, Figures]:
    train, test, options = SEARCHES[name]
    data = {
        relation: {
            "train": [
                row.fields for part in train for row in ExampleReader().labelled(facts(part, relation))
            ],
            "test": facts(test, relation),
            "template": manual_template(relation),
        }
        for relation in relations
    }
    found = searched(name, data, MODEL, **{"answers": VOCABULARY, "limit": 200} | options)
    return {relation: figures(result) for relation, _, result in found}


def figures(result: ps.Result) -> Figures:
    """Under debiasing, the manual template is debiased too."""
    metrics, baselines, calibrated = result.metrics, result.baselines, result.controls.get("calibrated")
    manual, gain = baselines.seed, result.gain
    if result.recipe.calibrate == "debias":
        manual, gain = baselines.seed_adjusted, baselines.leads.get("seed_adjusted")
    return {
        "test_facts": result.rows.scored,
        "plain_manual": baselines.seed.accuracy,
        "manual": manual.accuracy,
        "manual_macro": manual.macro_accuracy,
        "best_prompt": (baselines.best_prompt or baselines.without_prior or metrics).accuracy,
        "accuracy": metrics.accuracy,
        "macro": metrics.macro_accuracy,
        # Where the result is the manual template, there is no gain to measure.
        "gain": gain.value if gain else 0,
        "margin": (gain.high - gain.low) / 2 if gain else 0,
        "calibrated_gain": calibrated.gain.value if calibrated and calibrated.gain else 0,
        "without_prior": (baselines.without_prior or metrics).accuracy,
        **{name: result.controls[name].accuracy for name in ("majority", "naive_bayes", "blanked_input")},
        "told_unlike": any("unlike the test rows" in warning for warning in result.warnings),
        "choosing": result.cost.choosing,
        "seconds": result.cost.seconds,
        "best": result.best_prompt.template,
        "prompts": members(result),
    }


def mean(relations: list[Figures]) -> Figures:
    """`margin` is half of the gain's 95% interval. The relations' test facts are independent."""
    margin = np.linalg.norm([relation["margin"] for relation in relations]) / len(relations)
    worst = min(relation["gain"] for relation in relations)
    return {"relations": len(relations)} | means(relations) | {"margin": margin, "worst_gain": worst}


if __name__ == "__main__":
    searches, others = recorded().get("searches", {}), set(RELATIONS) - set(SETTLED_ON)
    for name in sys.argv[1:] or SEARCHES:
        searches[name] = study(name)
        groups = {"means": RELATIONS, "means_where_settled": SETTLED_ON, "means_of_the_others": others}
        summaries = {
            title: {name: mean([done[relation] for relation in group]) for name, done in searches.items()}
            for title, group in groups.items()
        }
        record({"settled_on": SETTLED_ON, **summaries, "searches": searches})
