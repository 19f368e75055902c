"""The controls, against figures worked out apart from them, and the verdict that they give."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from scipy.stats import binomtest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import promptsearch as ps
from promptsearch.metrics.intervals import wilson_interval
from promptsearch.metrics.naive_bayes import naive_bayes
from tests import tiny
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, search, tagged


def with_counts(counts, start):
    return [
        facts(1, start + 6 * number + city)[0] for city, count in enumerate(counts) for number in range(count)
    ]


class Partial(Simulated):
    """The template "fond" adds a bias towards Paris to the baseline's scores."""

    def logits(self, text, answers):
        scores = super().logits(text.replace(" fond ", " seed "), answers)
        return log_softmax(scores + 5 * (" fond " in text) * np.eye(len(answers))[0]).astype(np.float32)


def test_wilson_s_interval_is_scipy_s():
    for right, rows in [(0, 10), (7, 20), (205, 881), (5, 5)]:
        assert wilson_interval(right / rows, rows) == pytest.approx(
            binomtest(right, rows).proportion_ci(method="wilson")
        )


def test_naive_bayes_on_the_textbook_example():
    # Manning, Raghavan and Schütze (2008), example 13.1.
    texts = ["Chinese Beijing Chinese", "Chinese Chinese Shanghai", "Chinese Macao", "Tokyo Japan Chinese"]
    assert naive_bayes(texts, [7, 7, 7, 2], ["Chinese Chinese Chinese Tokyo Japan", "tokyo japan"]) == [7, 2]
    assert naive_bayes(["?", "!", "!"], [1, 0, 0], ["..."]) == [0]


def test_a_gain_from_knowledge_holds_under_every_control():
    result = search()
    assert result.verdict == "The gain is real, and holds where all answers are equally common."
    assert list(result.controls) == [
        "majority",
        "naive_bayes",
        "blanked_input",
        "calibrated",
        "uniform_answers",
    ]
    assert all(each.lead.low > 0 if each.lead else each.gain.low > 0 for each in result.controls.values())


def test_a_gain_from_favouring_one_answer_is_exposed():
    counts = [200, 30, 25, 20, 20, 5]
    rows = {"train": with_counts(counts, 0), "test": with_counts(counts, 6000)}
    result = search(Partial(SKILLS), prompts=["[X] fond [Y]"], ensembler=ps.TopK(1), **rows)
    controls = result.controls
    assert result.gain.low > 0.25
    assert (
        result.metrics.accuracy
        == controls["blanked_input"].accuracy
        == controls["majority"].accuracy
        == 2 / 3
    )
    assert (controls["uniform_answers"].rows, controls["uniform_answers"].accuracy) == (5 * 20, 1 / 5)
    assert controls["calibrated"].gain.value == pytest.approx(0, abs=0.03)
    assert result.verdict == (
        "The gain over the baseline could be had with one constant answer; "
        "the result is not clearly ahead of always giving the commonest training answer."
    )


def test_the_calibrated_control_is_an_evaluation_under_null_calibration():
    options = {"prompts": {"[X] fond [Y]": 1, "[X] fair [Y]": 2}, "test": facts(90), "answers": CITIES}
    expected = ps.evaluate(Partial(SKILLS), calibrate="null", **options).metrics.accuracy
    for calibrate in ("none", "batch"):
        result = ps.evaluate(Partial(SKILLS), calibrate=calibrate, train=facts(30, 500), **options)
        assert result.controls["calibrated"].accuracy == expected


def test_names_that_give_the_answer_away_are_found_out():
    def telling(rows):
        return [row | {"subject": f"{row['subject']} good {row['object']}ish"} for row in rows]

    result = ps.evaluate(
        Simulated(SKILLS), "[X] a [Y]", test=telling(facts(90)), train=telling(facts(60, 600)), answers=CITIES
    )
    assert result.controls["naive_bayes"].accuracy == 1
    assert result.verdict == "The result is behind naive Bayes on the input's words."


