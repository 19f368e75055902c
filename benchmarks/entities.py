"""The entity study on CoNLL-2003's people and places: with a tagger, and with a model that explains.

Aliases are the titles that RockNER linked to its places. The tagger gives a confidence and no explanation.

    python benchmarks/entities.py [tagger] [zero-shot] [few-shot]
"""

import sys
from functools import partial

from common import load_writer, record, recorded
from task_sets import file
from transformers import pipeline

import promptsearch as ps
from promptsearch.data.names import read_names

names = [
    {"name": each.text, "type": each.kind, "aliases": list(each.aliases)}
    for kind in ("GPE", "LOC")
    for each in read_names(file(f"rockner_entities/{kind}.linked"))
    if each.aliases
]
study = partial(
    ps.entity_study,
    test=file("conll2003/eng.testb"),
    train=file("conll2003/eng.testa"),
    names=names,
    labels="PER=person,LOC=location",
)


def tagger(texts: list[str]) -> list[list[dict[str, object]]]:
    tag = pipeline("token-classification", "dslim/bert-base-NER", aggregation_strategy="first", device="cpu")
    return [[each for each in own if each["entity_group"] in ("PER", "LOC")] for own in tag(texts)]


def explaining(shots: int) -> ps.Study:
    """Each shot is a sentence and its perturbed form. The other two perturbations would triple the cost."""
    return study(load_writer(), perturb="alias,typo,random", limit=25, max_tokens=200, shots=shots)


STUDIES = {
    "tagger": partial(study, tagger, limit=80),
    "zero-shot": partial(explaining, 0),
    "few-shot": partial(explaining, 2),
}
for name in sys.argv[1:] or STUDIES:
    found = STUDIES[name]()
    effects = [each.model_dump(exclude_none=True) for each in found.effects]
    cases = recorded().get("cases", {}) | {name: effects, f"{name}, warnings": found.warnings}
    record({"cases": cases})
