"""What release 0.2 stored predicts, resumes and grows as it did."""

import json
import shutil
from pathlib import Path

import pytest

import promptsearch as ps
from tests import sweeping, tiny
from tests.chat_servers import ChatServer, address
from tests.servers import serving
from tests.studies.test_grid import RECIPES, Named
from tests.support import CITIES, facts, read_jsonl

STORED = Path(__file__).parent / "stored"


def stored_rows(name):
    return read_jsonl((STORED / name / "predictions.jsonl").read_text())


@pytest.mark.parametrize("name", ["refit-2", "unlabelled-2", "soft-2"])
def test_a_predictor_with_vectors_or_calibration_predicts_as_it_did(name):
    rows = stored_rows(name)
    predictor = ps.Predictor.load(STORED / name, ps.load_model(*tiny.build("bert")))
    again = predictor.predict([row["input"] for row in rows])
    assert [row["prediction"] for row in again] == [row["prediction"] for row in rows]
    assert [row["confidence"] for row in again] == pytest.approx(
        [row["confidence"] for row in rows], abs=2e-3
    )


def test_a_chat_run_predicts_as_it_did():
    rows = stored_rows("chat-2")
    with serving(ChatServer()) as server:
        predictor = ps.Predictor.load(STORED / "chat-2", address(server))
        again = predictor.predict([row["input"] for row in rows])
    assert [row["reply"] for row in again] == [row["reply"] for row in rows]


def test_a_sweep_resumes_under_its_recipe():
    sweeping.write_recipe()
    shutil.copy(STORED / "recipe-1.toml", "r.toml")
    shutil.copytree(STORED / "sweep-2", "out")
    old = json.loads((STORED / "sweep-2/result.json").read_text())["trials"]
    new = sweeping.sweep(len(old) + 1, out="out").to_dict()["trials"]
    assert len(new) == len(old) + 1
    assert new[:-1] == old


def test_a_probing_study_grows_by_a_model():
    shutil.copytree(STORED / "probe-2", "out")
    old = ps.Result.load("out")
    data = {
        name: {"train": facts(60, start), "test": facts(6, start + 500)}
        for name, start in {"births": 0, "deaths": 1000}.items()
    }
    models = [Named("a"), Named("b")]
    new = ps.probe(data, models, template="[X] seed [Y]", answers=CITIES, recipes=RECIPES, out="out")
    # Its searches run again under today's method, and what it had is kept beside them.
    manual = [
        [cell.score for cell in study.scores if (cell.model, cell.recipe) == ("a", "manual")]
        for study in (new, old)
    ]
    assert manual[0] == manual[1] != []
    assert ps.Result.load("out/earlier-1").scores == old.scores
    assert {cell.model for cell in new.scores} == {"a", "b"}
