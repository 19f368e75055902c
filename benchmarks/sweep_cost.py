"""The queries of 30 trials over the ensemble's settings on P131, against one search's. Both start cold."""

import tempfile
from pathlib import Path

from common import DATA, MODEL, VOCABULARY, facts, manual_template, record

import promptsearch as ps

TRIALS = 30
SETTINGS = {
    "model": ps.load_model(MODEL),
    "template": manual_template("P131"),
    "train": facts("lpaqa/trex_train", "P131"),
    "test": facts("lama/trex", "P131"),
    "answers": VOCABULARY,
    "limit": 200,
}


def figures(result: ps.Result, queries: int) -> dict[str, object]:
    return {"queries": queries, "accuracy": result.metrics.accuracy, "gain": result.gain.model_dump()}


with tempfile.TemporaryDirectory() as folder:
    searched = ps.run_recipe("facts", corpus=[DATA / "corpora"], cache_dir=Path(folder, "one"), **SETTINGS)
    same = {"prompts": sorted(each.template for each in searched.prompts), "generators": []}
    swept = ps.sweep(
        "facts", TRIALS, cache_dir=Path(folder, "many"), out=Path(folder, "sweep"), **SETTINGS | same
    )
in_all = sum(each.queries for each in swept.trials) + swept.winner.cost.queries
record(
    {
        "ratio": in_all / searched.cost.queries,
        "search": figures(searched, searched.cost.queries),
        "sweep": figures(swept.winner, in_all),
        "queries_by_trial": [each.queries for each in swept.trials],
    }
)
