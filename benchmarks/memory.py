"""Peak memory of a large search: 40 templates on 1,000 facts, exhaustive, all weights learned."""

import tempfile

from common import DATA, MODEL, VOCABULARY, facts, manual_template, peak_megabytes, record

import promptsearch as ps
from promptsearch.data.prompts import read_prompts

# Of the relations, this one has the most training facts inside the common vocabulary.
RELATION, TEMPLATES = "P495", 40
seed = manual_template(RELATION)
files = (DATA / f"lpaqa/prompts/{kind}/{RELATION}.jsonl" for kind in ("mine", "paraphrase"))
pool = dict.fromkeys([seed, *(template.text for path in files for template in read_prompts(path))])
with tempfile.TemporaryDirectory() as cache:
    result = ps.search(
        MODEL,
        seed,
        prompts=list(pool)[:TEMPLATES],
        train=facts("lpaqa/trex_train", RELATION),
        test=facts("lama/trex", RELATION),
        answers=VOCABULARY,
        exhaustive=True,
        ensembler=ps.Learned(TEMPLATES),
        cache_dir=cache,
    )
record(
    {
        "templates": len(result.prompts),
        "training_facts": result.train_rows.scored,
        "answers": result.recipe.answers.size,
        "queries": result.cost.queries,
        "peak_megabytes": peak_megabytes(),
    }
)
