"""The default classifier from label names as the teacher of a small model: accuracy against milliseconds.

    python benchmarks/cheap_predictor.py [SET ...]

All three answer the same first test rows, one at a time. The pipeline takes a pass for each label.
"""

import sys
import time
from functools import cache
from statistics import median
from typing import Any

import transformers
from classification_sets import SUITE, held_out, label_names, training_texts
from common import means, record, recorded

import promptsearch as ps

STUDENT = "sentence-transformers/all-MiniLM-L6-v2"
_ROWS_OF_THE_PIPELINE = 3


@cache
def pipeline() -> Any:
    loaded = transformers.pipeline("zero-shot-classification", "facebook/bart-large-mnli")
    loaded("A first call is slow.", ["true", "false"])
    return loaded


def pipeline_milliseconds(name: str) -> float:
    labels, times = [label.replace("_", " ") for label in label_names(name)], []
    for text in held_out(name).text.head(_ROWS_OF_THE_PIPELINE):
        classify, started = pipeline(), time.perf_counter()
        classify(text, labels)
        times.append(time.perf_counter() - started)
    return 1000 * median(times)


def compared(name: str) -> dict[str, float]:
    rows = {"train": training_texts(name, 0), "test": held_out(name)}
    student = ps.search(STUDENT, teacher=ps.search(labels=label_names(name), **rows), **rows)
    return {
        "accuracy": student.metrics.accuracy,
        **student.taught.model_dump(exclude={"rows", "lead"}),
        "pipeline_milliseconds": pipeline_milliseconds(name),
    }


if __name__ == "__main__":
    sets = recorded().get("sets", {})
    for name in sys.argv[1:] or SUITE:
        sets[name] = compared(name)
        record({"means": means(list(sets.values())), "sets": sets})
