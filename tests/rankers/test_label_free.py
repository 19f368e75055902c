"""The label-free rankers, their traps, and the words that they find for labels."""

import random

import numpy as np
import pytest

import promptsearch as ps
from promptsearch.rankers import zssc
from promptsearch.scoring.calibration import balanced_bias, batch_bias
from promptsearch.text import wordnet
from tests.reviews import LABELS, STYLES, Reader, reviews, styled
from tests.support import Simulated

pytestmark = pytest.mark.usefixtures("thesaurus")
SEED = "[X] . The sentence was [Y] ."


@pytest.fixture
def thesaurus(monkeypatch):
    monkeypatch.setattr(zssc, "synonyms", {"great": ["lovely", "fine"], "terrible": ["awful", "dire"]}.get)


def search(backend=None, **options):
    defaults = {
        "train": reviews(120),
        "labels": LABELS,
        "prompts": styled(*STYLES),
        "words": 1,
        "ranker": "sensitivity",
    }
    return ps.search(backend or Reader(STYLES), "[X] #seed [Y]", **defaults | options)


def scores(result):
    return {prompt.template.split()[1][1:]: prompt.score for prompt in result.prompts}


def test_the_published_score_falls_into_its_traps_and_weighs_the_ensemble():
    result = search(ranker="zssc", exhaustive=True, ensembler={"top_k": 6})
    found = scores(result)
    assert (found["sharp"], found["inverted"], found["constant"], found["biased"]) == (1, 1, 0.5, 0.5)
    assert result.predictor.prompts["[X] #sharp [Y]"] == pytest.approx(1 / sum(found.values()))
    assert (result.recipe.ensemble["combine"], result.recipe.calibrate) == ("linear", "none")
    # Forty inputs with a label word, and twelve variants of each.
    assert result.prompts[0].rows == 40 * 13


def test_the_default_gives_an_inverted_or_constant_template_nothing_and_forgives_a_bias():
    result = search(test=reviews(100, 500))
    found = scores(result)
    assert min(found["sharp"], found["biased"]) > 0.9 > found["seed"] > found["noisy"]
    assert (found["constant"], found["inverted"] < -0.9) == (0, True)
    assert not set(styled("inverted", "constant")) & set(result.predictor.prompts)
    assert result.metrics.accuracy > 0.95


def test_a_clique_of_timid_templates_does_not_outvote_a_bolder_one():
    class Clique(Reader):
        def logits(self, text, answers):
            quirk = random.Random(text.split("#")[0]).gauss(0, 0.4) if "#timid" in text else 0
            return super().logits(text, answers) + np.float32([0, quirk])

    timid = {f"timid{number}": (0.5, 0, 0.01) for number in range(6)}
    result = search(Clique(STYLES | timid), prompts=styled("sharp", *timid), exhaustive=True)
    assert result.prompts[0].template == "[X] #sharp [Y]"


def test_a_pool_in_which_nothing_follows_the_words_is_flagged():
    result = search(Reader(STYLES | {"seed": (-1, 0, 0.1)}), prompts=styled("inverted", "constant"))
    assert any("No template follows" in warning for warning in result.warnings)


@pytest.mark.parametrize("ranker", ["sensitivity", "zssc"])
@pytest.mark.slow
def test_labels_and_test_rows_change_nothing(ranker):
    rows = reviews(120)
    wrong = [row | {"label": random.Random(row["text"]).choice([0, 1, "?", None])} for row in rows]
    backends = [Reader(STYLES) for _ in range(4)]
    results = [
        search(backends[0], ranker=ranker, train=rows),
        search(backends[1], ranker=ranker, train=wrong),
        search(backends[2], ranker=ranker, train=[row["text"] for row in reversed(rows)]),
        search(backends[3], ranker=ranker, train=rows + reviews(9, 500), test=reviews(50, 500)),
    ]
    for backend, result in zip(backends, results, strict=True):
        assert backend.asked[: len(backends[0].asked)] == backends[0].asked
        assert (scores(result), result.predictor.prompts) == (
            scores(results[0]),
            results[0].predictor.prompts,
        )
    assert results[3].train_rows.skip_reasons == {"being a test row": 9}


def test_texts_without_labels_choose_the_label_free_ranker_and_empty_ones_are_counted():
    result = search(ranker=None, train=["", " ", *(row["text"] for row in reviews(90))])
    assert (result.recipe.ranker["name"], result.train_rows.scored, result.train_rows.skipped) == (
        "sensitivity",
        90,
        2,
    )


def test_a_keyword_is_a_whole_word_in_any_case():
    texts = [
        "the greatest film",
        "a not-so-great film",
        "great or terrible",
        "A Great film",
        "an awful, terrible film",
    ]
    backend = Reader(STYLES)
    assert search(backend, train=texts, ranker="zssc").ranking["probes_found"] == 2
    assert "An Awful film #seed " in backend.asked


