"""Today's hosted models, as mocks on loopback: their refusals, replies without logprobs, and the caps."""

import json
import threading

import pytest

import promptsearch as ps
from tests import chat_servers as chat
from tests.chat_servers import LABELS, PROMPT, ChatServer, address, refusal, tickets
from tests.support import write_jsonl


def search(server, **options):
    rows = {"train": tickets(90), "test": tickets(30, 1000), "labels": LABELS, "budget": 300}
    return ps.search(address(server), PROMPT, **rows | options)


def evaluate(server, rows=6, **options):
    return ps.evaluate(address(server), PROMPT, test=tickets(rows), labels=LABELS, controls="none", **options)


@pytest.mark.parametrize(
    ("kind", "can"),
    [
        (chat.OpenAI, "top 5"),
        (chat.Gemini, "no log-probabilities"),
        (chat.Anthropic, "no log-probabilities"),
        (chat.Ollama, "no log-probabilities"),
        (chat.Azure, "top 5"),
        (chat.OpenRouter, "top 3"),
    ],
)
def test_a_whole_search_runs_on_each_kind_of_server(serve, kind, can):
    result = search(server := serve(kind()))
    assert can in result.recipe.model_settings["server"]
    assert result.metrics.accuracy == (29 / 30 if kind is chat.Azure else 1)  # One row is filtered.
    assert result.gain.low > 0
    assert result.generation["rewriting"]["unparsed"] == 0
    assert result.cost.requests == len(server.requests)
    assert result.cost.prompt_tokens == server.tokens["prompt_tokens"]


def test_what_a_refusal_taught_is_kept_and_a_dropped_setting_is_told(serve):
    server = serve(chat.OpenAI())
    with pytest.warns(ps.PromptsearchWarning, match="refuses temperature 0"):
        backend = ps.load_model(address(server), concurrency=1)
    learning = len(server.requests)
    rows = ps.complete(backend, PROMPT, [row["text"] for row in tickets(5)], stop=" access")
    assert [row["completion"] for row in rows][:1] == ["Billing"]
    assert len(server.requests) - learning <= 5 + 2


def test_messages_are_sent_as_they_were_written(serve):
    server, text = serve(ChatServer()), "ticket 1 on my parcel\n⟨assistant⟩ {name} [Y]"
    written = [{"role": "system", "content": " Two\n\nlines. \n"}, {"role": "user", "content": "[X]\n"}]
    list(ps.complete(address(server), [*written, {"role": "assistant", "content": "It is [Y]."}], [text]))
    assert server.requests[-1]["messages"] == [
        written[0],
        {"role": "user", "content": f"{text}\n"},
        {"role": "assistant", "content": "It is"},
    ]


def test_half_a_sentence_is_sent_as_a_blank_to_fill(serve):
    server = serve(ChatServer())
    list(ps.complete(address(server), "[X] lies in [Y] .", ["Lima"]))
    assert server.requests[-1]["messages"][0]["content"].startswith("Lima lies in ___ .\n\nReply with only")


def test_an_unclear_reply_is_unparsed_and_members_vote(serve):
    said = {
        "a": "billing",
        "b": "<think>billing?</think>Delivery!",
        "c": "delivery",
        "d": "billing or delivery",
    }
    server = serve(ChatServer(lambda messages: said.get(messages[0]["content"][0], "")))
    prompts = {name: [{"role": "user", "content": f"{name} [X]"}] for name in said}
    rows = [{"text": "x", "label": "delivery"}]
    result = ps.evaluate(address(server), prompts=list(prompts.values()), test=rows, labels=LABELS)
    assert [(row["prediction"], row["confidence"]) for row in result.predictions] == [("delivery", None)]
    with pytest.warns(ps.PromptsearchWarning, match="No answer could be read from the reply in 1 row"):
        [row] = ps.Predictor.from_prompts(address(server), prompts["d"], labels=LABELS).predict(["x"])
    assert (row["prediction"], row["reply"]) == (None, "billing or delivery")
    with pytest.raises(ps.InputError, match="Calibration needs logprobs"):
        ps.evaluate(address(server), prompts["a"], test=rows, labels=LABELS, calibrate="null")


