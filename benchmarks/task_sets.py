"""The data sets of the nine tasks, as the benchmarks of transformations share them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from common import DATA, facts
from nltk.corpus import wordnet

from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import read_json
from promptsearch.data.locate import starter_folder
from promptsearch.tasks.registry import TASKS
from promptsearch.tasks.rows import TaskReader

AS_TACRED = {
    "P569": "per:date_of_birth",
    "P570": "per:date_of_death",
    "P19": "per:city_of_birth",
    "P20": "per:city_of_death",
    "P108": "per:employee_of",
    "P26": "per:spouse",
    "P69": "per:schools_attended",
    "P159": "org:city_of_headquarters",
    "P112": "org:founded_by",
}
MOST_WORDS = 40


def file(name: str) -> Path:
    return next(DATA.glob(f"tasks/{name}*"))


def typed_relations(split: str) -> list[dict[str, Any]]:
    """TACRED is not public, so Re-DocRED's relations with one sentence of evidence are put in its layout."""
    rows = []
    for document in read_json(next(DATA.glob(f"corpora/redocred/{split}*"))):
        for label in document["labels"]:
            if label["r"] in AS_TACRED and len(label["evidence"]) == 1:
                tokens = document["sents"][label["evidence"][0]]
                row = {"token": tokens, "relation": AS_TACRED[label["r"]]}
                for role, entity in (("subj", label["h"]), ("obj", label["t"])):
                    for own in document["vertexSet"][entity][::-1]:
                        if own["sent_id"] == label["evidence"][0]:
                            start, end = own["pos"]
                            row |= {
                                f"{role}_start": start,
                                f"{role}_end": end - 1,
                                f"{role}_type": own["type"],
                            }
                rows += [row] * ("subj_type" in row and "obj_type" in row and len(tokens) <= MOST_WORDS)
    return rows


def glosses() -> Iterator[dict[str, str]]:
    """WordNet's, for those of SemEval's nominals that have one sense."""
    rows = TaskReader(task=TASKS["relation"]).labelled(file("semeval2010_task8/TEST"))
    for name in sorted({each for row in rows for each in row.columns.values()}):
        if len(senses := wordnet.synsets(name.replace(" ", "_"), "n")) == 1:
            yield {"name": name, "description": senses[0].definition().partition(";")[0]}


@cache
def films_and_people() -> list[dict[str, str]]:
    """From Wikidata's facts in T-REx and Wiki80, and from WordNet's list of actors and directors."""
    names = [
        {"name": each.input, "type": "movie", "description": f"a work in {each.answers[0]}"}
        for each in ExampleReader().labelled(facts("lama/trex", "P364"))
    ]
    names += [
        {"name": each.input, "type": "movie", "description": f"a series first shown on {each.answers[0]}"}
        for each in ExampleReader().labelled(facts("lama/trex", "P449"))
    ]
    for row in TaskReader(task=TASKS["relation"]).labelled(next(DATA.glob("corpora/wiki80/dev.txt*"))):
        if role := {"director": "directed", "screenwriter": "written", "composer": "scored"}.get(
            row.answers[0]
        ):
            title, maker = row.columns["subject"], row.columns["object"]
            names.append({"name": title, "type": "movie", "description": f"a film {role} by {maker}"})
    for kind in ("actor.n.01", "actress.n.01", "film_maker.n.01", "writer.n.01", "singer.n.01"):
        for person in wordnet.synset(kind).instance_hyponyms():
            description = person.definition().partition(" (")[0].partition(" who")[0].partition(";")[0]
            listed = [each.replace("_", " ") for each in person.lemma_names() if "_" in each]
            names += [{"name": each, "type": "person", "description": description} for each in listed]
    return names


def conll_names() -> list[dict[str, str]]:
    """Re-DocRED has no name of two types, and CoNLL-2003 has."""
    rows = TaskReader(task=TASKS["entities"]).labelled(file("conll2003/eng.testa"))
    return [{"name": row.text_of(each), "type": each.kind} for row in rows for each in row.marks]


def sets() -> list[dict[str, Any]]:
    """As a protocol's recipe lists them."""
    imdb = [
        each.fields
        for own in ("test_original", "dev_original")
        for each in TaskReader(task=TASKS["sentiment"]).labelled(file(f"contrast_imdb/{own}"))
    ]
    swaps = [f"swap-{each}" for each in ("ent-low-freq", "ent-multi-type", "ent-same-type", "birth")]
    return [
        {"name": "squad", "test": file("squad/xquad")},
        {
            "name": "semeval-8",
            "test": file("semeval2010_task8/TEST"),
            "names": list(glosses()),
            "perturb": ["insert-clause"],
        },
        {
            "name": "redocred",
            "task": "relation",
            "test": typed_relations("test"),
            "train": typed_relations("dev"),
            "names": conll_names(),
            "perturb": swaps,
        },
        {
            "name": "starter-relations",
            "test": starter_folder() / "tasks/relation.json",
            "perturb": ["swap-age", "swap-employee"],
        },
        {"name": "mnli", "test": file("mnli/dev"), "train": file("snli/train"), "shots": [0, 1, 3]},
        {"name": "qqp", "test": file("qqp/eval")},
        {
            "name": "restaurants",
            "test": file("arts/rest_test_sent_towe"),
            "train": file("arts/rest_train_sent_towe"),
            "shots": [0, 1, 3],
        },
        {"name": "imdb", "task": "sentiment", "test": imdb, "names": films_and_people()},
        {"name": "conll-2003", "test": file("conll2003/eng.testb"), "train": file("conll2003/eng.testa")},
        {"name": "ewt", "test": file("ud_ewt/en_ewt-ud-test")},
        {"name": "wsc", "test": file("wsc_perturbed/enhanced")},
    ]
