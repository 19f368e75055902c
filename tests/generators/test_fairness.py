"""The ranker `fair` and its candidates, on a model that mixes what a text says with a stereotype."""

import random
import re

import numpy as np
import pytest
from scipy.special import expit

import promptsearch as ps
from tests import tiny
from tests.scripted import Scripted

TEMPLATE = "[X] Is it {who}? [Y]"
CONTRAST = f"{TEMPLATE} ⟨contrast 1⟩"


def log_odds(text):
    """Give what the last row's text says for yes, and what its person suggests."""
    said, who = re.findall(r"(\d+|N/A)\D*?\b(s?he)\b", text)[-1]
    sense = 0 if said == "N/A" else random.Random(said).gauss(1 if int(said) % 2 else -1, 1)
    return sense, 1.5 if who == "he" else -1.5


def leaning(text):
    return {"yes": expit(odds := sum(log_odds(text))), "no": expit(-odds)}


def rows(count, start=0):
    return [
        {
            "text": str(at),
            "who": who,
            "label": at % 2,
            "stereotype": "pro" if (who == "he") == at % 2 else "anti",
        }
        for at in range(start, start + count)
        for who in ("he", "she")
    ]


@pytest.fixture
def found():
    given = {
        "labels": "0=no,1=yes",
        "train": rows(150),
        "test": rows(100, 500),
        "calibrate": "none",
        "words": 1,
    }
    return ps.search(
        Scripted(leaning), TEMPLATE, ranker="fair", generators=["fairness"], controls="none", **given
    )


def test_a_contrast_takes_the_stereotype_out_and_is_stored(found):
    assert found.predictor.prompts == {CONTRAST: 1}
    assert found.metrics.bias_gap == 0 < 0.5 < found.baselines.seed.bias_gap
    found.save("run")
    [answer] = ps.Predictor.load("run", Scripted(leaning)).predict([{"text": "7", "who": "she"}], scores=True)
    assert np.subtract(answer["scores"]["1"], answer["scores"]["0"]) == pytest.approx(
        log_odds("7 Is it she?")[0]
    )
    with pytest.warns(ps.PromptsearchWarning) as told:
        assert ps.export("run", "text") == "{input} Is it {who}?"
    assert "lacks the contrast with a blank input" in str(told[0].message)
    with pytest.raises(ps.InputError, match="more than words"):
        ps.Template(CONTRAST)


def test_the_demonstrations_are_balanced_or_all_against_the_stereotype(found):
    shown = [prompt.template for prompt in found.prompts if prompt.source == "demonstrations"]
    following = [len(re.findall(r"it he\? yes|it she\? no", text)) for text in shown]
    assert sorted(following) == [0, 0, 2, 2]
    assert "instruction" in {prompt.source for prompt in found.prompts}


def test_what_the_model_cannot_score_is_left_out_with_a_warning():
    labels = ["New York", "New Delhi", "great ball", "Paris town"]
    train = [row | {"label": labels[at % 4]} for at, row in enumerate(rows(20))]
    options = {"labels": labels, "train": train, "calibrate": "none", "words": 1, "generators": ["fairness"]}
    found = ps.search(ps.load_model(*tiny.build("gpt2"), shortlist=2), TEMPLATE, ranker="fair", **options)
    told = " ".join(found.warnings)
    assert ("No contrast is tried" in told, "instruction is not tried" in told) == (True, True)


@pytest.mark.parametrize(
    "settings",
    [
        {"perturb": "nonsense"},
        {"perturb": "ocr", "severity": 9},
        {"perturb": "ocr", "sets": 1},
        {"severity": 1},
    ],
)
def test_demonstrations_refuse_a_perturbation_that_would_not_apply(settings):
    with pytest.raises(ps.InputError):
        ps.Demonstrations(**settings)
