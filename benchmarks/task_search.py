"""Searches with flan-t5-base, each against the task's template that is best on the validation rows.

python benchmarks/task_search.py [inference] [reading]
"""

from functools import partial

from common import record_searches
from task_sets import file

import promptsearch as ps

search = partial(ps.search, "google/flan-t5-base")
record_searches(
    {
        "inference": partial(
            search,
            train=file("snli/train"),
            test=file("snli/test.tsv"),
            limit=200,
            budget=1500,
            ensembler=ps.Learned(4),
        ),
        "reading": partial(search, train=file("squad/xquad"), limit=80, budget=600),
    }
)
