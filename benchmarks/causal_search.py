"""Both searches with GPT-2: LPAQA's templates for P131, and SST-2 without labels.

python benchmarks/causal_search.py [p131] [sst2]
"""

from common import DATA, GPT2, VOCABULARY, facts, manual_template, record_searches

import promptsearch as ps


def p131() -> ps.Result:
    return ps.search(
        GPT2,
        manual_template("P131"),
        prompts=facts("lpaqa/prompts/mine", "P131"),
        train=facts("lpaqa/trex_train", "P131"),
        test=facts("lama/trex", "P131"),
        answers=VOCABULARY,
        limit=200,
        preset="quick",
        skip_unlisted=True,
    )


def sst2() -> ps.Result:
    train, test = (next(DATA.glob(f"sentiment/sst2/{split}.tsv*")) for split in ("train", "test"))
    return ps.run_recipe("sentiment", model=GPT2, train=train, test=test)


record_searches({"p131": p131, "sst2": sst2})
