"""The default search in German: multilingual BERT on four relations of mParaRel, with 30% of each held out.

The baseline is a relation's first pattern that a person checked, or else its first.
"""

import numpy as np
from common import means, members, record, searched

import promptsearch as ps

model = ps.load_model("google-bert/bert-base-multilingual-cased")
options = {"relations": ["P19", "P36", "P103", "P131"], "answers": list(model.vocabulary())}
searches = {
    relation: {
        "template": result.recipe.template,
        "test_facts": result.rows.scored,
        "skipped": result.rows.skipped,
        "manual": result.baselines.seed.accuracy,
        "manual_macro": result.baselines.seed.macro_accuracy,
        "accuracy": result.metrics.accuracy,
        "macro": result.metrics.macro_accuracy,
        "gain": result.gain.value,
        "margin": (result.gain.high - result.gain.low) / 2,
        "best": result.best_prompt.template,
        "prompts": members(result),
    }
    for relation, _, result in searched("de", "mpararel-de", model, **options)
}
margin = np.linalg.norm([search["margin"] for search in searches.values()]) / len(searches)
record({"means": means(list(searches.values())) | {"margin": margin}, "searches": searches})
