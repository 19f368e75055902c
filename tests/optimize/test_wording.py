"""Which generated templates for facts reach the race, and which generators write them by default."""

import pytest

import promptsearch as ps
from tests import tiny
from tests.support import CITIES, Proposer, Simulated, facts, search

PEOPLE = {
    "P19": "Franz Kafka/Prague, Oscar Wilde/Dublin, Edith Piaf/Paris, Franz Schubert/Vienna",
    "P27": "Yoko Ono/Japan, Edith Piaf/France, Ayrton Senna/Brazil, Sophia Loren/Italy",
    "P106": "John Major/politician, Cary Grant/actor, Bob Woodward/journalist, Erik Satie/composer",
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


@pytest.mark.parametrize(
    ("proposal", "fault"),
    [
        ("[Y] is the capital of [X] .", "inverse"),
        ("The capital city of [X] is [Y] .", "inverse"),
        ("[X] is not the capital of [Y] .", "inverse"),
        ("[X] is a born in [Y] .", "ungrammatical"),
        ("[Y] s national capital is [X] .", "ungrammatical"),
        ("[X] is capital of [Y] .", "ungrammatical"),
        ("[Y] capital [X] .", "ungrammatical"),
        ("and [X] is the capital of [Y] .", "ungrammatical"),
        ("[X] is is the capital of [Y] .", "ungrammatical"),
    ],
)
def test_the_rules_drop_and_count_a_faulty_wording(proposal, fault):
    sound = ["The capital of [Y] is [X] .", "[X] is [Y] 's capital ."]
    kept, result = admitted(Any({}), "[X] is the capital of [Y] .", [proposal, *sound])
    assert (kept, result.generation["screened"][f"dropped_{fault}"]) == (sound, 1)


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


def test_the_letters_of_an_abbreviation_are_not_stray():
    sound = ["[X] is in the U.S. state of [Y] ."]
    assert admitted(Any({}), "[X] is in [Y] .", sound)[0] == sound


def test_a_generator_that_declares_nothing_and_a_baseline_in_another_language_are_left_alone(tiny_bert):
    result = search(tiny_bert, generators=[Proposer("[Y] s [X]")], prompts=None, limit=2)
    assert "[Y] s [X]" in [prompt.template for prompt in result.prompts]
    assert admitted(tiny_bert, "[X] liegt in [Y] .", ["[X] bei [Y] ."])[0] == ["[X] bei [Y] ."]


@pytest.mark.real
@pytest.mark.parametrize(
    ("relation", "baseline", "sound", "faulty"),
    [
        ("P19", "[X] was born in [Y] .", "[X] is a native of [Y] .", "[X] is born here in [Y] ."),
        ("P27", "[X] is [Y] citizen .", "[X] is a citizen of [Y] .", "[X] is a language of [Y] ."),
        ("P106", "[X] is a [Y] by profession .", "[X] was a [Y] .", "The father of [X] is [Y] ."),
    ],
)
def test_bert_tells_a_paraphrase_from_a_sentence_on_something_else(relation, baseline, sound, faulty):
    rows = [
        dict(zip(("subject", "object"), fact.split("/"), strict=True))
        for fact in PEOPLE[relation].split(", ")
    ]
    options = {"test": [rows[0] | {"subject": "Ann Lee"}], "answers": "train"}
    assert admitted("google-bert/bert-base-cased", baseline, [sound, faulty], rows, **options)[0] == [sound]


@pytest.mark.real
@pytest.mark.parametrize("attested", [False, True])
def test_other_ways_to_say_where_a_place_lies_are_on_the_topic(attested, monkeypatch):
    monkeypatch.setattr(Screened, "attested", attested, raising=False)
    places = {"Akron": "Ohio", "Amarillo": "Texas", "Fresno": "California", "Tampa": "Florida"}
    rows = [{"subject": town, "object": state} for town, state in places.items()]
    proposals = [
        "[X] is a city in the state of [Y] .",
        "[X] is a suburb of [Y] .",
        "[X] was founded in [Y] .",
    ]
    options = {"test": [{"subject": "Dayton", "object": "Ohio"}], "answers": "train"}
    kept, _ = admitted("google-bert/bert-base-cased", "[X] is a place in [Y] .", proposals, rows, **options)
    assert kept == proposals[: 1 + attested]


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
    assert list(masked.generation) == ["mining", "infilling", "type-words", "edits"]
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


def test_mining_alone_is_left_as_it_was_published(tiny_bert, monkeypatch):
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    corpus = [f"{row['subject']} suburb {row['object']} ." for row in facts(30)]
    options = {"corpus": corpus, "train": facts(30), "test": facts(2, 100), "answers": CITIES}
    alone, joined = (
        ps.search(tiny_bert, "[X] is [Y]", generators=named, **options).generation["mining"]
        for named in (["mining"], ["mining", "default"])
    )
    assert ("dropped_ungrammatical" in alone, joined["dropped_ungrammatical"]) == (False, 1)