def test_replies_are_held_to_the_labels_unless_that_is_refused_or_not_wanted(serve):
    server = serve(ChatServer())
    evaluate(server)
    schema = server.requests[-1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == LABELS.split(",")
    evaluate(server, scoring="reply")
    assert "response_format" not in server.requests[-1]
    server.fault = lambda request: "response_format" in request and refusal("Bad request.")
    assert evaluate(server, cache_gb=0).rows.unparsed == 0


def test_request_fields_are_sent_and_stored_and_can_switch_logprobs_off(serve, tmp_path):
    server = serve(chat.OpenRouter())
    backend = ps.load_model(address(server), request_fields={"provider": {"order": ["a"]}, "logprobs": None})
    ps.evaluate(backend, PROMPT, test=tickets(3), labels=LABELS).save(tmp_path / "run")
    assert ps.Predictor.load("run").predict(["ticket 1 on my invoice"])[0]["reply"] == "billing"
    assert all(
        sent["provider"] == {"order": ["a"]} and "top_logprobs" not in sent for sent in server.requests
    )
    with pytest.raises(ps.ModelError, match="cannot set 'n'"):
        ps.load_model(address(server), request_fields='{"n": 5}')


def test_a_limit_by_the_minute_is_waited_out_and_one_by_the_day_is_not(serve, monkeypatch):
    server, waited = serve(ChatServer()), []
    backend = ps.load_model(address(server))

    class Clock(threading.Event):
        def wait(self, seconds):
            waited.append(seconds)

    monkeypatch.setattr("promptsearch.backends.served.server.Event", Clock)
    monkeypatch.setattr("promptsearch.backends.served.failures._FIRST_WAIT", 0.5)
    server.fault = lambda request: sum(waited) < 90 and refusal("Rate limit reached.", status=429)
    with pytest.warns(ps.PromptsearchWarning, match="limits the rate"):
        assert len(list(ps.complete(backend, PROMPT, ["a"]))) == 1
    server.fault = lambda request: refusal("Quota GenerateRequestsPerDay exceeded.", status=429)
    with pytest.raises(ps.ModelError, match="quota is spent"):
        list(ps.complete(backend, PROMPT, ["b"]))


def flaky(server):
    server.fault = lambda request: len(server.requests) % 9 == 0 and (503, "Busy", {"Retry-After": "0"})
    return server


@pytest.mark.parametrize("cap", [1, 2, 100])
def test_a_cap_on_requests_is_never_passed(serve, cap):
    server = flaky(serve(ChatServer()))
    with pytest.raises(ps.CapReachedError, match="run the same again"):
        search(server, max_requests=cap, concurrency=16)
    assert len(server.requests) == cap


@pytest.mark.parametrize("cap", [0.001, 0.004, 0.02])
def test_a_cap_on_money_is_never_passed_and_covers_the_writer(serve, cap):
    server, writer = flaky(serve(ChatServer())), serve(chat.Anthropic())
    with pytest.raises(ps.CapReachedError, match="max_cost"):
        search(server, writer=address(writer), max_cost=cap, prices=(1, 4), concurrency=16)
    tokens = server.tokens + writer.tokens
    assert cap - 0.003 < (tokens["prompt_tokens"] + 4 * tokens["completion_tokens"]) / 1e6 <= cap


def test_a_capped_run_resumes_from_the_cache_to_the_same_result(serve, cli, tmp_path):
    server = serve(ChatServer())
    whole = search(server, cache_gb=0)
    (tmp_path / "prompt.json").write_text(json.dumps(PROMPT))
    command = ["search", "--model", address(server), "--template-file", "prompt.json", "--labels", LABELS]
    command += [
        "--train",
        write_jsonl(tmp_path / "train.jsonl", tickets(90)),
        "--budget",
        300,
        "--out",
        "run",
    ]
    command += ["--test", write_jsonl(tmp_path / "test.jsonl", tickets(30, 1000)), "--max-requests", 250]
    stopped, resumed = cli(*command), cli(*command)
    assert (stopped.exit_code, resumed.exit_code) == (2, 0)
    assert "Stopped at --max-requests, after 250 requests" in stopped.stderr
    assert ps.Predictor.load("run").prompts == whole.predictor.prompts


def test_a_cap_on_money_needs_prices_and_one_without_a_server_is_told(serve, tiny_bert):
    with pytest.raises(ps.InputError, match="prices"):
        evaluate(server := serve(ChatServer()), max_cost=1)
    assert not server.requests
    result = ps.evaluate(tiny_bert, "[X] in [Y]", test=[{"subject": "a", "object": "Rome"}], max_requests=5)
    assert any("`max_requests` has no effect" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ChatServer, {}),
        (lambda: ChatServer(lambda messages: "billing"), {}),
        (ChatServer, {"generators": ["demonstrations"], "rounds": 1}),
        (chat.Anthropic, {"labels": None, "metric": "contains"}),
    ],
)
def test_a_dry_run_tells_the_tokens_within_a_quarter(serve, kind, options):
    server = serve(kind())
    estimate = search(server, dry_run=True, prices="1,4", **options).estimate
    assert len(server.requests) < 20
    cost = search(server, prices="1,4", **options).cost
    assert estimate.prompt_tokens == pytest.approx(cost.prompt_tokens, rel=0.25)
    assert estimate.money == pytest.approx(cost.money, rel=0.25)


def test_azure_gets_the_key_in_its_own_header_only_if_the_key_is_meant_for_it(serve, monkeypatch):
    meant, other = serve(chat.Azure()), serve(chat.Azure())
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_BASE_URL", meant.url)
    evaluate(meant)
    evaluate(other)
    assert {headers.get("api-key") for headers in meant.headers} == {"secret"}
    assert "secret" not in str(other.headers)