def test_accuracy_by_k_is_that_of_the_heaviest_members():
    prompts = {"[X] poor [Y]": 2, "[X] good [Y]": 4, "[X] fair [Y]": 3}
    options = {"test": facts(90), "answers": CITIES}
    by_k = ps.evaluate(Simulated(SKILLS), prompts=prompts, **options).accuracy_by_k
    heaviest = Counter(prompts).most_common
    assert by_k == {
        k: ps.evaluate(Simulated(SKILLS), prompts=dict(heaviest(k)), **options).metrics.accuracy
        for k in (1, 2, 3)
    }


def test_the_costly_controls_change_nothing_that_is_chosen(tiny_bert):
    cheap, full = (search(tiny_bert, controls=each, limit=30, cache_gb=0) for each in ("cheap", "all"))
    drawn = full.controls["random_candidate"]
    alone = ps.evaluate(tiny_bert, drawn.template, test=facts(200, 1000), limit=30, answers=CITIES)
    assert (full.predictor.prompts, full.warnings, drawn.accuracy) == (
        cheap.predictor.prompts,
        cheap.warnings,
        alone.metrics.accuracy,
    )
    untrained = search(tiny_bert.randomised(0), limit=30, cache_gb=0, controls="none")
    assert full.controls["untrained_model"].accuracy == untrained.metrics.accuracy
    assert 0 <= full.cost.queries - cheap.cost.queries - untrained.cost.queries <= 30
    assert untrained.controls is None


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_an_untrained_model_follows_the_seed_and_leaves_the_original_and_torch_alone(family):
    backend = ps.load_model(*tiny.build(family))
    before, state = backend.fingerprint(), torch.get_rng_state()
    one, same, other = (backend.randomised(seed).fingerprint() for seed in (0, 0, 1))
    assert (one == same, len({before, one, other}), backend.fingerprint()) == (True, 3, before)
    assert torch.equal(state, torch.get_rng_state())


def test_a_model_that_cannot_be_untrained_is_named():
    with pytest.warns(ps.PromptsearchWarning, match="simulated does not share"):
        assert "untrained_model" not in search(controls="all").controls


def test_naive_bayes_is_scikit_learn_s():
    draw, words = np.random.default_rng(0), ["red", "Red", "blue", "green", "old", "new", "über", "x1"]
    texts = [" ".join(draw.choice(words, draw.integers(1, 6))) for _ in range(300)]
    answers, asked = draw.choice([3, 7, 9], 200, p=[0.4, 0.35, 0.25]).tolist(), [*texts[200:], "unseen red"]
    peer = make_pipeline(CountVectorizer(token_pattern=r"\w+"), MultinomialNB()).fit(texts[:200], answers)
    assert naive_bayes(texts[:200], answers, asked) == peer.predict(asked).tolist()
    assert len(set(peer.predict(asked))) == 3


@pytest.mark.parametrize("most", [1, 2, 3])
def test_a_prediction_keeps_to_its_budget(most):
    skills = {"seed": 0.4, "good": 0.6, "fair": 0.55, "poor": 0.5}
    assert len(search(Simulated(skills), train=facts(300)).predictor.prompts) == 4
    model = Simulated(skills)
    found = search(model, train=facts(300), prediction_budget=most)
    model.asked.clear()
    found.predictor.predict(["s5000"])
    assert 1 <= len(model.asked) <= most
    assert "[X] good [Y]" in found.predictor.prompts
    assert (found.queries_by_k or {1: 1})[len(found.predictor.prompts)] == len(model.asked)


def test_a_template_beyond_the_prediction_budget_takes_no_place_in_the_race():
    class Priced(Simulated):
        def count_texts(self, clozes, answers):
            return [3 if "dear" in cloze.text else 1 for cloze in clozes]

    model = Priced({"seed": 0.3, "good": 0.6, "dear": 0.9, "dearer": 0.9})
    rivals = {"prompts": tagged("good", "dear"), "generators": [Proposer(*tagged("dearer"))]}
    found = search(model, **rivals, prediction_budget=2)
    assert {prompt.template for prompt in found.prompts} == set(tagged("seed", "good"))
    assert sum("alone would exceed" in warning for warning in found.warnings) == 2


def test_a_baseline_beyond_the_prediction_budget_is_refused(tiny_bert):
    with pytest.raises(ps.InputError, match="baseline alone takes 2 queries"):
        search(tiny_bert, answers=[*CITIES, "New York"], prediction_budget=1)
