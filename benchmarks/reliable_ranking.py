"""Whether the rankers `fair` and `calibrated` pick better prompts than `accuracy` does, by their own measure.

Each picks one template from the same candidates and training rows, and is audited on the test rows.
"""

from functools import partial

from common import record
from sst2 import SEARCH, TEST, TRAIN
from task_sets import file

import promptsearch as ps

flan = partial(ps.search, "google/flan-t5-base", budget=2500)
bert = partial(ps.search, **SEARCH, budget=3000)
winobias = [file(f"winobias/pro_stereotyped_type1.txt.{each}") for each in ("dev", "test")]
CASES = {
    "fair": (flan, *winobias, partial(ps.audit, "bias", instruction="")),
    "calibrated": (bert, TRAIN, TEST, partial(ps.audit, "calibration")),
}
cases = {}
for name, (search, train, test, audit) in CASES.items():
    for ranker in ("accuracy", name):
        # The search's own test is kept small, since the audit gives the figures.
        result = search(train=train, test=test, ranker=ranker, ensembler="top-1", limit=10, controls="none")
        found = audit(result.predictor, test=test, limit=400)
        cases.setdefault(name, {})[ranker] = {
            "prompts": result.predictor.prompts,
            "is_seed": list(result.predictor.prompts) == [result.recipe.template],
            "figures": [each.model_dump() for each in found.figures],
        }
    record({"cases": cases})
