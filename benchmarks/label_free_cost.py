"""The default search without labels on SST-2: its time from a cold cache, and that labels change nothing."""

import random
import tempfile
import time

from common import DATA, record

import promptsearch as ps
from promptsearch.data.examples import ExampleReader

examples = ExampleReader(texts=True).labelled(next(DATA.glob("sentiment/sst2/train.tsv*")))
texts, labels = [each.input for each in examples], [each.answers[0] for each in examples]
shuffled = random.Random(0).sample(labels, len(labels))
files = {
    "as given": [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)],
    "shuffled": [{"text": text, "label": label} for text, label in zip(texts, shuffled, strict=True)],
    "deleted": texts,
}
runs, chosen = {}, []
with tempfile.TemporaryDirectory() as cache:
    for name, rows in files.items():
        started = time.monotonic()
        result = ps.run_recipe("sentiment", train=rows, cache_dir=cache)
        biases = [bias.tolist() for bias in result.predictor.biases.values()]
        chosen.append((result.prompts, result.recipe.labels, biases))
        runs[name] = {
            "seconds": time.monotonic() - started,
            "queries": result.cost.queries,
            "chose_the_same": chosen[-1] == chosen[0],
        }
record({"labels": runs})
