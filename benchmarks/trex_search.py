"""Three searches on T-REx, each against LAMA's manual template on the same 200 test facts of a relation.

    python benchmarks/trex_search.py [lpaqa] [own] [RELATION ...]

`own` also runs the search on training facts from T-REx itself. A search that is on record is not repeated.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from common import DATA, MODEL, VOCABULARY, facts, manual_template, record, recorded

import promptsearch as ps
from promptsearch.data.examples import ExampleReader
from promptsearch.data.relations import RELATIONS
from promptsearch.data.sampling import shuffled

TEST_FACTS = 200
SETTLED_ON = ("P19", "P27", "P36", "P103", "P106", "P131", "P136", "P176", "P279", "P495")
SHARED = {"answers": VOCABULARY, "budget": 2500, "ensembler": ps.Learned(10)}
model = ps.load_model(MODEL)
Figures = dict[str, Any]


def figures(result: ps.Result) -> Figures:
    metrics, baselines, controls = result.metrics, result.baselines, result.controls
    conditions = {name: controls.get(name) for name in ("calibrated", "uniform_answers")}
    return {
        "manual": baselines.seed.accuracy,
        "manual_macro": baselines.seed.macro_accuracy,
        "accuracy": metrics.accuracy,
        "macro": metrics.macro_accuracy,
        "gain": result.gain.value,
        "margin": (result.gain.high - result.gain.low) / 2,
        "without_prior": (baselines.without_prior or metrics).accuracy,
        "macro_without_prior": (baselines.without_prior or metrics).macro_accuracy,
        **{name: controls[name].accuracy for name in ("majority", "naive_bayes", "blanked_input")},
        # Where the result is the manual template, there is no gain to measure.
        **{f"{name}_gain": each.gain.value if each and each.gain else 0 for name, each in conditions.items()},
        "test_facts": result.rows.scored,
        "choosing": result.cost.choosing,
        "members": len(result.predictor.prompts),
        "prompts": dict(sorted(result.predictor.prompts.items(), key=lambda member: -member[1])),
    }


def on_lpaqa_s_facts(relation: str, **options: object) -> ps.Result:
    rows = {"train": facts("lpaqa/trex_train", relation), "test": facts("lama/trex", relation)}
    return ps.search(
        model, manual_template(relation), limit=TEST_FACTS, relation=relation, **rows | SHARED | options
    )


def lpaqa(relation: str) -> Iterator[tuple[str, Figures]]:
    result = on_lpaqa_s_facts(relation, prompts=facts("lpaqa/prompts/mine", relation), skip_unlisted=True)
    # With too few training facts there is no ranking, and the manual template stands for the best K.
    ranked = [each.template for each in result.prompts if each.rows] or [manual_template(relation)]
    test = {"test": facts("lama/trex", relation), "limit": TEST_FACTS, "answers": VOCABULARY}
    tops = {f"top_{k}": ps.evaluate(model, prompts=ranked[:k], **test).metrics.accuracy for k in (1, 3, 5)}
    yield "lpaqa", tops | figures(result)


def own(relation: str) -> Iterator[tuple[str, Figures]]:
    result = on_lpaqa_s_facts(relation, generators=[ps.Infilling(), ps.Mining(DATA / "corpora", most=16)])
    yield "own", figures(result)
    rows = [each.fields for each in shuffled(ExampleReader().labelled(facts("lama/trex", relation)), 0)]
    held = min(TEST_FACTS, len(rows) // 3)
    candidates = sorted(each.template for each in result.prompts)
    options = {"prompts": candidates, "train": rows[held:], "test": rows[:held], "prior": True}
    yield "in_domain", figures(ps.search(model, manual_template(relation), **options | SHARED))


def mean(relations: list[Figures]) -> Figures:
    """`margin` is half of the gain's 95% interval. The relations' test facts are independent."""
    means = {key: np.mean([each[key] for each in relations]) for key in relations[0] if key != "prompts"}
    margin = np.linalg.norm([each["margin"] for each in relations]) / len(relations)
    return {"relations": len(relations)} | means | {"margin": margin}


def save(searches: dict[str, dict[str, Figures]]) -> None:
    others = {
        name: [done[each] for each in done if each not in SETTLED_ON] for name, done in searches.items()
    }
    record(
        {
            "settled_on": SETTLED_ON,
            "means": {name: mean(list(done.values())) for name, done in searches.items()},
            "means_of_the_others": {name: mean(done) for name, done in others.items() if done},
            "searches": searches,
        }
    )


searches = recorded().get("searches", {})
for search in [each for each in (lpaqa, own) if each.__name__ in sys.argv] or (lpaqa, own):
    for relation in [each for each in RELATIONS if each in sys.argv] or RELATIONS:
        if relation not in searches.get(search.__name__, {}):
            for name, found in search(relation):
                searches.setdefault(name, {})[relation] = found
            save(searches)
save(searches)
