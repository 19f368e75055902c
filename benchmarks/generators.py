"""The default generators, rounds and three other generators, each from LAMA's manual template for P131.

python benchmarks/generators.py [NAME ...]
"""

from functools import partial

from common import MODEL, VOCABULARY, facts, manual_template, record_searches

import promptsearch as ps

TEST_FACTS = 200
SEARCHES = {
    "default": {},
    "rounds": {"rounds": 3},
    "gradient": {"generators": ["gradient"]},
    "rewriting": {"generators": [ps.Rewriting("HuggingFaceTB/SmolLM2-135M-Instruct")]},
    "demonstrations": {"generators": [ps.Demonstrations(2)], "ensembler": "top-1"},
}
search = partial(
    ps.search,
    ps.load_model(MODEL),
    manual_template("P131"),
    train=facts("lpaqa/trex_train", "P131"),
    test=facts("lama/trex", "P131"),
    limit=TEST_FACTS,
    answers=VOCABULARY,
    budget=2500,
)
record_searches({name: partial(search, **options) for name, options in SEARCHES.items()})
