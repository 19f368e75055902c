"""Servers that differ and fail, as mocks on loopback."""

import json
import logging
import math
import threading
import time
import traceback

import pytest

import promptsearch as ps
from tests.plain import causal_scores
from tests.servers import serving
from tests.support import CITIES, facts, our_scores, predict, tagged, write_jsonl

KEY = "sk-secret-0123456789"


def failure(status, message="No.", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, {"Retry-After": "0.01"} | headers


def evaluate(model, template="[X] in [Y]", rows=4, **options):
    return ps.evaluate(model, template, test=facts(rows), answers=CITIES, controls="none", **options)


def scripted(server, lists):
    """The server lists `lists[the prompt's first word]`, and writes its first token."""

    def write(ids, most, top):
        listed = list(lists.get(server.parts[1].decode(ids).split()[0], {"a": -1.0}).items())
        return [(*listed[0], listed)]

    server.write = write
    return ps.load_model(server.name)


@pytest.mark.parametrize(
    ("habit", "requests", "can"),
    [
        ("echo", 1, "scores supplied text"),
        ("llama", 1, "lists the top 1000"),
        ("chat", 3, "lists the top 20"),
    ],
)
def test_the_first_reply_tells_what_a_server_can_do(serve, habit, requests, can):
    server = serve(habit)
    assert ps.load_model(server.name).settings()["server"].startswith(can)
    assert len(server.requests) == requests


def test_a_server_s_only_model_needs_no_name(serve):
    server = serve("echo")
    assert ps.load_model(server.url.removesuffix("/v1")).name == server.name
    server.models.append("other")
    with pytest.raises(ps.ModelError, match=r"#NAME\. It has 'tiny', 'other'"):
        ps.load_model(server.url)


def test_lists_give_the_model_s_scores_and_follow_an_answer_of_several_tokens(serve):
    server, answers = serve("llama"), [*CITIES, "New York", "New Delhi"]
    [row] = predict(ps.load_model(server.name), "[X] in [Y] .", ["Oslo"], answers)
    expected = dict(zip(answers, causal_scores(*server.parts, "Oslo in ", answers), strict=True))
    assert row["scores"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("template", "scoring"), [("[Y] is near [X]", "slot"), ("[X] in [Y]", "sentence")])
def test_a_server_that_ignores_echo_is_refused_before_any_work(serve, template, scoring):
    server = serve("llama")
    with pytest.raises(ps.ModelError, match="scores no supplied text"):
        evaluate(server.name, template, scoring=scoring)
    assert len(server.requests) == 1


def test_a_search_leaves_out_what_the_server_cannot_score(serve):
    prompts = [*tagged("was in"), "[Y] is near [X]"]
    result = ps.search(serve("llama").name, "[X] in [Y]", prompts=prompts, train=facts(8), answers=CITIES)
    assert (len(result.prompts), "Left out 1 given template" in result.warnings[0]) == (2, True)


@pytest.mark.parametrize("tokens", [["a"] * 8, ["a"]])
def test_one_null_for_eight_tokens_is_refused(serve, tokens):
    server = serve("echo")
    logprobs = {"tokens": tokens, "token_logprobs": [None]}
    reply = {"choices": [{"text": "a", "logprobs": logprobs}], "usage": {"prompt_tokens": 8}}
    server.fault = lambda request: (200, reply, {})
    assert "gives no log-probabilities" in ps.load_model(server.name).settings()["server"]


def test_an_echo_that_fails_later_is_an_error_and_no_score(serve):
    server = serve("echo")
    backend = ps.load_model(server.name)
    server.habit = "llama"
    with pytest.raises(ps.ModelError, match="did not score every token"):
        evaluate(backend)


def test_a_400_to_echo_is_not_repeated_and_the_message_names_what_the_server_can_do(serve):
    server = serve("echo")
    server.fault = lambda request: (
        request.get("echo") and failure(400, "echo and logprobs do not go together")
    )
    with pytest.raises(ps.ModelError, match="lists the top 5 tokens"):
        evaluate(server.name, scoring="sentence")
    assert [request.get("echo") for request in server.requests] == [True, None]


def test_an_unlisted_label_is_bounded_and_a_row_with_none_listed_is_wrong(serve):
    lists = {
        "both": {"great": -0.5, "awful": -1.5},
        "one": {"awful": -0.5, "so": -3.0, "great": -9999.0},
        "none": {"so": -0.1, "we": -3.0},
    }
    rows = [
        {"text": text, "label": label}
        for text, label in [("both", 1), ("one", 0), ("none", 0), ("none b", 1)]
    ]
    result = ps.evaluate(scripted(serve("chat"), lists), "[X] : [Y]", test=rows, labels="0=awful,1=great")
    assert [row["prediction"] for row in result.predictions] == ["1", "0", None, None]
    assert (result.rows.bounded, result.rows.undecided, result.metrics.accuracy) == (3, 2, 0.5)
    assert result.metrics.macro_f1 == pytest.approx(2 / 3)
    one, none = result.predictor.predict(["one", "none"], scores=True)
    assert (one["bounded"], one["scores"]["1"], none["prediction"]) == (
        ["1"],
        pytest.approx(-3, abs=0.01),
        None,
    )


def test_an_answer_is_not_cut_to_a_listed_first_piece(serve):
    backend = scripted(serve("chat"), {"a": {"New": math.log(0.6), "Rome": math.log(0.3)}})
    [row] = predict(backend, "[X] : [Y]", ["a"], ["New York", "New Delhi", "Rome"])
    assert (row["prediction"], row["bounded"]) == (None, ["New York", "New Delhi"])


def test_requests_and_tokens_are_counted_as_the_server_counts_them(serve):
    server = serve("llama")
    cost = evaluate(server.name).cost
    lengths = [len(server.parts[1](request["prompt"])["input_ids"]) for request in server.requests]
    assert (cost.requests, cost.prompt_tokens, cost.completion_tokens) == (5, sum(lengths), 5)


def test_no_more_requests_run_at_once_than_allowed(serve):
    server, running, most = serve("llama"), [], []
    backend, together = ps.load_model(server.name, concurrency=3), threading.Barrier(3, timeout=20)

    def watch(request):
        running.append(request)
        together.wait()
        time.sleep(0.05)
        most.append(len(running))
        running.remove(request)

    server.fault = watch
    evaluate(backend, rows=9)
    assert max(most) == 3


@pytest.mark.slow
def test_retry_after_is_obeyed(serve):
    server, times = serve("llama"), []

    def limit(request):
        times.append(time.monotonic())
        return failure(429, **{"Retry-After": "1"}) if len(times) == 1 else None

    server.fault = limit
    ps.load_model(server.name)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("reply", "tries", "problem"),
    [
        (failure(429, code="insufficient_quota"), 1, "quota is spent"),
        (failure(400, "The context is too long."), 2, "context is too long"),
        (failure(401), 1, "No key was sent"),
        (failure(503), 5, "run again later"),
        ((200, "<html>", {}), 1, "did not answer as an OpenAI"),
        ((200, {"choices": []}, {}), 5, "not a completion"),
    ],
)
def test_a_failure_ends_the_run_and_what_was_paid_for_is_kept(serve, reply, tries, problem):
    server = serve("llama")
    backend = ps.load_model(server.name, concurrency=1)
    server.fault = lambda request: reply if len(server.requests) > 3 else None
    with pytest.raises(ps.ModelError, match=problem):
        evaluate(backend)
    assert len(server.requests) == 3 + tries
    server.fault = lambda request: None
    assert evaluate(backend).cost.cached == 2


