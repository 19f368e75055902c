"""The nine tasks under their transformations, with flan-t5-base and three prompts, on 30 rows each.

python benchmarks/protocol.py [SET ...]
"""

import sys

from common import record, recorded
from task_sets import sets

import promptsearch as ps

ROWS = 30
LEFT_OUT = {"model": True, "data": True, "original": {"scores"}, "transformed": {"scores"}}
model, cases = ps.load_model("google/flan-t5-base"), recorded().get("cases", {})
for each in sets():
    if each["name"] in sys.argv[1:] or not sys.argv[1:]:
        found = ps.protocol(models=[model], sets=[each], limit=ROWS)
        cases[each["name"]] = [cell.model_dump(exclude=LEFT_OUT, exclude_none=True) for cell in found.cells]
        record({"cases": cases})
