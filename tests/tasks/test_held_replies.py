"""A tagging reply always parses, and names only text that is there."""

import json

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.records import Example
from promptsearch.tasks.builtin.tagging import ENTITIES, POS
from promptsearch.tasks.rows import TaskReader
from tests import tiny
from tests.chat_servers import ChatServer, address
from tests.scripted import SAMPLES, Scripted
from tests.servers import serving

ROWS = [
    {"tokens": ["Oslo", "is", "near", "Rome"], "tags": ["B-LOC", "O", "O", "B-LOC"]},
    {"tokens": ["It", "was", "Paris"], "tags": ["O", "O", "B-LOC"]},
]
AS_PARTS = [row | {"tags": ["NOUN"] * len(row["tokens"])} for row in ROWS]


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize("task", [ENTITIES, POS])
def test_every_right_answer_fits_its_form_and_is_read_back(task, as_json):
    [path] = SAMPLES.glob(f"{task.name}.*")
    rows = TaskReader(task=task).labelled(path)
    task = task.fitted(rows, None).asked([], has_braces=as_json)
    for row in map(task.prepared, rows):
        reply = task.written(row.answers[0])
        assert regex.fullmatch(task.form_for(row).pattern, reply)
        assert task.is_exact(task.read(reply, row), row)


@given(st.lists(st.sampled_from(["name", "type", "so", '"', "\\", "é", "{", ":"]), min_size=3, max_size=8))
def test_repeated_and_awkward_words_each_keep_their_tag(words):
    task, row = POS.asked([], has_braces=True), Example(" ".join(words))
    tags = [("NOUN", "VERB", "ADJ")[place % 3] for place in range(len(words))]
    reply = task.written(json.dumps(list(zip(words, tags, strict=True))))
    assert regex.fullmatch(task.form_for(row).pattern, reply)
    assert task.read(reply, row) == tuple(tags)


def test_a_tag_of_two_codes_takes_neither_s_place():
    rows = TaskReader(task=POS).labelled([{"tokens": ["tea", "x"], "tags": ["NN", "NN|SYM"]}])
    task = POS.fitted(rows, None)
    assert task.judge(task.read("tea: noun; x: symbol", rows[0]), rows[0]) == (1, 2)


@pytest.mark.parametrize(
    "reply", ["Reno: location", "Oslo: city", "Osl: location", "Sure! Oslo: location", "Oslo: location;"]
)
def test_other_text_and_other_types_do_not_fit(reply):
    form = ENTITIES.asked([], has_braces=False).form_for(Example("Oslo is near Rome"))
    assert regex.fullmatch(form.pattern, "near Rome: person; Oslo: location")
    assert not regex.fullmatch(form.pattern, reply)


def test_an_untrained_model_tags_every_word_unless_it_is_left_free(monkeypatch):
    monkeypatch.setattr(tiny, "MOST_TOKENS", 512)
    model = ps.load_model(*tiny.build("gpt2"))
    options = {"task": "pos", "test": AS_PARTS, "labels": "NOUN=town,VERB=is"}
    held = ps.evaluate(model, "As JSON: [X] [Y]", **options)
    assert (held.rows.unparsed, held.rows.outside, held.rows.unfinished) == (0, 0, 0)
    for row, asked in zip(held.predictions, AS_PARTS, strict=True):
        assert list(json.loads(row["reply"])) == asked["tokens"]
    with pytest.raises(ps.PromptsearchError, match="could be read"):
        ps.evaluate(model, "As JSON: [X] [Y]", scoring="reply", **options)


def test_a_template_with_a_format_of_its_own_is_not_held():
    class Watched(Scripted):
        def generate(self, clozes, decoding, memo):
            forms.extend(cloze.form for cloze in clozes)
            return super().generate(clozes, decoding, memo)

    for template, is_held in {"As JSON: [X] [Y]": True, "As name/type: [X] [Y]": False}.items():
        forms = []
        ps.evaluate(Watched(lambda text: "Oslo/location"), template, task="entities", test=ROWS)
        assert {form is not None for form in forms} == {is_held}


def test_a_server_gets_each_row_s_own_phrases_as_a_schema():
    with serving(ChatServer(lambda messages: '{"entities": []}')) as server:
        ps.evaluate(address(server), "As JSON: [X] [Y]", task="entities", test=ROWS)
    schemas = [each["response_format"]["json_schema"]["schema"] for each in server.requests[-2:]]
    items = [schema["properties"]["entities"]["items"]["properties"] for schema in schemas]
    assert sorted(item["entity"]["enum"] for item in items)[0] == [
        *("It", "It was", "It was Paris", "was", "was Paris", "Paris")
    ]
    assert items[0]["type"]["enum"] == ["location"]


@pytest.mark.real
@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"])
def test_a_small_model_copies_words_with_accents(model):
    rows = [{"tokens": ["Zoé", "left", "Köln", "."], "tags": ["PROPN", "VERB", "PROPN", "PUNCT"]}]
    predictor = ps.Predictor.from_prompts(model, task="pos")
    [row] = predictor.with_template(predictor.ensemble.templates[0]).predict(rows)
    assert [word for word, tag in row["prediction"] if tag] == rows[0]["tokens"]
