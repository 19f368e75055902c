"""Classifiers for texts as they come: skewed, in several columns, with no label or with several."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

import promptsearch as ps
from promptsearch.problem import models
from promptsearch.scoring.background import BACKGROUND
from tests import tiny
from tests.optimize.test_label_names import NAMES, SUPPORT, Guessing, rows, texts

TICKETS = SUPPORT.parent / "tickets"
TEAMS = ["billing", "delivery", "returns", "account_access"]
COLUMNS = {"input_column": "subject,body"}


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return ps.load_model(tiny.save_embedder(tmp_path_factory.mktemp("embedder")))


@pytest.fixture(scope="module")
def minilm():
    return ps.load_model("sentence-transformers/all-MiniLM-L6-v2")


def tagged():
    table = pd.read_csv(TICKETS / "tagged.csv", keep_default_na=False)
    return table.assign(labels=[cell.split(";") if cell else [] for cell in table.labels])


def predictions(predictor, data):
    return [row["prediction"] for row in predictor.predict(data)]


@pytest.mark.real
def test_texts_of_one_label_are_not_spread_over_the_others(minilm):
    table = tagged()
    table = table[[labels == ["account_access"] for labels in table.labels]]
    messages = [*table.body, *(table.subject + ". " + table.body), *("Hello. " + table.body)]
    result = ps.search(minilm, labels=TEAMS, train=messages)
    assert Counter(predictions(result.predictor, messages))["account_access"] >= 0.9 * len(messages)
    assert result.warnings == []


def test_background_calibration_subtracts_the_mean_on_the_shipped_texts(embedder):
    plain = ps.Predictor.from_prompts(embedder, "[X] [Y]", labels=NAMES)
    [bias] = plain.calibrated("background").biases.values()
    assert bias == pytest.approx(
        np.asarray(ps.score(embedder, "[X] [Y]", BACKGROUND, labels=NAMES))[0].mean(0), abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "second"),
    [
        ({"labels": "a,b,c"}, ["deberta-v3-base-zeroshot-v2.0"]),
        ({"labels": "a,b,c,d", "none_label": "d"}, ["deberta-v3-base-zeroshot-v2.0"]),
        ({"labels": "a,b,c,d"}, ["flan-t5-base"]),
        ({"labels": [f"a{number}" for number in range(21)]}, []),
        ({"labels": "a,b", "multi_label": True}, []),
    ],
)
def test_the_second_default_model_goes_by_the_number_of_labels(monkeypatch, options, second):
    loaded = []

    def load(name):
        loaded.append(name.rpartition("/")[2])
        (model := Guessing({})).name = name
        return model

    monkeypatch.setattr(models, "load_model", load)
    ps.search(train=texts(30), **options)
    assert loaded == ["all-mpnet-base-v2", *second]


@pytest.mark.real
def test_texts_that_fit_no_label_are_rejected_with_no_example_of_one(minilm):
    table = tagged().assign(label=lambda rows: [(labels or ["other"])[0] for labels in rows.labels])
    table = table.drop(columns="labels")
    train = table[table.label != "other"].head(40)
    result = ps.search(minilm, train=train, test=table.drop(train.index), none_label="other", **COLUMNS)
    true, predicted = np.array([(row["answers"][0], row["prediction"]) for row in result.predictions]).T
    assert result.metrics.out_of_scope_recall == (predicted[true == "other"] == "other").mean() >= 0.7
    assert result.metrics.in_scope_accuracy == (predicted == true)[true != "other"].mean() >= 0.7
    assert result.baselines.seed.out_of_scope_recall < result.metrics.out_of_scope_recall

    labels = [one.label for one in result.metrics.by_label]
    expected = precision_recall_fscore_support(true, predicted, labels=labels)
    found = [
        [getattr(one, key) for one in result.metrics.by_label]
        for key in ("precision", "recall", "f1", "rows")
    ]
    assert np.array(found) == pytest.approx(np.array(expected))

    result.save("run")
    loaded = ps.Predictor.load("run", minilm)
    assert predictions(loaded, table.drop(train.index)) == list(predicted)
    assert predictions(loaded.calibrated("null"), ["How do volcanoes form?"]) == ["other"]


def test_without_an_embedding_model_the_none_label_is_said_to_go_by_its_name():
    with pytest.warns(ps.PromptsearchWarning, match="competes as one more label"):
        result = ps.search(Guessing({}), labels=["other", *NAMES], train=texts(40), none_label="Other")
    assert result.predictor.answers == (*NAMES, "other")


@pytest.mark.real
@pytest.mark.parametrize(("labelled", "least"), [(0, 0.6), (40, 0.75)])
def test_several_labels_are_scored_as_scikit_learn_does(minilm, labelled, least):
    table = tagged()
    train = table.head(40) if labelled else table.head(40).drop(columns="labels")
    result = ps.search(minilm, labels=TEAMS, train=train, test=table.tail(26), multi_label=True, **COLUMNS)
    marks = MultiLabelBinarizer(classes=TEAMS).fit_transform
    true, predicted = (marks(row[key] for row in result.predictions) for key in ("answers", "prediction"))
    assert (true == marks(table.tail(26).labels)).all()
    assert result.metrics.f1 == pytest.approx(f1_score(true, predicted, average="micro"))
    assert result.metrics.macro_f1 == pytest.approx(f1_score(true, predicted, average="macro"))
    assert result.metrics.accuracy == (true == predicted).all(axis=1).mean()
    assert result.metrics.f1 >= least
    assert result.gain.low < result.metrics.f1 - result.baselines.seed.f1 < result.gain.high
    result.save("run")
    assert ps.Result.load("run").metrics == result.metrics
    assert predictions(ps.Predictor.load("run", minilm), table.tail(26)) == [
        row["prediction"] for row in result.predictions
    ]


@pytest.mark.parametrize(
    ("both", "none"),
    [
        ("town;football", ""),
        ("Town | football", "[]"),
        ("town, football", "no label"),
        ('["town", "football"]', "[]"),
        ("['town', 'football']", " "),
        ("{town,football}", "{}"),
    ],
)
def test_lists_of_labels_are_read_as_people_write_them(embedder, both, none):
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "labels"), ("Rome", both), ("Oslo", none), ("ball", "football")])
    result = ps.evaluate(embedder, labels=NAMES, test="rows.csv", multi_label=True)
    assert [list(map(str.lower, row["answers"])) for row in result.predictions] == [NAMES, [], ["football"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"none_label": "other"}, "Drop `none_label`"),
        ({"prior": True}, "`prior` is for one label"),
        ({"shares": "town=0.2"}, "`shares` is for one label"),
        ({"shots": 2}, "A demonstration shows one label"),
        ({"plain": True}, "`plain` is for one label"),
        ({"ranker": "calibrated"}, "ranker is for one label"),
        ({"task": "inference", "labels": None}, "not for the task inference"),
        ({"train": [{"text": "Rome", "labels": [0, 1, 1]}]}, "marks labels by their places"),
    ],
)
def test_what_cannot_go_with_several_labels_is_refused_before_a_model_loads(options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.search("no such model", **{"labels": NAMES, "train": rows(30), "multi_label": True} | options)


def test_a_search_with_either_option_runs_again_as_recorded(embedder):
    pd.DataFrame(rows(40)).to_csv("rows.csv", index=False)
    for name, options in {"none": {"none_label": "other"}, "several": {"multi_label": True}}.items():
        (first := ps.search(embedder.name, train="rows.csv", **options)).save(name)
        again = ps.run_recipe(name)
        assert again.predictor.prompts == first.predictor.prompts
        assert (again.metrics, again.warnings) == (first.metrics, first.warnings)
        assert ps.Result.load(name).predictions == json.loads(json.dumps(first.predictions))
        assert ps.evaluate(ps.Predictor.load(name), test=rows(6, 100)).rows.scored == 6


def test_several_columns_keep_their_names_and_the_predictor_finds_them_again(embedder):
    table = pd.DataFrame(rows(40)).assign(Target_Topic=["Oslo", ""] * 20)
    result = ps.search(embedder, train=table, labels=NAMES, input_column="target_topic, text")
    assert {row["input"].count("\n") for row in result.predictions} == {0, 1}
    first = next(row for row in result.predictions if "\n" in row["input"])
    assert first["input"] == f"target topic: Oslo\ntext: {table.text[first['row'] - 1]}"
    assert len(result.prompts) > 10
    result.save("run")
    loaded = ps.Predictor.load("run")
    as_columns, as_text = loaded.predict(table)[first["row"] - 1], loaded.predict([first["input"]])[0]
    assert as_columns["confidence"] == as_text["confidence"] == pytest.approx(first["confidence"], abs=1e-5)
    with pytest.raises(ps.InputError, match="Looked for target_topic"):
        loaded.predict(table.drop(columns="Target_Topic"))


def test_a_column_whose_name_has_a_comma_is_one_column(embedder):
    table = pd.DataFrame(rows(4)).rename(columns={"text": "city, state"})
    result = ps.evaluate(embedder, labels=NAMES, test=table, input_column="city, state")
    assert result.predictions[0]["input"] == "Rome 0"


def test_the_label_cannot_be_one_of_the_joined_columns(embedder):
    with pytest.raises(ps.InputError, match="both the input and the answer"):
        ps.evaluate(embedder, labels=NAMES, test=rows(4), input_column="text,label")


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"refit": False}])
def test_rounds_of_labelling_gather_in_one_file_and_test_on_the_random_rows(embedder, options):
    pool = pd.DataFrame(rows(200)).assign(id=range(200), topic="news")
    truth, pool = dict(zip(pool.id, pool.label, strict=True)), pool.drop(columns="label")
    options |= {"labels": NAMES, "input_column": "topic,text"}
    ps.search(embedder, train=pool, **options).save("0")
    for number in (1, 2):
        form = pd.read_csv(f"{number - 1}/to_label.csv")
        assert list(form) == ["text", "id", "topic", "label", "chosen_for"]
        assert form.label.isna().tolist() == [True] * 48 + [False] * 48 * (number - 1)
        assert form.id.is_unique
        form.assign(label=form.label.astype(object).fillna(form.id.map(truth))).to_csv(
            "filled.csv", index=False
        )
        result = ps.search(embedder, train="filled.csv", unlabelled=pool, **options | {"refit": True})
        drawn = form[form.chosen_for == "testing"]
        assert len(drawn) == 16 * number
        assert {row["input"] for row in result.predictions} == set("topic: news\ntext: " + drawn.text)
        assert (result.refit.labelled, result.refit.rows) == (32 * number, 200 - 16 * number)
        result.save(str(number))


def test_a_row_that_is_not_filled_in_yet_is_not_read_as_having_no_label(embedder):
    form = [row | {"chosen_for": "teaching"} for row in rows(30)]
    form += [{"text": text, "label": "", "chosen_for": "teaching"} for text in texts(9, 30)]
    form += [{"text": "awful", "label": "no label", "chosen_for": "teaching"}]
    result = ps.search(embedder, train=form, test=rows(4, 100), multi_label=True)
    assert (result.refit.labelled, result.refit.rows) == (31, 40)


@pytest.mark.parametrize(
    "options", [{"multi_label": True}, {"none_label": "no label"}, {"input_column": "topic,text"}]
)
def test_a_study_with_these_options_resumes(embedder, options):
    test = pd.DataFrame(rows(8, 100)).assign(topic="news")
    if "input_column" not in options:
        test.loc[0, "label"] = "no label"
    data = {"news": {"train": pd.DataFrame(rows(30)).assign(topic="news"), "test": test, "labels": NAMES}}
    first, again = (ps.probe(data, embedder, out="study", preset="quick", **options) for _ in range(2))
    assert first.scores[0].scored == 8
    assert (again.scores, again.cost.queries) == (first.scores, 0)


@pytest.mark.real
def test_a_label_that_no_training_row_has_keeps_its_place_by_its_name(minilm):
    table = tagged()
    table = table[table.labels.map(len) == 1].assign(label=lambda rows: rows.labels.str[0])
    train = table[table.label != "delivery"].drop(columns="labels")
    result = ps.search(minilm, labels=TEAMS, train=train, **COLUMNS)
    assert predictions(result.predictor, ["When is the delivery?"]) == ["delivery"]
