import json
import random

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score

import promptsearch as ps
from promptsearch.metrics.calibration import auroc, selective_accuracy
from tests.scripted import Scripted
from tests.support import write_jsonl

LABELS = "0=no,1=yes"


def rows(count, start=0):
    return [{"text": str(at), "label": at % 2} for at in range(start, start + count)]


def sharpened(text):
    """Its log odds are four times the true ones, or the true ones under #true."""
    number, draw = int(text.split()[0]), random.Random(text.split()[0])
    odds = draw.gauss(1 if number % 2 else -1, 2**0.5) * (1 if "#true" in text else 4)
    return {"yes": 1 / (1 + np.exp(-odds)), "no": 1 / (1 + np.exp(odds))}


def test_ece_and_brier_agree_with_scikit_learn_at_0_and_1_too(cli, tmp_path):
    draw = np.random.default_rng(0)
    confidence = np.concatenate([draw.random(400), [0] * 20, [1] * 30, [0.5] * 10])
    correct = draw.random(460) < 0.2 + 0.6 * confidence
    listed = zip(confidence.tolist(), correct.tolist(), strict=True)
    write_jsonl(tmp_path / "p.jsonl", [{"confidence": one, "correct": other} for one, other in listed])
    found = json.loads(cli("audit", "calibration", "--predictions", "p.jsonl", "--json").stdout)
    accuracies, means = calibration_curve(correct, confidence, n_bins=10)
    # NumPy's bins hold their lower edge, so the mirror image has bins that hold their upper one.
    counts = np.histogram(1 - confidence, 10, (0, 1))[0][::-1]
    assert found["metrics"]["ece"] == pytest.approx(np.average(abs(accuracies - means), weights=counts))
    assert found["metrics"]["brier"] == pytest.approx(brier_score_loss(correct, confidence))
    assert np.array(found["reliability"]["As given"]) == pytest.approx(np.transpose([means, accuracies]))


def test_a_spreadsheet_s_predictions_give_the_worked_example(tmp_path):
    (path := tmp_path / "p.csv").write_text("Run 7\nConfidence;Correct\n100%;TRUE\n1;no\n\n0,25;0\n0;yes\n")
    metrics = ps.audit("calibration", predictions=path).metrics
    assert (metrics["ece"], metrics["brier"]) == ((1 + 0.25 + 1) / 4, (1 + 0.25**2 + 1) / 4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"confidence": 80, "correct": 1}, "from 0 to 1"),
        ({"confidence": 1, "correct": "maybe"}, "must be 1 or 0"),
        ({"correct": 1}, "no confidence column"),
    ],
)
def test_a_bad_record_is_refused(row, message):
    with pytest.raises(ps.InputError, match=message):
        ps.audit("calibration", predictions=[row])


def test_selective_accuracy_and_auroc_share_out_ties():
    confidence, correct = np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False])
    assert [selective_accuracy(confidence, correct, each) for each in (0.25, 0.5, 1)] == [1, 0.75, 0.5]
    one, other = np.random.default_rng(0).integers(5, size=(2, 50)) + np.array([[1], [0]])
    assert auroc(one, other) == pytest.approx(roc_auc_score([1] * 50 + [0] * 50, [*one, *other]))


@pytest.mark.slow
def test_the_predictor_keeps_its_temperature_and_its_threshold():
    model = Scripted(sharpened)
    options = {"template": "[X] [Y]", "labels": LABELS, "train": rows(1000), "test": rows(1000, 1000)}
    found = ps.audit("calibration", model, min_accuracy=0.9, **options)
    assert found.metrics["temperature"] == pytest.approx(4, rel=0.2)
    assert found.metrics["scaled_ece"] < 0.04 < 0.12 < found.metrics["ece"]
    assert "overconfident" in found.verdict
    found.save("run")
    answered = [
        each for each in ps.Predictor.load("run", model).predict(options["test"]) if not each.get("abstained")
    ]
    assert len(answered) / 1000 == found.figures[-2].value < 0.8
    assert np.mean([each["prediction"] == str(each["label"]) for each in answered]) == pytest.approx(
        0.9, abs=0.04
    )


def test_a_written_answer_s_confidence_is_its_probability_or_its_frequency():
    model = Scripted(lambda text: "Reno" if model.decoding.seed % 10 < 7 else "Ely", probability=0.4)
    options = {"test": [{"question": "Where?", "answer": "Reno"}]}
    assert ps.audit("calibration", model, **options).predictions[0]["confidence"] == pytest.approx(0.4)
    assert ps.audit("calibration", model, confidence="consistency", **options).metrics[
        "ece"
    ] == pytest.approx(0.3)


def test_a_temperature_lowers_a_written_answer_s_confidence_to_its_accuracy():
    asked = [{"question": f"{at}?", "answer": "Reno" if at % 4 == 0 else "Ely"} for at in range(80)]
    found = ps.audit("calibration", Scripted(lambda text: "Reno"), train=asked[:40], test=asked[40:])
    assert found.metrics["temperature"] == pytest.approx(2, abs=0.01)


@pytest.mark.slow
def test_a_search_and_a_sweep_find_the_better_calibrated_prompt(tmp_path):
    settings = {"labels": LABELS, "train": rows(600), "test": rows(300, 600), "calibrate": "none", "words": 1}
    rivals = {"prompts": ["[X] #loud too [Y]"], "generators": [], "controls": "none"}
    result = ps.search(Scripted(sharpened), "[X] #loud [Y]", ranker="calibrated", **settings | rivals)
    result.save("run")
    assert ps.Predictor.load("run", Scripted(sharpened)).confidence.temperature == pytest.approx(4, rel=0.2)
    assert result.metrics.calibration_error < 0.08 < 0.12 < result.baselines.seed.calibration_error
    (tmp_path / "r.toml").write_text(
        'template = "[X] #loud [Y]"\nensemble = "top-1"\n[sweep]\nranker = ["accuracy", "calibrated"]\n'
    )
    swept = ps.sweep(
        "r.toml",
        trials=3,
        objectives="calibration-error",
        model=Scripted(sharpened),
        out="s",
        **settings | rivals,
    )
    assert swept.trials[swept.best].values[0] == min(each.values[0] for each in swept.trials) < 0.12