def test_a_silent_or_absent_server_is_named(serve, monkeypatch):
    monkeypatch.setattr("promptsearch.backends.served.failures._RETRIES", 0)
    with serving("echo") as server:
        server.fault = lambda request: time.sleep(1)
        with pytest.raises(ps.ModelError, match=r"no reply within 0\.1 s"):
            ps.load_model(server.name, timeout=0.1)
    with pytest.raises(ps.ModelError, match="Cannot reach"):
        ps.load_model(server.name)


def test_the_key_goes_only_to_the_server_that_it_is_meant_for(serve, monkeypatch):
    own, other = serve("echo"), serve("echo")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret")
    ps.load_model(other.name)
    monkeypatch.setenv("OPENAI_BASE_URL", own.url)
    ps.load_model(other.name)
    own.fault = lambda request: (307, "", {"Location": f"{other.url}/completions"})
    with pytest.raises(ps.ModelError, match="Redirects are not followed"):
        ps.load_model(own.name)
    assert own.headers[0]["authorization"] == f"Bearer {KEY}"
    assert (len(other.headers), "secret" in str(other.headers)) == (2, False)


def test_the_key_is_never_stored_or_shown(serve, monkeypatch, cli, tmp_path, caplog):
    server = serve("llama")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    caplog.set_level(logging.DEBUG)
    write_jsonl(tmp_path / "facts.jsonl", facts(4))
    (tmp_path / "answers.txt").write_text("\n".join(CITIES))
    command = ["evaluate", "--template", "[X] in [Y]", "--test", "facts.jsonl", "--answers", "answers.txt"]
    ran = cli(*command, "--model", server.name, "--out", "run")
    assert "7 requests" in ran.stdout
    assert json.loads((tmp_path / "run/predictor.json").read_text())["model"] == server.name
    assert ps.Predictor.load("run").predict(["s0"])[0]["prediction"] in CITIES
    server.fault = lambda request: failure(401, f"Incorrect key: {KEY}")
    with pytest.raises(ps.ModelError, match="Check OPENAI_API_KEY") as refusal:
        ps.load_model(server.name)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()).decode("latin-1")
    assert KEY not in stored + ran.output + caplog.text + "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("form", ["http://me:hunter2@{}/v1", "http://{}/v1?key=hunter2", "http://{}:hunter2"])
