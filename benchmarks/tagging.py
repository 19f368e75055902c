"""Entities and parts of speech of 50 CoNLL-2003 test sentences, with replies held to their form.

python benchmarks/tagging.py [entities] [pos]
"""

import json
import sys
from collections import Counter

from common import load_writer, record, recorded
from task_sets import file

import promptsearch as ps
from promptsearch.tasks.builtin.tagging import ENTITIES, POS
from promptsearch.tasks.rows import TaskReader

SENTENCES = 50
# A demonstration of parts of speech takes some 300 tokens.
SHOTS = {ENTITIES.name: 8, POS.name: 2}
TEST, TRAIN = file("conll2003/eng.testb"), file("conll2003/eng.testa")
model, tasks = load_writer(), [task for task in (ENTITIES, POS) if task.name in sys.argv or not sys.argv[1:]]
for task in tasks:
    shots = SHOTS[task.name]
    first = task.fitted(TaskReader(task=task).labelled(TRAIN), None).asked([], has_braces=True).starting()[0]
    shown = ps.Shots(shots, rows=TRAIN)
    result = ps.evaluate(model, first, task=task.name, test=TEST, limit=SENTENCES, shots=shown)
    tags = Counter(tag for row in result.predictions for _, tag in json.loads(row["answers"][0]))
    cases = recorded().get("cases", {})
    cases.setdefault(task.name, {})[f"{shots} shots"] = {
        task.scored_by: result.score_of(result.metrics),
        "tagged": tags.total(),
        "commonest_tag": max(tags.values()) / tags.total(),
        **result.rows.model_dump(include={"scored", "unparsed", "outside", "unfinished"}),
    }
    record({"cases": cases})
