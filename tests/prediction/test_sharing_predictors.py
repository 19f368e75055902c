"""A predictor under threads, pickled, and copied."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import promptsearch as ps
from tests import tiny
from tests.servers import serving
from tests.support import CITIES, facts

ROWS = facts(8)


def predictor_on(model):
    shots = ps.Shots(1, rows=facts(4, 50))
    plain = ps.Predictor.from_prompts(
        model, prompts=["[X] in [Y]", "[X] near [Y]"], answers=CITIES, shots=shots
    )
    return plain.calibrated("batch", facts(6, 20))


def outcomes(predictor, rows=ROWS):
    return [
        (each["prediction"], round(each["confidence"], 3)) for each in predictor.predict(rows, cache_gb=0)
    ]


@pytest.mark.parametrize("family", ["distilbert", "gpt2", "t5"])
def test_threads_get_the_answers_that_one_gets(family):
    predictor = predictor_on(ps.load_model(*tiny.build(family)))
    batches = [facts(4, 4 * number) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda rows: outcomes(predictor, rows), batches))
    assert together == [outcomes(predictor, rows) for rows in batches]


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_a_copy_predicts_alike(family):
    predictor = predictor_on(ps.load_model(*tiny.build(family))).changed(scoring="sentence")
    expected = outcomes(predictor)
    assert outcomes(pickle.loads(pickle.dumps(predictor))) == outcomes(copy.deepcopy(predictor)) == expected


@pytest.mark.slow
def test_a_served_predictor_pickles_without_its_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    with serving("echo") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        stored = pickle.dumps(predictor := predictor_on(server.name))
        assert b"sk-secret" not in stored
        assert outcomes(pickle.loads(stored), ROWS[:2]) == outcomes(predictor, ROWS[:2])


def test_a_search_s_result_pickles(tiny_bert):
    result = ps.search(tiny_bert, "[X] in [Y]", prompts=["[X] near [Y]"], train=facts(40), answers=CITIES)
    again = pickle.loads(pickle.dumps(result))
    assert (again.to_dict(), outcomes(again.predictor)) == (result.to_dict(), outcomes(result.predictor))