def test_an_address_with_a_secret_is_refused_unquoted(serve, form):
    with pytest.raises(ps.ModelError, match="address") as refusal:
        ps.load_model(form.format(serve("echo").url.split("/")[2]))
    assert "hunter2" not in str(refusal.value)


def test_another_model_at_the_same_address_misses_the_cache(serve):
    server = serve("llama")
    evaluate(server.name)
    server.parts[0].transformer.ln_f.weight.data *= -1
    assert evaluate(server.name).cost.cached == 0


def test_a_server_needs_a_short_list_of_answers(serve):
    backend = ps.load_model(serve("echo").name)
    with pytest.raises(ps.ModelError, match="`answers`"):
        ps.evaluate(backend, "[X] in [Y]", test=facts(2))
    with pytest.raises(ps.InputError, match="among 500 answers"):
        our_scores(backend, "[X] in [Y]", "Oslo", list(map(str, range(501))))


@pytest.mark.parametrize("habit", ["echo", "llama", "chat"])
def test_a_server_writes_what_the_model_would(serve, habit):
    server = serve(habit)
    served, local = (
        next(ps.complete(model, "[X] in [Y]", ["Oslo"], max_tokens=3, stop="never"))
        for model in (server.name, ps.load_model(*server.parts))
    )
    assert served["log_probabilities"] == pytest.approx(local["log_probabilities"], abs=1e-4)
    assert (served["completion"], server.requests[-1]["stop"]) == (local["completion"], ["never"])


def test_an_answer_may_begin_with_a_blank_token_of_its_own(serve):
    server = serve("llama")

    def write(ids, most, top):
        after_blank = server.parts[1].decode(ids).endswith(" ")
        listed = [("7", -0.2), ("8", -2.0)] if after_blank else [(" ", -0.1), (" so", -5.0)]
        return [(*listed[0], listed)]

    server.write = write
    assert our_scores(ps.load_model(server.name), "[X] is [Y]", "It", ["7", "8"]) == pytest.approx(
        [-0.3, -2.1]
    )


def test_lists_that_stop_coming_are_an_error_and_no_score(serve):
    server = serve("llama")
    backend = ps.load_model(server.name)
    server.fault = lambda request: (200, {"choices": [{"text": " a", "finish_reason": "length"}]}, {})
    with pytest.raises(ps.ModelError, match="no log-probabilities after 's"):
        evaluate(backend)


def test_a_500_to_echo_leaves_the_lists(serve):
    server = serve("llama")
    server.fault = lambda request: request.get("echo") and failure(500, "Only no echo is supported")
    assert ps.load_model(server.name).settings()["server"].startswith("lists the top")


def test_a_filtered_completion_is_marked_and_counted(serve):
    server = serve("chat")
    backend = ps.load_model(server.name)
    choice = {"message": {"content": None}, "finish_reason": "content_filter"}
    server.fault = lambda request: (200, {"choices": [choice]}, {})
    with pytest.warns(ps.PromptsearchWarning, match="filter cut short 1 completion"):
        assert [row["finish"] for row in ps.complete(backend, "[X] [Y]", ["a"])] == ["filtered"]
