"""The default search in German: multilingual BERT on four relations of mParaRel, with 30% of each held out.

The baseline is a relation's first pattern that a person checked, or else its first.
"""

import json

import numpy as np
from common import facts, record

import promptsearch as ps

model = ps.load_model("google-bert/bert-base-multilingual-cased")
searches = {}
for relation in ("P19", "P36", "P103", "P131"):
    patterns = map(
        json.loads, facts("mpararel/de/patterns", relation).read_text(encoding="utf-8").splitlines()
    )
    baseline = max(patterns, key=lambda pattern: pattern["checked-by-human"])["pattern"]
    result = ps.search(model, baseline, train=facts("mpararel/de/facts", relation))
    searches[relation] = {
        "template": baseline,
        "test_facts": result.rows.scored,
        "skipped": result.rows.skipped,
        "manual": result.baselines.seed.accuracy,
        "manual_macro": result.baselines.seed.macro_accuracy,
        "accuracy": result.metrics.accuracy,
        "macro": result.metrics.macro_accuracy,
        "gain": result.gain.value,
        "margin": (result.gain.high - result.gain.low) / 2,
        "best": result.best_prompt.template,
        "prompts": result.predictor.prompts,
    }
keys = ("manual", "manual_macro", "accuracy", "macro", "gain")
means = {key: np.mean([search[key] for search in searches.values()]) for key in keys}
margin = np.linalg.norm([search["margin"] for search in searches.values()]) / len(searches)
record({"means": means | {"margin": margin}, "searches": searches})
