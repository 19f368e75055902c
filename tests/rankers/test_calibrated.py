"""The temperature that the ranker `calibrated` gives a predictor."""

import random
import re

import pytest
from scipy.special import expit

import promptsearch as ps
from tests.scripted import Scripted
from tests.support import Simulated, facts, search, tagged


def model(name, boldness):
    def reply(text):
        number = int(re.findall(r"\d+", f"0 {text}")[-1])
        odds = boldness * random.Random(f"{name}{number}").gauss(0.6 if number % 2 else -0.6, 1)
        return {"yes": expit(odds), "no": expit(-odds)}

    scripted = Scripted(reply)
    scripted.name = name
    return scripted


def classifier(models, **options):
    rows = [{"text": str(number), "label": number % 2} for number in range(900)]
    given = {"labels": "0=no,1=yes", "train": rows[:300], "test": rows[300:], "prompts": ["[X] So [Y]"]}
    return ps.search(
        models, "[X] It is [Y]", ranker="calibrated", calibrate="none", words=1, **given, **options
    )


@pytest.mark.parametrize("order", [1, -1])
def test_it_suits_the_joint_answers_of_several_models(order):
    found = classifier([model("timid", 0.4), model("bold", 5)][::order], controls="none")
    assert found.metrics.calibration_error < 0.07


def test_a_refit_is_refused():
    with pytest.raises(ps.InputError, match="no prior, soft prompt or temperature"):
        classifier(model("bold", 5), refit=True)


def test_its_rows_count_as_seen_and_an_extreme_one_is_named():
    found = search(Simulated({"seed": 1.0}), prompts=tagged("seed"), train=facts(100), ranker="calibrated")
    assert len(found.predictor.chosen_on) == 75
    assert any("temperature is extreme" in warning for warning in found.warnings)
