"""Pretrained models, against plain transformers and against values measured outside the project."""

import csv

import pytest
from transformers import AutoModelForMaskedLM, AutoTokenizer, pipeline

import promptsearch as ps
from tests.plain import plain_scores
from tests.support import our_scores, predict

pytestmark = pytest.mark.real
MODELS = [
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "distilbert/distilbert-base-uncased",
    "answerdotai/ModernBERT-base",
]


@pytest.fixture(scope="module", params=MODELS)
def loaded(request):
    name = request.param
    return (
        ps.load_model(name, device="cpu"),
        AutoModelForMaskedLM.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
    )


@pytest.mark.parametrize(
    ("template", "before", "after"),
    [
        ("[X] It was [Y].", "A fine city. It was ", "."),
        ("[Y] is what I call it. [X]", "", " is what I call it. A fine city."),
    ],
)
def test_scores_are_those_of_plain_transformers(loaded, template, before, after):
    backend, model, tokenizer = loaded
    answers = ["great", "awful", "New York", "New Delhi", "Ouagadougou"]
    expected = plain_scores(model, tokenizer, before, answers, after)
    assert our_scores(backend, template, "A fine city.", answers) == pytest.approx(expected, abs=1e-4)


def test_the_top_word_of_the_whole_vocabulary_is_the_fill_mask_pipeline_s(loaded):
    rows = [{"subject": "France", "object": "Paris"}, {"subject": "Japan", "object": "Tokyo"}]
    result = ps.evaluate(loaded[0], "The capital of [X] is [Y].", test=rows, controls="none")
    fill = pipeline("fill-mask", loaded[1], tokenizer=loaded[2])
    texts = [f"The capital of {row['subject']} is {loaded[2].mask_token}." for row in rows]
    expected = [best["token_str"].strip() for best, *_ in fill(texts)]
    assert [row["prediction"] for row in result.predictions] == expected
    assert (result.predictions[1]["correct"], result.cost.queries) == (True, 2)
    assert result.recipe.answers.size > 20_000


def test_answers_of_several_tokens_are_told_apart(loaded):
    rows = predict(
        loaded[0],
        "[X] is in the city of [Y].",
        ["Times Square", "Bourbon Street"],
        ["New Orleans", "New York"],
    )
    assert [row["prediction"] for row in rows] == ["New York", "New Orleans"]


@pytest.mark.parametrize(
    ("relation", "template"), [("P131", "[X] is located in [Y] ."), ("P1376", "[X] is the capital of [Y] .")]
)
def test_lama_s_manual_template_scores_as_in_the_reference(bert, shared, relation, template):
    with (shared / "reference/trex_manual_bert_base_cased.csv").open() as file:
        [expected] = [row for row in csv.DictReader(file) if row["relation"] == relation]
    lama = shared / "data/lama"
    result = ps.evaluate(
        bert, template, test=lama / f"trex/{relation}.jsonl", answers=lama / "common_vocab_cased.txt"
    )
    assert result.rows.scored == int(expected["facts"])
    assert result.metrics.accuracy * result.rows.scored == pytest.approx(int(expected["correct"]), abs=1)
    assert result.metrics.macro_accuracy == pytest.approx(float(expected["macro_accuracy"]), abs=0.005)


def test_bear_is_scored_over_its_own_answers(bert, shared):
    result = ps.evaluate(bert, "The capital of [X] is [Y].", test=shared / "data/bear/P36.jsonl", limit=20)
    assert (result.rows.scored, result.recipe.answers.size) == (20, 60)
    assert result.metrics.accuracy > 0.2