@pytest.mark.parametrize("ranker", ["sensitivity", "zssc"])
def test_probes_are_made_where_no_input_has_a_label_word(ranker):
    texts = [
        f"we saw film number {number} last night , and {row['text']}"
        for number, row in enumerate(reviews(60, keywords=False))
    ]
    result = search(ranker=ranker, train=texts)
    assert result.ranking == {"probes_found": 0, "probes_made": 60}
    assert any("Made 60 probes" in warning for warning in result.warnings)
    assert scores(result)["sharp"] > max(0.9, scores(result)["noisy"])


class Topical(Simulated):
    """Raises a topic's word if the text holds it; under #shifted, the next topic's."""

    def logits(self, text, answers):
        shown = np.array([3.0 * (answer in text) for answer in answers])
        draw = random.Random(text)
        noise = np.array([draw.gauss(0, 0.5) for _ in answers])
        return (noise + (0 if "#seed" in text else np.roll(shown, "#shifted" in text))).astype(np.float32)


def test_more_than_two_labels():
    topics = ["sports", "money", "science", "travel"]
    rows = [
        {"text": f"story {number} on {topics[number % 4]}", "label": topics[number % 4]}
        for number in range(200)
    ]
    result = search(
        Topical({}),
        train=rows[:120],
        test=rows[120:],
        labels=",".join(topics),
        prompts=styled("shifted", "right"),
        ensembler="top-1",
    )
    assert (list(result.predictor.prompts), result.metrics.accuracy) == (styled("right"), 1)


@pytest.mark.parametrize("calibrate", ["none", "null", "batch", "balanced"])
@pytest.mark.parametrize("ranker", ["sensitivity", "zssc", "accuracy"])
@pytest.mark.parametrize("budget", [500, 1200])
@pytest.mark.slow
def test_words_synonyms_race_and_calibration_share_the_budget(tiny_bert, ranker, calibrate, budget):
    options = {
        "ranker": ranker,
        "calibrate": calibrate,
        "budget": budget,
        "words": 3,
        "ensembler": {"top_k": 3},
    }
    result = ps.search(tiny_bert, "[X] . It was [Y] .", train=reviews(200), labels=LABELS, **options)
    assert budget / 2 < result.cost.choosing <= budget


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"ensembler": "learned"}, "needs labels"),
        ({"labels": None}, "a word for each label"),
        ({"answers": ["a", "b"]}, "`answers` is for facts"),
        ({"budget": 15}, "too little for calibration"),
        ({"train": ["", ""]}, "No training row of `train` can be scored"),
        ({"ranker": None, "labels": "bad=terrible,good=great"}, "a label that is not listed"),
        ({"words": 0}, "words cannot be 0"),
    ],
)
def test_what_cannot_work_is_refused(options, problem):
    with pytest.raises(ps.InputError, match=problem):
        search(**options)


def test_balanced_calibration_finds_the_middle_of_skewed_labels():
    margins = np.random.default_rng(0).normal([1 + 2] * 800 + [1 - 2] * 200)
    rows = [np.array([[0, margin]]) for margin in margins]
    assert np.diff(batch_bias(rows)).item() == pytest.approx(1 + 0.6 * 2, abs=0.1)
    assert np.diff(balanced_bias(rows)).item() == pytest.approx(1, abs=0.15)


def test_wordnet_s_synonyms_come_commonest_sense_first(has_wordnet):
    assert wordnet.synonyms("terrible")[:3] == ["awful", "dire", "direful"]


@pytest.fixture(scope="module")
def uncased():
    return ps.load_model("google-bert/bert-base-uncased")


@pytest.mark.real
@pytest.mark.parametrize(
    ("source", "labels", "expected"),
    [
        ("model", LABELS, ["awful", "wonderful"]),
        ("model", "sports,science", ["football", "physics"]),
        ("embeddings", LABELS, ["horrible", "good"]),
        ("wordnet", LABELS, ["dreadful", "outstanding"]),
    ],
)
def test_words_are_found_for_each_label(uncased, has_wordnet, source, labels, expected):
    train = ["A moving and funny film.", "Two dull hours.", "The cast does its best.", "I left early."]
    options = {"generators": [], "calibrate": "none", "words": 10, "word_source": source}
    found = [
        label.found for label in ps.search(uncased, SEED, train=train, labels=labels, **options).recipe.labels
    ]
    assert [word in own for word, own in zip(expected, found, strict=True)] == [True, True]
    assert not set(found[0]) & set(found[1])


@pytest.mark.real
def test_the_sentiment_recipe_beats_its_seed(uncased):
    result = ps.run_recipe(
        "sentiment",
        model=uncased,
        generators=["positioning", "subordination"],
        budget=400,
        limit=60,
        controls="none",
    )
    assert result.metrics.accuracy > max(0.7, result.baselines.seed.accuracy)
