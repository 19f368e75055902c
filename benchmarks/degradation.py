"""The rate of degradation under every perturbation, at severity 3.

`sst2` perturbs the inputs of a seed, and of the best prompt and the ensemble that a search finds from it.
`P131` perturbs a manual prompt, LPAQA's best mined one, and AutoPrompt's, which gradients found.

    python benchmarks/degradation.py [sst2] [P131]
"""

import sys
from typing import Any

import sst2
from common import DATA, MODEL, VOCABULARY, facts, manual_template, record, recorded

import promptsearch as ps
from promptsearch.data.prompts import read_prompts

KEPT = {"rows", "clean", "score", "rod", "low", "high"}
FACTS = 200


def inputs() -> dict[str, Any]:
    found = ps.search(
        **sst2.SEARCH, test=sst2.TEST, limit=sst2.TEST_ROWS, ensembler=ps.TopK(3), validation=0, budget=2000
    )
    best = found.prompts[0].template
    tested = ps.stress(found.predictor, sst2.TEST, "all", train=sst2.TRAIN, limit=sst2.TEST_ROWS)
    conditions = {
        each.name: {
            name: part.model_dump(include=KEPT)
            for name, part in {"seed": each.parts["seed"], "best": each.parts[best], "ensemble": each}.items()
        }
        for each in tested.perturbations
    }
    triggers = {each.name: each.words for each in tested.perturbations if each.words}
    return {"best": best, "ensemble": found.predictor.prompts, "words": triggers, "conditions": conditions}


def prompts() -> dict[str, Any]:
    files = {"mined": "LPAQA", "gradient": "AutoPrompt"}
    templates = {"manual": manual_template("P131")} | {
        name: next(iter(read_prompts(DATA / f"autoprompt/{source}_relations.jsonl", "P131"))).text
        for name, source in files.items()
    }
    model, conditions = ps.load_model(MODEL), {}
    for name, template in templates.items():
        predictor = ps.Predictor.from_prompts(model, template, answers=VOCABULARY)
        tested = ps.stress(predictor, facts("lama/trex", "P131"), "all", target="prompt", limit=FACTS)
        for each in tested.perturbations:
            conditions.setdefault(each.name, {})[name] = each.model_dump(include=KEPT)
    return {"templates": templates, "conditions": conditions}


cases = recorded().get("cases", {})
for case in sys.argv[1:] or ("sst2", "P131"):
    cases[case] = {"sst2": inputs, "P131": prompts}[case]()
    record({"cases": cases})
