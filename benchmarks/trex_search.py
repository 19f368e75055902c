"""Searches for facts, each paired with the manual template on a relation's test facts.

    python benchmarks/trex_search.py [SEARCH ...] [RELATION ...]

A GPU gets all test facts, from a process for each core, and a CPU gets 200 seeded ones. A search that is on
record is not repeated.
"""

import sys
import time
from functools import cache
from typing import Any

import numpy as np
from common import DATA, MODEL, VOCABULARY, facts, in_processes, manual_template, on_gpu, record, recorded

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS

SETTLED_ON = ("P19", "P27", "P36", "P103", "P106", "P131", "P136", "P176", "P279", "P495", "P1376")
load_model = cache(ps.load_model)
SOFT = {"soft_prompt": True, "preset": "quick", "prior": True}
Figures = dict[str, Any]


def rows_of(relation: str, *folders: str) -> list[dict[str, Any]]:
    return [row.fields for folder in folders for row in ExampleReader().labelled(facts(folder, relation))]


def search(relation: str, **options: object) -> ps.Result:
    train = rows_of(relation, "autoprompt/trex_train", "autoprompt/trex_dev")
    usual = {"train": train, "test": facts("lama/trex", relation), "answers": VOCABULARY}
    usual |= {"cache_gb": 0} if on_gpu() else {"limit": 200}
    return ps.search(load_model(MODEL), manual_template(relation), relation=relation, **usual | options)


def lpaqa(relation: str) -> ps.Result:
    return search(relation, train=facts("lpaqa/trex_train", relation), corpus=DATA / "corpora")


def autoprompt(relation: str) -> ps.Result:
    return search(relation, corpus=DATA / "corpora", prior=True)


def soft(relation: str) -> ps.Result:
    return search(relation, **SOFT)


def soft_cost(relation: str) -> ps.Result:
    """Run it on a CPU, for its time."""
    return search(relation, **SOFT, cache_gb=0, limit=200)


def wiki_uni(relation: str) -> ps.Result:
    objects = sorted({row["obj_label"] for row in rows_of(relation, "wiki_uni")})
    method = {"corpus": DATA / "corpora", "calibrate": "debias"}
    return search(relation, test=facts("wiki_uni", relation), answers=objects, **method)


def figures(result: ps.Result, cpu_seconds: float) -> Figures:
    """Under debiasing, the manual template is debiased too."""
    metrics, baselines, calibrated = result.metrics, result.baselines, result.controls.get("calibrated")
    manual, gain = baselines.seed, result.gain
    if result.recipe.calibrate == "debias":
        manual, gain = baselines.seed_adjusted, baselines.leads.get("seed_adjusted")
    return {
        "test_facts": result.rows.scored,
        "on_gpu": on_gpu(),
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
        "cpu_seconds": cpu_seconds,
        "best": result.best_prompt.template,
        "prompts": dict(sorted(result.predictor.prompts.items(), key=lambda member: -member[1])),
    }


def mean(relations: list[Figures]) -> Figures:
    """`margin` is half of the gain's 95% interval. The relations' test facts are independent."""
    keys = [key for key in relations[0] if key not in ("best", "prompts")]
    means = {key: float(np.mean([relation[key] for relation in relations])) for key in keys}
    margin = np.linalg.norm([relation["margin"] for relation in relations]) / len(relations)
    worst = min(relation["gain"] for relation in relations)
    return {"relations": len(relations)} | means | {"margin": margin, "worst_gain": worst}


def run(job: tuple[str, str]) -> tuple[str, str, Figures]:
    name, relation = job
    load_model(MODEL)
    started = time.process_time()
    return name, relation, figures(SEARCHES[name](relation), time.process_time() - started)


def add(name: str, relation: str, found: Figures) -> None:
    searches = recorded().get("searches", {})
    searches.setdefault(name, {})[relation] = found
    means = {
        title: {
            name: mean(part)
            for name, done in searches.items()
            if (part := [done[relation] for relation in done if relation in group])
        }
        for title, group in (
            ("means", RELATIONS),
            ("means_where_settled", SETTLED_ON),
            ("means_of_the_others", set(RELATIONS) - set(SETTLED_ON)),
        )
    }
    record({"settled_on": SETTLED_ON, **means, "searches": searches})


SEARCHES = {search.__name__: search for search in (lpaqa, autoprompt, soft, wiki_uni, soft_cost)}
if __name__ == "__main__":
    jobs = [
        (name, relation)
        for name in [name for name in SEARCHES if name in sys.argv] or list(SEARCHES)[:-1]
        for relation in [word for word in sys.argv if word in RELATIONS] or RELATIONS
        if relation not in recorded().get("searches", {}).get(name, {})
    ]
    for outcome in in_processes(run, jobs):
        add(*outcome)
