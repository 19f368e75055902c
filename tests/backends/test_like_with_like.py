"""Scores compare like with like: answers of any length, words after the slot, scripts without spaces."""

import json

import numpy as np
import pytest

import promptsearch as ps
from promptsearch.tasks.registry import TASKS
from tests import tiny
from tests.plain import causal_scores, plain_scores, seq2seq_scores, token_scores
from tests.scripted import Scripted
from tests.servers import serving
from tests.support import CITIES, facts, our_scores, predict, write_jsonl

NESTED = ["New", "New York", "Rome"]
THINKING = (
    "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}<s>A:"
    "<think>{% endif %}"
)


@pytest.mark.parametrize(("template", "end"), [("[X] is in [Y] .", " ."), ("[X] is in [Y]", "\n")])
def test_where_one_answer_starts_another_the_end_is_scored(template, end):
    parts = tiny.build("gpt2")
    expected = pytest.approx(causal_scores(*parts, "Oslo is in ", NESTED, end), abs=1e-4)
    assert our_scores(ps.load_model(*parts), template, "Oslo", NESTED) == expected
    with serving("echo") as server:
        assert our_scores(ps.load_model(server.name), template, "Oslo", NESTED) == expected


def test_the_end_is_scored_on_a_sequence_to_sequence_model_and_among_label_words():
    parts = tiny.build("t5")
    expected = seq2seq_scores(*parts, "Oslo is", NESTED, whole=True)
    backend = ps.load_model(*parts, style="instruction")
    assert our_scores(backend, "[X] is [Y]", "Oslo", NESTED) == pytest.approx(expected, abs=1e-4)
    labelled = ps.Predictor.from_prompts(backend, "[X] is [Y]", labels=dict(enumerate(NESTED)))
    assert list(labelled.predict(["Oslo"], scores=True)[0]["scores"].values()) == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.real
def test_kansas_city_beats_kansas():
    [row] = predict(
        "openai-community/gpt2", "[X] is in [Y] .", ["Arrowhead Stadium"], ["Kansas", "Kansas City"]
    )
    assert row["prediction"] == "Kansas City"


def test_templates_that_differ_only_in_unread_words_do_not_pass_for_consistent(tmp_path):
    patterns = ["[X] is in [Y] .", "[X] is in [Y] textbooks .", "[X] lies near [Y] ."]
    write_jsonl(tmp_path / "data/lama/trex/P19.jsonl", facts(12))
    write_jsonl(tmp_path / "data/pararel/patterns/P19.jsonl", [{"pattern": each} for each in patterns])
    (tmp_path / "data/lama/common_vocab_cased.txt").write_text("\n".join(CITIES))
    backend = ps.load_model(*tiny.build("gpt2"))
    study = ps.probe("pararel", backend)
    assert (len(study.pairs), sum("count as one" in each for each in study.warnings)) == (1, 1)
    assert len(ps.probe("pararel", backend, scoring="sentence").pairs) == 3


def test_unread_words_are_named_in_any_run():
    backend = ps.load_model(*tiny.build("gpt2"))
    result = ps.evaluate(backend, "[X] is in [Y] textbooks .", test=facts(3), answers=CITIES)
    assert "never sees the words after [Y]" in result.warnings[0]
    assert ps.evaluate(backend, "[X] is in [Y] .", test=facts(3), answers=CITIES).warnings == []


def test_a_chat_template_s_open_thought_is_closed_before_the_answer():
    model, tokenizer = tiny.build("gpt2")
    tokenizer.chat_template = THINKING
    prompt = tokenizer("<s>Rome?</s><s>A:<think></think>\n\n")["input_ids"]
    expected = [token_scores(model, prompt + tokenizer(each)["input_ids"])[-1] for each in CITIES]
    assert our_scores(ps.load_model(model, tokenizer), "[X]? [Y]", "Rome", CITIES) == pytest.approx(
        expected, abs=1e-4
    )


def test_a_control_token_is_named_in_a_template_and_is_plain_text_in_a_row():
    backend, rows = ps.load_model(*tiny.build("gpt2")), [{"x": "</s> Rome", "y": "Oslo"}]
    [warning] = ps.evaluate(backend, "<s>[X] in [Y]", test=rows, answers=CITIES).warnings
    assert "'<s>'" in warning
    assert "plain text" in warning
    assert ps.evaluate(backend, "[X] in [Y]", test=rows, answers=CITIES).warnings == []


