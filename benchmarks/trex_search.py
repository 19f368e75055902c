"""Searches for facts, each paired with the manual template on 200 seeded test facts of a relation.

python benchmarks/trex_search.py [SEARCH ...]

Finished relations are kept under runs/, so a run that was stopped goes on.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from common import (
    DATA,
    MODEL,
    VOCABULARY,
    facts,
    for_each,
    loaded,
    manual_template,
    means,
    members,
    record,
    recorded,
    searched,
)
from scipy import stats

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS

SETTLED_ON = ("P19", "P27", "P36", "P103", "P106", "P131", "P136", "P176", "P279", "P495", "P1376")
AUTOPROMPT = ("autoprompt/trex_train", "autoprompt/trex_dev")
# Each one's training facts, test facts and options.
SEARCHES = {
    "default": (AUTOPROMPT, "lama/trex", {}),
    "wordings": (["lpaqa/trex_train"], "lama/trex", {"corpus": DATA / "corpora", "demonstrations": 0}),
    "head": (AUTOPROMPT, "lama/trex", {"prior": True, "refit": True}),
    "soft": (AUTOPROMPT, "lama/trex", {"prior": True, "refit": True, "soft_prompt": True}),
    "wiki_uni": (AUTOPROMPT, "wiki_uni", {"calibrate": "debias", "answers": "objects"}),
}
STEPS = (
    "baseline",
    "calibration",
    "best prompt",
    "wordings",
    "demonstrations",
    "head",
    "soft prompt",
    "prior",
)
Figures = dict[str, Any]


def training_rows(folders: Sequence[str], relation: str) -> list[Any]:
    return [row.fields for folder in folders for row in ExampleReader().labelled(facts(folder, relation))]


def margin_of(gains: Sequence[float]) -> float:
    """Half of the mean gain's 95% interval, with each relation as one observation."""
    return stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)


def search(name: str, relation: str) -> Figures:
    train, test, options = SEARCHES[name]
    data = {
        "train": training_rows(train, relation),
        "test": facts(test, relation),
        "template": manual_template(relation),
    }
    options = {"answers": VOCABULARY, "limit": 200} | options
    [(_, _, result)] = searched(f"{name}/{relation}", {relation: data}, loaded(MODEL), **options)
    return figures(result)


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
        "ladder": {rung.name: rung.accuracy for rung in result.ladder},
        "accuracy": metrics.accuracy,
        "macro": metrics.macro_accuracy,
        # Where the result is the manual template, there is no gain to measure.
        "gain": gain.value if gain else 0,
        "gain_at_most": gain.high if gain else 0,
        "calibrated_gain": calibrated.gain.value if calibrated and calibrated.gain else 0,
        **{name: result.controls[name].accuracy for name in ("majority", "naive_bayes", "blanked_input")},
        "told_unlike": any("unlike the test rows" in warning for warning in result.warnings),
        "choosing": result.cost.choosing,
        "seconds": result.cost.seconds,
        "best": result.best_prompt.template,
        "prompts": members(result),
    }


def mean(relations: list[Figures]) -> Figures:
    gains = [relation["gain"] for relation in relations]
    steps = dict.fromkeys(name for relation in relations for name in relation["ladder"])
    return (
        {"relations": len(relations)}
        | means(relations)
        | {
            "margin": margin_of(gains),
            "median_gain": np.median(gains),
            "worst_gain": min(gains),
            "clear_losses": sum(relation["gain_at_most"] < 0 for relation in relations),
            "ladder": {
                name: np.mean([accuracy_after(name, relation["ladder"]) for relation in relations])
                for name in STEPS
                if name in steps
            },
        }
    )


def accuracy_after(step: str, ladder: dict[str, float]) -> float:
    """A step that was not kept leaves the accuracy as it was."""
    return [ladder[name] for name in STEPS[: STEPS.index(step) + 1] if name in ladder][-1]


if __name__ == "__main__":
    searches, others = recorded().get("searches", {}), set(RELATIONS) - set(SETTLED_ON)
    for name in sys.argv[1:] or SEARCHES:
        searches[name] = for_each(partial(search, name), list(RELATIONS))
        groups = {"means": RELATIONS, "means_where_settled": SETTLED_ON, "means_of_the_others": others}
        summaries = {
            title: {name: mean([done[relation] for relation in group]) for name, done in searches.items()}
            for title, group in groups.items()
        }
        record({"settled_on": SETTLED_ON, **summaries, "searches": searches})
