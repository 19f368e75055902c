"""Three searches on T-REx, each against LAMA's manual template on the same 200 test facts of a relation.

    python benchmarks/trex_search.py [lpaqa] [own] [RELATION ...]

`own` also runs the search on training facts from T-REx itself. A search that is on record is not repeated.
"""

import statistics
import sys
from collections.abc import Iterator

from common import DATA, MODEL, VOCABULARY, facts, manual_template, record, recorded

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS
from promptsearch.data.sampling import shuffled

TEST_FACTS = 200
SHARED = {"answers": VOCABULARY, "budget": 2500, "ensembler": ps.Learned(10)}
model = ps.load_model(MODEL)


def figures(result: ps.Result) -> dict[str, float]:
    metrics, seed, plain = result.metrics, result.baselines.seed, result.baselines.without_prior
    return {
        "manual": seed.accuracy,
        "manual_macro": seed.macro_accuracy,
        "accuracy": metrics.accuracy,
        "macro": metrics.macro_accuracy,
        "without_prior": (plain or metrics).accuracy,
        "prompts": len(result.predictor.prompts),
    }


def on_lpaqa_s_facts(relation: str, **options: object) -> ps.Result:
    rows = {"train": facts("lpaqa/trex_train", relation), "test": facts("lama/trex", relation)}
    return ps.search(
        model, manual_template(relation), limit=TEST_FACTS, relation=relation, **rows | SHARED | options
    )


def lpaqa(relation: str) -> Iterator[tuple[str, dict[str, float]]]:
    result = on_lpaqa_s_facts(relation, prompts=facts("lpaqa/prompts/mine", relation), skip_unlisted=True)
    # With too few training facts there is no ranking, and the manual template stands for the best K.
    ranked = [each.template for each in result.prompts if each.rows] or [manual_template(relation)]
    test = {"test": facts("lama/trex", relation), "limit": TEST_FACTS, "answers": VOCABULARY}
    tops = {f"top_{k}": ps.evaluate(model, prompts=ranked[:k], **test).metrics.accuracy for k in (1, 3, 5)}
    yield "lpaqa", figures(result) | tops


def own(relation: str) -> Iterator[tuple[str, dict[str, float]]]:
    generators = [ps.Edits(parents=1, most=6), ps.Mining(DATA / "corpora", most=24)]
    result = on_lpaqa_s_facts(relation, generators=generators)
    yield "own", figures(result)
    rows = [each.fields for each in shuffled(ExampleReader().labelled(facts("lama/trex", relation)), 0)]
    held = min(TEST_FACTS, len(rows) // 3)
    candidates = [each.template for each in result.prompts]
    options = {"prompts": sorted(candidates), "train": rows[held:], "test": rows[:held], "prior": True}
    yield "in_domain", figures(ps.search(model, manual_template(relation), **options | SHARED))


searches = recorded().get("searches", {})
for search in [each for each in (lpaqa, own) if each.__name__ in sys.argv] or (lpaqa, own):
    for relation in [each for each in RELATIONS if each in sys.argv] or RELATIONS:
        if relation not in searches.get(search.__name__, {}):
            for name, found in search(relation):
                searches.setdefault(name, {})[relation] = found
            means = {
                name: {"relations": len(done)}
                | {
                    key: statistics.mean(each[key] for each in done.values())
                    for key in next(iter(done.values()))
                }
                for name, done in searches.items()
            }
            record({"means": means, "searches": searches})
