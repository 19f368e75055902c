"""Labels and their words, calibration, and a classifier's metrics."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import promptsearch as ps
from promptsearch.tasks.labels import parse_labels
from tests import tiny
from tests.plain import plain_scores
from tests.reviews import LABELS, STYLES, Reader, reviews, styled
from tests.support import predict_in_a_new_process, write_jsonl

TEMPLATE = "[X] It was [Y] ."
TEXTS = [f"{one} {other}" for one in tiny.CITIES for other in ("town", "foot", "ball", "near", "is")]


def plain(text, words):
    return np.array(plain_scores(*tiny.build(), f"{text} It was ", words, " ."))


@pytest.mark.parametrize(
    ("labels", "problem"),
    [
        ("1=great", "at least two labels"),
        ("1=great,1.0=good", "are one label"),
        ("0:awful,1:great", "a colon in place of ="),
        ("0=,1=great", "is empty"),
        ("0=awful|,1=great", "is empty"),
        ({0: 3, 1: "great"}, "must be text"),
        ([0, 1], "a string, names or a mapping"),
        ("0=great,1=great", "reads the label words 'great' and 'great' alike"),
        ("0=awful,1=好", "cannot spell the label word '好'"),
    ],
)
def test_bad_labels_are_refused(tiny_bert, labels, problem):
    with pytest.raises(ps.InputError, match=problem):
        ps.evaluate(tiny_bert, TEMPLATE, test=reviews(4), labels=labels)


def test_a_label_is_known_however_it_is_written():
    space = parse_labels("1=great,Positive=good,007=spy")
    written = ["1", "1.0", "+1", " 1 ", "positive", "POSITIVE ", "007", "7", "1.5", "1,000"]
    assert [space.positions(written).get(each) for each in written] == [0, 0, 0, 0, 1, 1, 2, None, None, None]


def test_a_label_s_score_is_the_mean_of_its_words(tiny_bert):
    predictor = ps.Predictor.from_prompts(tiny_bert, TEMPLATE, labels={0: "awful", 1: ["great", "New York"]})
    [row] = predictor.predict(["Oslo"], scores=True)
    awful, *others = plain("Oslo", ["awful", "great", "New York"])
    assert row["scores"] == pytest.approx({0: awful, 1: np.mean(others)}, abs=1e-4)
    assert row["prediction"] == int(np.mean(others) > awful)


def test_metrics_are_scikit_learn_s(tiny_bert):
    rows = [{"text": text, "label": "abc"[number % 5 % 3]} for number, text in enumerate(TEXTS)]
    options = {
        "labels": "a=awful,b=great,c=town,d=ball",
        "calibrate": "batch",
        "train": TEXTS,
    }
    result = ps.evaluate(tiny_bert, TEMPLATE, test=[*rows, {"text": "Oslo", "label": "e"}], **options)
    true, predicted = [row["label"] for row in rows], [row["prediction"] for row in result.predictions[:-1]]
    assert len(set(predicted)) > 2
    assert result.metrics.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    assert result.metrics.macro_f1 == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    assert (
        result.metrics.confusion.counts
        == metrics.confusion_matrix(true, predicted, labels=list("abcd")).tolist()
    )
    assert result.rows.skip_reasons == {"a label that is not listed": 1}


@pytest.mark.parametrize("method", ["null", "batch"])
def test_calibration_divides_out_the_bias_and_leaves_the_scores(tiny_bert, method):
    words = ["awful", "great", "town"]
    if method == "null":
        bias = np.log(np.mean([softmax(plain(text, words)) for text in ("N/A", "")], axis=0))
    else:
        bias = np.mean([plain(text, words) for text in TEXTS[:8]], axis=0)
    predictor = ps.Predictor.from_prompts(tiny_bert, TEMPLATE, labels=",".join(words))
    [row] = predictor.calibrated(method, TEXTS[:8]).predict(["Rome is"], scores=True)
    expected = softmax(plain("Rome is", words) - bias)
    assert row["prediction"] == words[expected.argmax()]
    assert row["confidence"] == pytest.approx(expected.max(), abs=1e-4)
    assert list(row["scores"].values()) == pytest.approx(plain("Rome is", words), abs=1e-4)


def test_batch_calibration_is_never_fitted_on_test_rows(tiny_bert):
    with pytest.raises(ps.InputError, match="`train`"):
        ps.evaluate(tiny_bert, TEMPLATE, test=reviews(4), labels="0=awful,1=great", calibrate="batch")


def test_the_seed_is_measured_as_given_and_as_adjusted():
    options = {"labels": LABELS, "test": reviews(100, 500)}
    result = ps.search(
        Reader(STYLES), *styled("biased"), prompts=styled("noisy"), train=reviews(60), words=1, **options
    )
    assert (
        result.baselines.seed.accuracy
        == ps.evaluate(Reader(STYLES), *styled("biased"), **options).metrics.accuracy
    )
    assert (result.baselines.seed.accuracy, result.baselines.seed_adjusted.accuracy) == (0.5, 1)
    assert result.gain.low > 0.3


def test_with_labels_the_accuracy_ranker_and_learned_weights_serve():
    result = ps.search(
        Reader(STYLES), *styled("seed"), prompts=styled(*STYLES), train=reviews(200), labels=LABELS, words=1
    )
    assert (result.recipe.ranker["name"], result.recipe.ensemble["name"]) == ("accuracy", "learned")
    assert (result.rows.scored, result.train_rows.scored, result.metrics.accuracy) == (60, 140, 1)
    assert set(result.predictor.prompts) <= set(styled("sharp", "biased"))


@pytest.mark.slow
def test_a_calibrated_predictor_gives_the_same_probabilities_in_a_new_process(tiny_bert, tmp_path):
    result = ps.search(
        tiny_bert, TEMPLATE, train=TEXTS, labels={0: "awful", 1: "great"}, generators=["positioning"], words=2
    )
    assert (result.recipe.calibrate, result.metrics) == ("background", None)
    result.save("run")
    write_jsonl(tmp_path / "inputs.jsonl", [{"text": "Oslo"}, {"text": "Rome is great"}])
    loaded = predict_in_a_new_process("run", "inputs.jsonl")
    assert loaded == [pytest.approx(row, abs=1e-6) for row in result.predictor.predict("inputs.jsonl")]
    assert loaded != [
        pytest.approx(row, abs=1e-3) for row in result.predictor.calibrated("none").predict("inputs.jsonl")
    ]


def test_other_labels_drop_the_calibration_with_a_warning(tiny_bert):
    predictor = ps.Predictor.from_prompts(tiny_bert, TEMPLATE, labels="0=awful,1=great").calibrated("null")
    assert predictor.changed(labels="0=awful,1=great").calibrate == "null"
    with pytest.warns(ps.PromptsearchWarning, match="calibration .* is dropped"):
        assert predictor.changed(labels="0=town,1=great").calibrate == "none"


def test_a_predictor_whose_biases_are_damaged_is_refused(tiny_bert, tmp_path):
    ps.Predictor.from_prompts(tiny_bert, TEMPLATE, labels="0=awful,1=great").calibrated("null").save("p.json")
    stored = json.loads((tmp_path / "p.json").read_text())
    (tmp_path / "p.json").write_text(json.dumps(stored | {"biases": {TEMPLATE: [0.5]}}))
    with pytest.raises(ps.InputError, match="lacks a bias"):
        ps.Predictor.load("p.json")
