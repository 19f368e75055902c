"""Judging free replies: our metrics, a user's own, and the label that a reply names."""

import json
import threading

import pytest

import promptsearch as ps
from promptsearch.text.replies.labels import named_in
from tests.chat_servers import PROMPT, Assistant, tickets
from tests.support import write_jsonl

ECHO = [{"role": "user", "content": "[X]"}]
INTENTS = ["play music", "get weather", "spam", "not spam", "A", "no", "C++", "天气"]


def echoing():
    return Assistant(lambda messages: messages[-1]["content"])


@pytest.mark.parametrize(
    ("metric", "reply", "answer", "score"),
    [
        (None, "The Alps.\n", ["Andes", "alps"], 1),
        (None, "It is the Alps.", "Alps", 0),
        (None, '```json\n{"b": [1, 2.0], "a": "X"}\n```', {"a": "x", "b": [1, 2]}, 1),
        ("exact-match", '{"a": "x", "b": [2, 1]}', '{"a": "x", "b": [1, 2]}', 0),
        ("f1", "high Alps", "Alps", 2 / 3),
        ("contains", "Surely it is\nNew York's pride.", "new york", 1),
        ("contains", "It is 3.5", "3", 0),
        ("number", "3 + 4 is 7, so -$1,200.50.", "#### -1200.5", 1),
        ("number", "pages 3-4", 4, 1),
        ("number", "seven", 7, 0),
        ("json", 'Here: {"a": 1, "b": null, "c": 3, "d": 0}', {"a": 1, "b": None, "c": "4", "e": 0}, 0.5),
        ("json", '{"a": 1', {"a": 1}, 0),
        ("json.city", '{"city": "rome", "why": "?"}', "Rome", 1),
        ("json.tags", '{"tags": ["a", "b"]}', ["a", "b"], 1),
    ],
)
def test_our_metrics(metric, reply, answer, score):
    result = ps.evaluate(echoing(), ECHO, test=[{"input": reply, "answer": answer}], metric=metric)
    assert result.score_of(result.metrics) == pytest.approx(score)


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ("Sure! **Play music**.", "play music"),
        ("<think>Maybe get weather.</think>\nPLAY_MUSIC", "play music"),
        ("It could be get weather or spam. The answer is: play music, I think.", "play music"),
        ("Play music\n\nIt has nothing on get weather.", "play music"),
        ('{"spam": "not spam"}', "not spam"),
        ("This is not spam.", "not spam"),
        ("It isn't get weather but play-music", "play music"),
        ("A request to get weather, no doubt", "get weather"),
        ("I pick (A).", "A"),
        ("It is in C++.", "C++"),
        ("这是天气问题", "天气"),
        ("Either play music or get weather.", None),
        ("Not play music.", None),
        ("Spammers display musicals", None),
    ],
)
def test_the_label_that_a_reply_names(reply, named):
    found = [INTENTS[place] for place in named_in(reply, INTENTS)]
    assert (found[0] if len(found) == 1 else None) == named


def test_a_function_gets_each_reply_once_with_its_row_and_needs_no_answers():
    seen = []

    def metric(reply, row):
        seen.append((reply, row))
        return len(reply) / row["most"], "Longer."

    rows = [{"text": "ab", "most": 4}, {"text": "abcd", "most": 4}]
    result = ps.evaluate(echoing(), ECHO, test=rows, metric=metric)
    assert (result.metrics.score, result.metrics.accuracy) == (0.75, 0.5)
    assert seen == [("ab", rows[0]), ("abcd", rows[1])]
    assert result.predictions[0]["feedback"] == "Longer."


@pytest.mark.parametrize("metric", [lambda reply, row: 2, lambda reply, row: None, lambda reply, row: 1 / 0])
def test_a_failing_function_is_no_score(metric):
    with pytest.raises(ps.InputError, match="the reply 'a' to row 1"):
        ps.evaluate(echoing(), ECHO, test=["a"], metric=metric)


def test_a_metric_is_refused_beside_labels():
    with pytest.raises(ps.InputError, match="judges free replies"):
        ps.evaluate(echoing(), ECHO, test=tickets(3), labels="billing,delivery", metric="f1")


def test_a_named_function_is_imported_only_when_the_user_names_it(tmp_path):
    (tmp_path / "own_judge.py").write_text("def right(reply, row):\n    return reply == row['label']\n")
    rows = write_jsonl(tmp_path / "rows.jsonl", tickets(60))
    found = ps.search(Assistant(), PROMPT, train=rows, metric="own_judge:right", budget=200)
    found.save("run")
    predictor = ps.Predictor.load("run", Assistant())
    assert predictor.predict(["ticket 1 on my parcel"])[0]["prediction"] == "delivery"
    (tmp_path / "a.toml").write_text(
        f"metric = 'own_judge:right'\ntemplate = {json.dumps(found.recipe.template, ensure_ascii=False)}"
    )
    for stored in (
        lambda **given: ps.evaluate(predictor, test=rows, **given),
        lambda **given: ps.run_recipe("run", model=Assistant(), **given),
        lambda **given: ps.run_recipe("a.toml", model=Assistant(), train=rows, budget=200, **given),
    ):
        with pytest.raises(ps.InputError, match="own_judge:right is code"):
            stored()
        assert stored(metric="own_judge:right").metrics.score == 1


@pytest.mark.filterwarnings("error:.*has no effect")
def test_a_metric_of_one_s_own_runs_in_threads_only_if_asked():
    rows, together, threads = [f"text {number}" for number in range(8)], threading.Barrier(4), set()

    def waiting(reply, row):
        together.wait(timeout=20)
        return reply == row["input"]

    def noting(reply, row):
        threads.add(threading.current_thread())
        return 1

    assert ps.evaluate(echoing(), ECHO, test=rows, metric=waiting, concurrency=4).metrics.score == 1
    ps.evaluate(echoing(), ECHO, test=rows, metric=noting)
    assert threads == {threading.current_thread()}