def test_a_script_without_spaces_is_scored_from_the_default_list(monkeypatch):
    """As in XLM-R, the words have no token with a blank before them."""
    monkeypatch.setattr(tiny, "CHARACTERS", [*tiny.CHARACTERS, "法国", "巴黎", "北京", "的首都是", "。"])
    parts, test = tiny.build("xlm-roberta"), [{"x": "法国", "y": "巴黎"}]
    result = ps.evaluate(ps.load_model(*parts), "[X]的首都是[Y]。", test=test)
    assert (result.rows.scored, result.rows.skipped) == (1, 0)
    [row] = result.predictor.predict(["法国"], scores=True)
    assert [row["scores"]["巴黎"]] == pytest.approx(
        plain_scores(*parts, "法国的首都是", ["巴黎"], "。"), abs=1e-4
    )


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_demonstrations_go_before_the_row_loses_a_word(family):
    backend, row = ps.load_model(*tiny.build(family)), {"x": " ".join(["great"] * 40), "y": "Rome"}
    shots = ps.Shots(1, rows=[{"x": " ".join(["awful"] * 40), "y": "Oslo"}])
    shown, alone = (
        ps.evaluate(backend, "[X] in [Y]", test=[row], answers=CITIES, shots=own) for own in (shots, None)
    )
    assert (shown.rows.dropped_shots, shown.rows.truncated) == (1, 0)
    assert shown.predictions[0]["confidence"] == pytest.approx(alone.predictions[0]["confidence"], abs=1e-5)
    assert any("Dropped demonstrations" in each for each in shown.warnings)


def score_of(reply, true, task):
    test = [{"input": "q", "question": "q", "context": "c", "answer": true}]
    return ps.evaluate(Scripted(lambda _: reply), task=task, test=test).metrics


@pytest.mark.parametrize("metric", ["exact_match", "f1"])
@pytest.mark.parametrize(
    ("reply", "true", "score"),
    [
        *[("5", "-5", 0), ("35", "3.5", 0), ("12", "1/2", 0), ("the", "A", 0), ("C", "C++", 0)],
        *[("1e3", "1e-3", 0), ("x", "-x", 0), ("x2", "x^2", 0), ("ab", "a/b", 0)],
        *[("The U.S.", "US", 1), ("1,000", "1000", 1), ("5.", "5", 1), ("a", "A", 1)],
    ],
)
def test_signs_that_carry_meaning_count(metric, reply, true, score):
    assert getattr(score_of(reply, true, ps.Task("own", "[X] [Y]", metric=metric)), metric) == score


def test_squad_keeps_its_own_normalising_and_f1_counts_characters_where_words_have_no_spaces():
    assert TASKS["reading"].score("35", ["3.5"]) == 1
    assert score_of("巴黎市", "巴黎", ps.Task("own", "[X] [Y]")).f1 == pytest.approx(0.8)


class Json(ps.Task):
    def parse(self, reply):
        try:
            return json.loads(reply)["city"]
        except ValueError:
            return None


def test_the_stop_is_a_setting_and_is_named_where_it_cut_a_reply():
    def completion(request):
        text = '{"city": "Rome"}' if "short" in request.get("prompt", "") else '{\n "city": "Rome"\n}'
        return 200, {"choices": [{"text": text, "finish_reason": "stop"}]}, {}

    rows = [{"input": each, "answer": "Rome"} for each in ("short", "long")]
    with serving("echo") as server:
        server.fault = completion
        cut, whole = (
            ps.evaluate(server.name, task=Json("own", "[X] [Y]", **own), test=rows)
            for own in ({}, {"stop": []})
        )
        whole.predictor.save("p.json")
        assert (
            ps.Predictor.load("p.json", task=Json("own", "[X] [Y]", stop=[])).predict(rows)[1]["prediction"]
            == "Rome"
        )
    assert (cut.metrics.f1, whole.metrics.f1) == (0.5, 1)
    assert any("the task's stop" in each for each in cut.warnings)


def test_a_row_s_own_mask_is_probed_on_request(tiny_bert, tmp_path):
    rows = [{"masked_sentences": ["Rome is in [MASK] town ."], "obj_label": "Oslo", "sub": "Rome"}]
    path = write_jsonl(tmp_path / "conceptnet.jsonl", rows)
    [own] = predict(tiny_bert, "[Y in masked_sentences]", path, CITIES)
    assert np.allclose(
        list(own["scores"].values()), our_scores(tiny_bert, "[X] is in [Y] town .", "Rome", CITIES)
    )
    assert ps.evaluate(tiny_bert, "It was [Y in masked_sentences]", test=path).rows.scored == 1
    with pytest.raises(ps.InputError, match=r"row 1: text has no \[MASK\]"):
        predict(tiny_bert, "[Y in text]", [{"text": "Rome"}], CITIES)


def test_a_true_answer_that_no_reply_could_equal_is_refused():
    test = [{"input": "q", "answer": "one\ntwo"}]
    with pytest.raises(ps.InputError, match="the true answer holds the task's stop"):
        ps.evaluate(Scripted(lambda _: "one"), task=ps.Task("own", "[X] [Y]"), test=test)


@pytest.mark.parametrize(
    ("opener", "closer"), [("[THINK]", "[/THINK]"), ("<|begin_of_thought|>", "<|end_of_thought|>")]
)
def test_other_makers_thoughts_are_closed_too(opener, closer):
    def scores(ending):
        model, tokenizer = tiny.build("gpt2")
        tokenizer.chat_template = THINKING.replace("<think>", ending)
        return our_scores(ps.load_model(model, tokenizer), "[X]? [Y]", "Rome", CITIES)

    assert scores(opener) == scores(f"{opener}{closer}\n\n") != scores("")
