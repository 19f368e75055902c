"""Which generated templates for facts reach the race, and which generators write them by default."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from transformers import AutoModelForMaskedLM, AutoModelForSequenceClassification, AutoTokenizer

import promptsearch as ps
from promptsearch.config.files import read_toml, shipped_recipes
from promptsearch.optimize.meaning import MeaningCheck
from promptsearch.report.summary import method_lines
from promptsearch.scoring.cache import MemoryCache, ScoreCache
from promptsearch.scoring.meter import Meter
from promptsearch.scoring.scorer import Scorer
from promptsearch.template import Template
from tests import tiny
from tests.support import CITIES, SEARCH_RECIPES, Proposer, Simulated, facts, search, tagged

PEOPLE = {
    "P19": "Franz Kafka/Prague, Oscar Wilde/Dublin, Edith Piaf/Paris, Franz Schubert/Vienna",
    "P27": "Yoko Ono/Japan, Edith Piaf/France, Ayrton Senna/Brazil, Sophia Loren/Italy",
}


class Screened(Proposer):
    screened = needs_word_model = True


class Any(Simulated):
    def logits(self, text, answers):
        return super().logits("s1 any", answers)


def admitted(backend, baseline, proposals, train=None, **options):
    rows = {"train": train or facts(8), "test": facts(2, 100), "answers": CITIES} | options
    result = ps.search(backend, baseline, generators=[Screened(*proposals)], **rows)
    return [prompt.template for prompt in result.prompts if prompt.template != baseline], result


class Ladder:
    """To it "good" and "fair" say what "seed" says, "best" says more, and any other word something else."""

    def entailment_log_odds(self, pairs, memo):
        says = {"seed": {1}, "good": {1}, "fair": {1}, "best": {1, 2}}
        meanings = ([says.get(text.split()[1], {3}) for text in pair] for pair in pairs)
        return np.array([5 if first >= second else -5 for first, second in meanings])


@pytest.fixture
def judged(monkeypatch):
    monkeypatch.setattr("promptsearch.optimize.meaning.load_judge", Ladder)

    def run(skills=None, **options):
        model = Simulated(skills or {"seed": 0.2, "fair": 0.3, "good": 0.6, "best": 0.8, "other": 0.95})
        written = {"prompts": None, "generators": [Screened(*tagged("fair", "good", "best", "other"))]}
        return search(model, train=facts(400), demonstrations=0, **written | options)

    return run


def test_the_baseline_with_added_words_may_be_a_member_but_is_not_the_best_prompt(judged):
    padded = "[X] good seed [Y]"
    result = judged(generators=[Screened(padded)])
    assert (padded in result.predictor.prompts, result.best_prompt.template) == (True, "[X] seed [Y]")


@pytest.mark.parametrize(
    ("wording", "dropped"),
    [
        ("same", {"best": "narrower", "other": "other_meaning"}),
        (None, {"other": "other_meaning"}),
        ("any", {}),
    ],
)
def test_the_wording_decides_what_enters_and_the_best_prompt_is_always_the_same_in_meaning(
    judged, wording, dropped
):
    result = judged(wording=wording)
    assert {one.template.split()[1]: one.reason for one in result.dropped} == dropped
    assert {prompt.template.split()[1] for prompt in result.prompts}.isdisjoint(dropped)
    assert (result.best_prompt.template, result.best_prompt.meaning) == ("[X] good [Y]", "same")


def test_the_users_own_prompts_are_marked_and_never_dropped(judged):
    result = judged(prompts=tagged("best", "other"), generators=None, ensembler="top-k")
    assert {prompt.template.split()[1]: prompt.meaning for prompt in result.prompts} == {
        "seed": "same",
        "best": "narrower",
        "other": "other",
    }
    assert result.best_prompt.template == "[X] seed [Y]"


def test_the_best_prompt_is_the_baseline_unless_validation_supports_another(judged):
    result = judged({"seed": 0.5, "fair": 0.4, "good": 0.4, "best": 0.9})
    assert result.gain.low > 0
    assert result.best_prompt.template == "[X] seed [Y]"


def test_a_best_prompt_that_is_no_member_is_tested_and_exported(judged):
    result = judged(ensembler="top-1")
    assert list(result.predictor.prompts) == ["[X] best [Y]"]
    best = result.best_prompt
    alone = ps.evaluate(result.predictor.backend, best.template, test=facts(200, 1000), answers=CITIES)
    assert (best.template, best.weight, best.test_accuracy) == ("[X] good [Y]", 0, alone.metrics.accuracy)
    with pytest.warns(ps.PromptsearchWarning, match="lacks the ensemble's 1 other member"):
        assert ps.export(result, "text") == "{input} good"


def test_a_plain_result_is_one_prompt_with_the_same_meaning(judged):
    result = judged(plain=True)
    assert list(result.predictor.prompts) == [result.best_prompt.template] == ["[X] good [Y]"]


def test_the_page_lists_what_was_dropped_and_why(judged):
    judged().save("run")
    assert re.search(
        r"(?s)\[X\] other \[Y\]<.{1,200}with another meaning", Path("run/report.html").read_text()
    )


def test_where_meaning_cannot_be_checked_the_run_says_so(monkeypatch):
    def refuse():
        raise ps.ModelError("No connection.")

    monkeypatch.setattr("promptsearch.optimize.meaning.load_judge", refuse)
    options = {"train": facts(40), "demonstrations": 0}
    _, german = admitted(Any({}), "[X] liegt in [Y] .", ["[X] bei [Y] ."], **options)
    assert "Meaning: not checked, since the entailment model knows only English" in method_lines(german)
    kept, english = admitted(Any({}), "[X] is in [Y] .", ["[X] is near [Y] ."], **options)
    assert kept == ["[X] is near [Y] ."]
    assert "The meaning of the templates is not checked. No connection." in english.warnings


def test_a_question_is_english_and_has_its_meaning_checked(monkeypatch):
    monkeypatch.setattr("promptsearch.optimize.meaning.load_judge", Ladder)
    _, result = admitted(Any({}), "Where did [X] die? [Y]", ["[X] seed lies in [Y] ."])
    assert result.meaning_unchecked is None
    assert [one.reason for one in result.dropped] == ["other_meaning"]


@pytest.mark.parametrize("fragment", ["[Y] capital [X] .", "and [X] is the capital of [Y] ."])
def test_a_fragment_is_dropped(fragment):
    sound = ["The capital of [Y] is [X] .", "[X] is [Y] 's capital ."]
    kept, result = admitted(Any({}), "[X] is the capital of [Y] .", [fragment, *sound])
    assert (kept, result.generation["screened"]["dropped_ungrammatical"]) == (sound, 1)


@pytest.mark.parametrize(
    ("aside", "sentence"),
    [
        ("[X] , made by [Y] .", "[X] is made by [Y] ."),
        ("[X] , born in [Y] .", "[X] was born in [Y] ."),
        ("[X] , a town in [Y] .", "[X] is a town in [Y] ."),
        ("[X] , which lies in [Y] .", "[X] lies in [Y] ."),
    ],
)
def test_a_fact_that_is_stated_in_passing_becomes_a_sentence(aside, sentence):
    assert admitted(Any({}), "[X] is near [Y] .", [aside])[0] == [sentence]


def test_a_generator_that_declares_nothing_and_a_baseline_in_another_language_are_left_alone(tiny_bert):
    result = search(tiny_bert, generators=[Proposer("[Y] s [X]")], prompts=None, limit=2)
    assert "[Y] s [X]" in [prompt.template for prompt in result.prompts]
    assert admitted(tiny_bert, "[X] liegt in [Y] .", ["[X] bei [Y] ."])[0] == ["[X] bei [Y] ."]


@pytest.mark.real
@pytest.mark.parametrize(
    ("baseline", "fact", "meanings"),
    [
        (
            "[X] crosses the [Y] .",
            ("Tower Bridge", "Thames"),
            {"[X] spans the [Y] .": "same", "[X] is named after the [Y] .": "other"},
        ),
        (
            "[X] is owned by [Y] .",
            ("YouTube", "Google"),
            {"[Y] owns [X] .": "same", "[X] owns [Y] .": "other"},
        ),
        (
            "[X] is a citizen of [Y] .",
            ("Ann Lee", "Canada"),
            {
                "[X] holds the citizenship of [Y] .": "same",
                "[X] is a lawyer and a citizen of [Y] .": "narrower",
                "[X] is a lawyer in [Y] .": "other",
                "[X] is not a citizen of [Y] .": "other",
            },
        ),
    ],
)
def test_the_entailment_model_tells_a_paraphrase_from_a_sentence_on_something_else(baseline, fact, meanings):
    check = MeaningCheck(Template(baseline), [fact], Scorer(Any({}), ScoreCache(gigabytes=0)))
    assert {one.text: kind for one, kind in check.meanings(list(map(Template, meanings))).items()} == meanings


@pytest.mark.real
def test_bert_finds_a_garbled_sentence_far_less_likely(bert):
    people = [tuple(fact.split("/")) for fact in PEOPLE["P27"].split(", ")[:2]]
    check = MeaningCheck(Template("[X] is a citizen of [Y] ."), people, Scorer(bert, ScoreCache(gigabytes=0)))
    sound, garbled = Template("[X] was born in [Y] ."), Template("[X] is citizens peoples [Y] .")
    assert check.ungrammatical([sound, garbled]) == [garbled]
    assert check.likelihood(Template("[X] is a native of [Y] .")) > -4
    assert check.likelihood(Template("[X] is a citizen at [Y] .")) < -4


@pytest.mark.real
def test_the_likelihood_of_a_template_is_the_pseudo_log_likelihood_of_plain_transformers(bert):
    model, tokenizer = (kind.from_pretrained(bert.name) for kind in (AutoModelForMaskedLM, AutoTokenizer))

    def likelihood(*words):
        total = 0
        for place, word in enumerate(words):
            text = " ".join(["Yoko Ono", *words[:place], "[MASK]", *words[place + 1 :], "."])
            ids = tokenizer(text, return_tensors="pt").input_ids
            logprobs = model(ids).logits[ids == tokenizer.mask_token_id].log_softmax(-1)[0]
            total += logprobs[tokenizer.convert_tokens_to_ids(word)].item()
        return total

    scorer = Scorer(bert, ScoreCache(gigabytes=0))
    check = MeaningCheck(Template("[X] lives in [Y] ."), [("Yoko Ono", "Japan")], scorer)
    expected = likelihood("was", "born", "in", "Japan") - likelihood("lives", "in", "Japan")
    assert check.likelihood(Template("[X] was born in [Y] .")) == pytest.approx(expected, abs=0.05)


def test_the_log_odds_of_entailment_are_those_of_plain_transformers(tmp_path):
    folder = tiny.save_entailment(tmp_path / "model")
    model, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
    )
    pairs = [("Oslo is a town", "Oslo is great"), ("Rome", "Rome is in the town of Paris")]
    ours = ps.load_model(folder).entailment_log_odds(pairs, Meter(MemoryCache()))
    place = model.config.label2id["ENTAILMENT"]
    shares = [
        model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[0, place].item() for pair in pairs
    ]
    assert expit(ours) == pytest.approx(shares, abs=1e-5)


@pytest.mark.real
def test_type_words_and_spans_say_what_the_answer_is(monkeypatch):
    rows = [
        dict(zip(("subject", "object"), fact.split("/"), strict=True)) for fact in PEOPLE["P19"].split(", ")
    ]
    generators = [ps.TypeWords(), ps.Spans("google-t5/t5-small", beams=4)]
    made = ps.generate("[X] was born in [Y] .", generators, model="google-bert/bert-base-cased", train=rows)
    assert "[X] was born in the city of [Y] ." in [prompt["template"] for prompt in made]
    spans = [prompt["template"] for prompt in made if "spans" in prompt["source"]]
    assert (len(spans) >= 4, any(" in [Y]" in template for template in spans)) == (True, True)
    monkeypatch.setattr("promptsearch.backends.span_filling.SpanFiller._filled", pytest.fail)
    again = ps.generate("[X] was born in [Y] .", generators, model="google-bert/bert-base-cased", train=rows)
    assert again == made


@pytest.mark.slow
def test_a_corpus_joins_the_default_generators_which_load_no_second_model_for_a_causal_one(
    tiny_bert, monkeypatch
):
    monkeypatch.setattr("promptsearch.scoring.helpers.load_model", pytest.fail)
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    corpus = [f"{row['subject']} lies near {row['object']} ." for row in facts(30)]
    options = {"corpus": corpus, "train": facts(30), "test": facts(2, 100), "answers": CITIES}
    masked, causal = (
        ps.search(model, "[X] is in [Y]", **options)
        for model in (tiny_bert, ps.load_model(*tiny.build("gpt2")))
    )
    assert list(masked.generation) == ["mining", "infilling", "type-words"]
    assert list(causal.generation) == ["mining"]


def test_thorough_goes_on_without_a_default_generator_whose_model_does_not_load(tiny_bert, monkeypatch):
    def refuse(*given):
        raise ps.ModelError("No connection.")

    monkeypatch.setattr("promptsearch.generators.spans.SpanFiller", refuse)
    monkeypatch.setattr("promptsearch.generators.back_translation.Translators", refuse)
    options = {"train": facts(24), "test": facts(2, 100), "answers": CITIES, "rounds": 1, "controls": "none"}
    result = ps.search(tiny_bert, "[X] is in [Y]", preset="thorough", **options)
    failed = [line.split()[2] for line in result.warnings if "goes on without it. No connection." in line]
    assert failed == ["back-translation", "spans"]
    with pytest.raises(ps.ModelError, match="No connection"):
        ps.search(tiny_bert, "[X] is in [Y]", generators=["spans"], **options)


@pytest.mark.parametrize("recipe", [name for name in SEARCH_RECIPES if name.startswith("lpaqa")])
def test_the_published_recipes_take_any_wording_and_no_demonstrations(recipe):
    settings = read_toml(shipped_recipes()[recipe])
    assert (settings["wording"], settings["demonstrations"]) == ("any", 0)
