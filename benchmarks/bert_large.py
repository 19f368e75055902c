"""Both searches with BERT-large: our own candidates for P131, and SST-2 without labels.

python benchmarks/bert_large.py [p131] [sst2]
"""

from common import DATA, VOCABULARY, facts, manual_template, record_searches

import promptsearch as ps

EFFORT = {"budget": 2500, "limit": 200}


def p131() -> ps.Result:
    return ps.search(
        ps.load_model("google-bert/bert-large-cased"),
        manual_template("P131"),
        generators=[ps.Infilling(), ps.Mining(DATA / "corpora", most=16)],
        ensembler=ps.Learned(10),
        relation="P131",
        train=facts("lpaqa/trex_train", "P131"),
        test=facts("lama/trex", "P131"),
        answers=VOCABULARY,
        **EFFORT,
    )


def sst2() -> ps.Result:
    train, test = (next(DATA.glob(f"sentiment/sst2/{split}.tsv*")) for split in ("train", "test"))
    model = "google-bert/bert-large-uncased"
    return ps.run_recipe("sentiment", model=model, train=train, test=test, **EFFORT)


record_searches({"p131": p131, "sst2": sst2})
