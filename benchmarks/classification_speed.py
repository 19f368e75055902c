"""The default search from label names on a cold cache, and its predictions beside the zero-shot pipeline's.

python benchmarks/classification_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import transformers
from classification_sets import SUITE, held_out, label_names, training_texts
from common import record, recorded

import promptsearch as ps

ROWS = 16
"""The pipeline takes a pass for each label, so both answer only so many rows."""


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


pipeline = transformers.pipeline("zero-shot-classification", "facebook/bart-large-mnli")
pipeline("A first call is slow.", ["true", "false"])
sets = recorded().get("sets", {})
for name in (name for name in SUITE if name not in sets):
    labels, texts = label_names(name), list(held_out(name).text.head(ROWS))
    with tempfile.TemporaryDirectory() as cache:
        rows = {"train": training_texts(name, 0), "test": held_out(name)}
        result, searching = timed(partial(ps.search, labels=labels, cache_dir=cache, **rows))
    sets[name] = {
        "search_seconds": searching,
        "prediction_seconds": timed(partial(result.predictor.predict, texts, cache_gb=0))[1],
    }
    if len(labels) < 20:
        in_words = [label.replace("_", " ") for label in labels]
        sets[name]["pipeline_seconds"] = timed(partial(pipeline, texts, in_words))[1]
    compared = [figures for figures in sets.values() if "pipeline_seconds" in figures]
    ours, theirs = (
        sum(figures[key] for figures in compared) for key in ("prediction_seconds", "pipeline_seconds")
    )
    record({"rows": ROWS, "share_of_the_pipelines_time": ours / theirs, "sets": sets})
