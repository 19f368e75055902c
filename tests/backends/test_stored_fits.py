"""A stored calibration or head is applied only to the scores that it was fitted to."""

import json
from pathlib import Path

import pytest

import promptsearch as ps
from promptsearch.messages import message
from tests import tiny
from tests.backends.test_chat_templates import chat_model
from tests.backends.test_embedding import PROMPTED, edit
from tests.support import CITIES, read_jsonl

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.filterwarnings("error::promptsearch.errors.PromptsearchWarning")
def test_a_classifier_of_release_0_2_predicts_as_it_did(tmp_path, pooling):
    tiny.save_embedder(tmp_path / "embedder", pooling)
    run = STORED / f"embedding-{pooling}-2"
    rows = read_jsonl((run / "predictions.jsonl").read_text())
    predictor = ps.Predictor.load(run)
    again = predictor.predict([row["input"] for row in rows])
    assert predictor.heads
    assert [row["prediction"] for row in again] == [row["prediction"] for row in rows]
    assert [row["confidence"] for row in again] == pytest.approx(
        [row["confidence"] for row in rows], abs=1e-5
    )


@pytest.mark.parametrize("ignored", [PROMPTED, {"lower_case": True}, {"truncate_dim": 4}])
def test_what_release_0_2_fitted_to_wrong_vectors_is_dropped(tmp_path, ignored):
    """That release ignored these settings, and so wrote the same file with or without them."""
    tiny.save_embedder(tmp_path / "embedder", **ignored)
    with pytest.warns(ps.PromptsearchWarning, match="a release before 0.3"):
        predictor = ps.Predictor.load(STORED / "embedding-mean-2")
    assert not predictor.heads
    assert not predictor.biases
    predictor.calibrated("null").save("again.json")
    assert ps.Predictor.load("again.json").calibrate == "null"
    assert json.loads(Path("again.json").read_text())["format"] == 3


@pytest.mark.parametrize(("role", "calibrate"), [("system", "null"), ("developer", "none")])
def test_what_release_0_2_fitted_without_a_developer_s_message_is_dropped(role, calibrate):
    backend, messages = ps.load_model(*chat_model()), [message(role, "a"), message("user", "[X]")]
    ps.Predictor.from_prompts(backend, messages, answers=CITIES).calibrated("null").save("p.json")
    assert ps.Predictor.load("p.json", backend).calibrate == "null"
    edit(Path("p.json"), release=None)
    assert ps.Predictor.load("p.json", backend).calibrate == calibrate


def test_a_head_is_dropped_once_the_model_pools_another_way(tmp_path):
    folder = tiny.save_embedder(tmp_path / "embedder")
    ps.Predictor.load(STORED / "embedding-mean-2").save("p.json")
    assert ps.Predictor.load("p.json").heads
    edit(folder / "1_Pooling/config.json", pooling_mode="cls")
    assert not ps.Predictor.load("p.json").heads


def test_a_calibration_serves_another_precision_and_no_other_weights(tmp_path):
    folder = tiny.save(tmp_path / "model")
    ps.Predictor.from_prompts(folder, "[X] in [Y]", answers=CITIES).calibrated("null").save("p.json")
    assert json.loads(Path("p.json").read_text())["biases"]
    assert ps.Predictor.load("p.json", dtype="bfloat16").calibrate == "null"
    tiny.save(folder, seed=1)
    assert ps.Predictor.load("p.json").calibrate == "none"


def test_a_soft_prompt_is_refused_on_other_weights():
    with pytest.raises(ps.ModelError, match="soft prompt was tuned for the weights"):
        ps.Predictor.load(STORED / "soft-2", ps.load_model(*tiny.build("bert", seed=1)))
