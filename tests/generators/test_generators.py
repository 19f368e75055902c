"""Positioning, subordination, synonyms and back-translation."""

import json
import math

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

import promptsearch as ps
from promptsearch.backends import translation
from promptsearch.generators import back_translation
from promptsearch.scoring.cache import MemoryCache
from promptsearch.scoring.meter import Meter
from promptsearch.text import parsing
from tests import tiny
from tests.support import CITIES, Simulated, facts, tagged

SEED = "[X] . The sentence was [Y] ."
FORMS = [
    SEED,
    "The sentence was [Y] . [X] .",
    "[X] so the sentence was [Y] .",
    "The sentence was [Y] because [X] .",
]
REVIEW = "a moving and funny film ."


def variants(template, *generators, **options):
    return {each["template"]: each["source"] for each in ps.generate(template, generators, **options)}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_other_three(form):
    assert sorted(variants(form, "positioning", "subordination")) == sorted(FORMS)


@pytest.mark.parametrize(
    ("template", "variant"),
    [
        ("[X] It was [MASK].", "It was [Y] because [X] ."),
        ("[X]. I felt [Y]!", "[X] so I felt [Y] ."),
        ("Review: [X]\nSentiment: [Y]", "Sentiment: [Y] . Review: [X] ."),
        ("[Y] : [X]", "[X] . [Y] ."),
        ("[X] . The {aspect} was [Y] .", "[X] so the {aspect} was [Y] ."),
    ],
)
def test_templates_as_people_write_them(template, variant):
    assert variant in variants(template, "positioning", "subordination")


def test_an_input_inside_the_sentence_cannot_move():
    with pytest.warns(ps.PromptsearchWarning, match="a sentence of its own"):
        assert variants("[X] lies in [Y] .", "positioning") == {"[X] lies in [Y] .": "seed"}


class Rewording:
    def generate(self, state):
        return ["[X] . It was [Y] .", "[X] . it was [Y].", FORMS[1]]


def test_generators_compose_and_origins_are_kept():
    found = variants(SEED, "positioning", Rewording(), "subordination")
    assert found[FORMS[1]] == "positioning+rewording"
    assert found["It was [Y] because [X] ."] == "rewording>subordination"
    assert (found[SEED], found[FORMS[2]]) == ("seed", "subordination")


def test_templates_that_the_model_reads_alike_are_merged(tmp_path):
    uncased = tiny.save(tmp_path / "uncased", "distilbert")
    assert len(variants(SEED, Rewording())) == len(variants(SEED, Rewording(), model=uncased)) + 1


def test_synonyms_work_without_the_tagger_and_say_so(tiny_bert, monkeypatch):
    monkeypatch.setattr(parsing, "has_parser", lambda: False)
    with pytest.warns(ps.PromptsearchWarning, match="function or content words"):
        found = variants("[X] town [Y]", ps.Synonyms(top=200, most=200), model=tiny_bert, train=facts(3))
    assert "[X] foot [Y]" in found
    assert "[X] the [Y]" not in found


@pytest.mark.real
def test_synonyms_are_the_fill_mask_pipeline_s_words_of_the_same_kind(parser):
    name = "google-bert/bert-base-uncased"
    found = ps.generate(SEED, ["synonyms"], model=name, train=[REVIEW], labels="0=terrible,1=great")
    scores = {each["template"]: each["score"] for each in found}
    best = pipeline("fill-mask", name)(f"{REVIEW} . The [MASK] was great .")[0]
    assert scores[f"[X] . The {best['token_str']} was [Y] ."] == pytest.approx(best["score"], abs=1e-4)
    assert {"[X] . Every sentence was [Y] .", "[X] . The sentence is [Y] ."} <= scores.keys()
    assert not {"[X] . And sentence was [Y] .", "[X] . The sentence so [Y] ."} & scores.keys()


class Phrasebook:
    """A translator that knows a few sentences, and prefers those with X before Y."""

    def __init__(self, entries):
        self.entries = entries

    def translate(self, text, beams):
        return {each: math.log(probability) for each, probability in self.entries.get(text, {}).items()}

    def log_probabilities(self, sources, targets):
        return [-1 if text.index("X") < text.index("Y") else -5 for text in sources]


