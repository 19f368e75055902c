import csv
import json
import re

import pytest

import promptsearch as ps
from tests.scripted import SAMPLES, Scripted
from tests.support import read_jsonl

ROW = {"tokens": "Ada visited Paris", "tags": "B-PER O B-LOC"}
NAMES = [{"name": "Paris", "type": "LOC", "aliases": "Lutetia", "description": "capital"}]
VECTORS = {
    "Ada visited Paris": (1, 0, 0),
    "Ada visited Lutetia": (1, 0, 0),
    "capital": (0, 1, 0),
    "a city": (3, 4, 0),
    "was visited": (12, 0, 5),
    "a name": (4, 0, 3),
    "a visitor": (1, 0, 0),
}


def entity(text, kind, explanation, confidence):
    return {"entity": text, "type": kind, "explanation": explanation, "confidence": confidence}


REPLIES = {
    "Ada visited Paris": [
        entity("Ada", "person", "a name", 0.9),
        entity("Paris", "location", "a city", 0.7),
        entity("visited", "person", "", 0.5),
    ],
    "Ada visited Lutetia": [
        entity("Ada", "person", "a visitor", "80%"),
        entity("Lutetia", "person", "was visited", 0.9),
        entity("Rome", "location", "", 0.3),
    ],
}


def recorded(replies):
    rows = [
        {"input": text, "reply": own if isinstance(own, str) else json.dumps(own)}
        for text, own in replies.items()
    ]
    return ps.entity_study(
        None,
        [ROW],
        "alias",
        replies=rows,
        names=NAMES,
        embedder=lambda texts: [VECTORS[each] for each in texts],
    )


def sides(change):
    return pytest.approx((change.before, change.after))


def test_every_measure_on_recorded_replies_with_known_values():
    [effect] = recorded(REPLIES).effects
    assert sides(effect.accuracy) == (1, 0)
    assert sides(effect.others_f1) == (2 / 3, 2 / 3)
    assert sides(effect.f1) == (4 / 5, 2 / 5)
    assert sides(effect.faithfulness) == (3 / 5, 12 / 13)
    assert sides(effect.others_faithfulness) == (4 / 5, 1)
    assert effect.similarity == pytest.approx(36 / 65)
    assert sides(effect.grounding) == (4 / 5, 0)
    assert effect.moves == {"local up, global down": 1}
    assert sides(effect.confidence_gap) == (0.8 - 0.5, 0.8 - 0.6)
    assert sides(effect.not_in_text) == (0, 1 / 3)


def test_an_unreadable_reply_is_counted_and_gives_no_explanation():
    [effect] = recorded(REPLIES | {"Ada visited Lutetia": "I cannot say"}).effects
    assert (sides(effect.unparsed), effect.explained, effect.faithfulness) == ((0, 1), 0, None)


def test_a_missing_reply_is_refused():
    with pytest.raises(ps.InputError, match="no reply to 1 of 2 texts"):
        recorded({"Ada visited Paris": "[]"})


def gazetteer(texts):
    known = {"Paris": "LOC", "Mumbai": "LOC", "Marie Curie": "PER", "Geneva": "LOC"}
    return [
        [{"word": name, "entity_group": kind, "score": 0.9} for name, kind in known.items() if name in text]
        for text in texts
    ]


def test_a_function_is_studied_and_pairs_are_exported_for_rating(cli, tmp_path):
    path = SAMPLES / "entities.conll"
    found = ps.entity_study(
        gazetteer,
        path,
        "alias,same-type,typo,random",
        train=path,
        names=SAMPLES / "names.tsv",
        labels="PER,LOC",
    )
    effects = {each.name: each for each in found.effects}
    assert (effects["random"].pairs, sides(effects["random"].accuracy)) == (13, (4 / 13, 0))
    assert all(
        each["before"].replace(each["entity"], each["replacement"]) == each["after"]
        for each in found.predictions
    )
    assert ("Mumbai", "Bombay") in {(each["entity"], each["replacement"]) for each in found.predictions}
    found.save("run")
    rated = list(csv.DictReader((tmp_path / "run/ratings.csv").open(encoding="utf-8-sig")))
    assert [each["outcome"] for each in rated if each["perturbation"] == "random"] == 4 * [
        "right then wrong"
    ] + 5 * ["wrong then wrong"]
    table = cli("report", "run", "--format", "markdown").stdout
    assert "| random | before | 13 | 30.8 |" in table
    assert "| random | after | 13 | 0.0 |" in table


def test_shots_show_a_sentence_and_its_perturbed_form():
    model = Scripted(lambda text: "none", has_braces=False)
    ps.entity_study(
        model, [{"tokens": "Bob ran", "tags": "B-PER O"}], "random", train=[ROW], names=NAMES, shots=1
    )
    [original, perturbed, asked] = re.findall(r"Text: (.*)\nEntities: (.*)", model.asked[0])
    assert (
        "Paris: location | Paris is capital, and 'Ada visited Paris' shows the type location | 0.9"
        in original[1]
    )
    assert "| 0.7" in perturbed[1]
    assert (perturbed[0] != original[0], asked) == (True, ("Bob ran", ""))


def test_texts_are_listed_answered_elsewhere_and_scored(cli, tmp_path):
    flags = ["entities", "--test", SAMPLES / "entities.conll", "--perturb", "typo", "--limit", 3]
    cli(*flags, "--dry-run", "--out", "texts")
    texts = [each["input"] for each in read_jsonl((tmp_path / "texts/replies.jsonl").read_text())]
    with (tmp_path / "replies.csv").open("w") as file:
        csv.writer(file).writerows(
            [("Input", "Reply"), *zip(texts, map(json.dumps, gazetteer(texts)), strict=True)]
        )
    [effect] = json.loads(cli(*flags, "--replies", "replies.csv", "--json").stdout)["effects"]
    assert (effect["sentences"], effect["unparsed"]) == (3, {"before": 0, "after": 0})


@pytest.mark.real
def test_real_models_replace_the_verb_and_compare_explanations(parser):
    def explain(texts):
        return [[entity("Paris", "location", "Paris is the capital of France.", 1)] for _ in texts]

    names = [NAMES[0] | {"description": "the French capital city"}]
    found = ps.entity_study(
        explain, [{"tokens": "She visited Paris .", "tags": "O O B-LOC O"}], "verb", names=names
    )
    assert [
        re.fullmatch(r"She (?!visit)\w+ Paris \.", each["after"]) is not None for each in found.predictions
    ] == [True] * 3
    assert found.effects[0].grounding.before > found.effects[0].faithfulness.before > 0.3
    assert not [line for line in found.warnings if "has no effect" in line]
