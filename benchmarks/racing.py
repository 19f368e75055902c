"""The default search against an exhaustive one, on LPAQA's mined templates and AutoPrompt's facts."""

import numpy as np
from common import DATA, MODEL, VOCABULARY, facts, manual_template, record, searched

import promptsearch as ps

RELATIONS, SEEDS, TEST_ROWS = ("P17", "P19", "P20", "P27"), range(3), 400
data = {
    relation: {
        "train": facts("autoprompt/trex_train", relation),
        "test": facts("lama/trex", relation),
        "template": manual_template(relation),
    }
    for relation in RELATIONS
}
race = {"prompts": f"{DATA}/lpaqa/prompts/mine/{{relation}}.jsonl", "ranker": "accuracy", "controls": "none"}
shared = {"recipes": {"race": race}, "answers": VOCABULARY, "limit": TEST_ROWS}
model, results = ps.load_model(MODEL), {"exhaustive": {}, "raced": {}}
for name, options in {"exhaustive": {"exhaustive": True}, "raced": {"seeds": SEEDS}}.items():
    for relation, _, found in searched(name, data, model, **shared, **options):
        run = {"queries": found.cost.choosing, "accuracy": found.metrics.accuracy}
        results[name].setdefault(relation, []).append(run)
means = {
    name: {
        key: np.mean([run[key] for runs in own.values() for run in runs]) for key in ("queries", "accuracy")
    }
    for name, own in results.items()
}
record({"means": means, **results})