@pytest.fixture
def phrasebook(monkeypatch):
    book = Phrasebook(
        {
            "X is in Y.": {"X liegt in Y.": 0.6, "X ist in Y.": 0.3, "Es ist in Y.": 0.1},
            "X liegt in Y.": {
                "X lies in Y.": 0.5,
                "Y lies in X.": 0.2,
                "X liegt in Y.": 0.1,
                "X is in Y.": 0.1,
            },
            "X ist in Y.": {"X sits in Y": 0.6, "X lies in Y.": 0.1, "It is in Y.": 0.2},
            "X good Y": {"X gut Y": 1},
            "X gut Y": {"X best Y": 1},
        }
    )
    monkeypatch.setattr(back_translation.Translators, "through", lambda self, pivot: (book, book))


def test_round_trips_on_a_worked_example(phrasebook):
    found = ps.generate("[X] is in [Y] .", [ps.BackTranslation(pivots=["de"])])
    assert [(each["template"], each["score"]) for each in found] == [
        ("[X] is in [Y] .", None),
        ("[X] lies in [Y] .", pytest.approx(0.6 * 0.5 + 0.3 * 0.1)),
        ("[X] sits in [Y] .", pytest.approx(0.3 * 0.6)),
    ]


@pytest.mark.parametrize("budget", [None, 500])
def test_the_best_rival_is_paraphrased_within_the_budget(phrasebook, budget):
    result = ps.search(
        Simulated({"good": 0.6, "best": 0.95, "seed": 0.8}, 0.1),
        "[X] seed [Y]",
        prompts=tagged("poor", "good", "bad"),
        generators=[ps.BackTranslation(of="best")],
        train=facts(200),
        answers=CITIES,
        without_seed=True,
        budget=budget,
    )
    assert (result.prompts[0].template, result.prompts[0].source) == (
        "[X] best [Y]",
        "given>back-translation",
    )
    assert (result.prompts[-1].source, result.prompts[-1].score, result.prompts[-1].weight) == (
        "seed",
        None,
        0,
    )
    assert result.cost.choosing <= (budget or 3000)


def test_the_commands_print_a_prompt_file_or_json(cli, phrasebook):
    assert cli("augment", SEED, "--generators", "positioning,subordination").stdout.splitlines() == FORMS
    prompts = json.loads(cli("paraphrase", "[X] is in [Y] .", "--json").stdout)["prompts"]
    assert [list(each) for each in prompts] == [["template", "source", "score", "weight"]] * 3
    for arguments, problem in [
        (["augment", SEED], "--train"),
        (["paraphrase", SEED, "--beams", 99], "less than or equal to 20"),
    ]:
        ran = cli(*arguments)
        assert (ran.exit_code, problem in ran.stderr) == (2, True)


@pytest.mark.real
def test_without_opus_mt_the_stand_ins_give_well_formed_paraphrases(monkeypatch, tmp_path):
    monkeypatch.setattr(translation, "OPUS", (str(tmp_path / "en-{}"), str(tmp_path / "{}-en")))
    with pytest.warns(ps.PromptsearchWarning, match="opus-mt cannot be loaded"):
        _, *found = variants("[X] is located in [Y] .", ps.BackTranslation(pivots=["de"]))
    assert len(found) >= 8
    assert {"[X] lies in [Y] .", "[X] is situated in [Y] ."} <= set(found)
    assert not {"[Y] is in [X] .", "[Y] lies in [X] ."} & set(found)
    with pytest.raises(ps.ModelError, match="No translation through 'ja'"):
        variants(SEED, ps.BackTranslation(pivots=["ja"]))


@pytest.mark.real
def test_a_translation_s_probability_is_that_of_plain_transformers():
    name = translation.STAND_INS[0]
    out, _ = translation.Translators([name, name], Meter(MemoryCache())).through("de")
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    translations = out.translate("X is located in Y.", 4)
    assert "X liegt in Y." in translations
    for text, score in translations.items():
        pair = tokenizer(
            "translate English to German: X is located in Y.", text_target=text, return_tensors="pt"
        )
        with torch.no_grad():
            assert score == pytest.approx(-model(**pair).loss.item() * pair["labels"].shape[1], abs=1e-3)
