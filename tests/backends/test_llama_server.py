"""A real llama.cpp server on loopback, against the same weights in transformers."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import promptsearch as ps
from tests.conftest import need
from tests.gguf_files import write_gguf
from tests.support import our_scores

pytestmark = pytest.mark.real
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    program = shutil.which(
        "llama-server", path=f"{Path(sys.prefix, 'llama.cpp/bin')}{os.pathsep}{os.environ['PATH']}"
    )
    need(program, "llama-server, which `make setup` installs from conda-forge")
    folder = tmp_path_factory.mktemp("llama")
    weights = write_gguf(MODEL, folder / "small.gguf")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        program,
        "--model",
        weights,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--ctx-size",
        "2048",
        "--threads",
        "1",
    ]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_ready(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            weights.unlink()


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


@pytest.fixture(scope="module")
def local():
    return ps.load_model(MODEL)


def test_the_labels_of_a_hundred_reviews_are_those_of_transformers(address, local, shared, record_property):
    options = {"test": shared / "data/sentiment/sst2/dev.tsv", "labels": "0=terrible,1=great", "limit": 100}
    served, own = (ps.evaluate(model, "[X] It was [Y] .", **options) for model in (address, local))
    pairs = [
        (one["prediction"], other["prediction"])
        for one, other in zip(served.predictions, own.predictions, strict=True)
    ]
    agreeing = sum(one == other for one, other in pairs)
    record_property("agreeing", agreeing)
    assert agreeing >= 98
    assert {label for label, _ in pairs} == {"0", "1"}
    assert served.cost.prompt_tokens > 2000


@pytest.mark.parametrize(
    ("style", "template", "answers"),
    [
        (None, "[X] is in the city of [Y] .", ["New York", "New Orleans", "London"]),
        ("instruction", "Is [X] in New York? Say Yes or No. [Y]", ["Yes", "No"]),
    ],
)
def test_scores_are_close_on_either_route(address, local, style, template, answers):
    expected = our_scores(local, template, "Times Square", answers)
    # llama.cpp keeps keys and values in half precision.
    assert our_scores(
        ps.load_model(address, style=style), template, "Times Square", answers
    ) == pytest.approx(expected, abs=0.1)


def test_it_writes_the_same_text(address, local):
    served, own = (
        next(ps.complete(model, "[X] [Y]", ["One, two, three,"], stop=" six")) for model in (address, local)
    )
    assert (served["completion"], served["tokens"]) == (own["completion"], own["tokens"])
    assert (served["completion"], served["finish"]) == ("four, five,", "stop")


def test_what_needs_echo_is_refused(address):
    with pytest.raises(ps.ModelError, match="scores no supplied text"):
        our_scores(ps.load_model(address), "[Y] is the capital of [X] .", "France", ["Paris", "Rome"])


def test_messages_with_a_start_of_the_reply_get_the_same_text(address, local):
    chat = [
        {"role": "system", "content": "You count."},
        {"role": "user", "content": "Count to [X]."},
        {"role": "assistant", "content": "One, two,"},
    ]
    served, own = (next(ps.complete(model, chat, ["nine"], max_tokens=3)) for model in (address, local))
    assert served["completion"] == own["completion"]
    assert own["completion"].startswith("three")


def test_without_logprobs_its_replies_are_held_to_the_labels(address):
    backend = ps.load_model(address, request_fields={"logprobs": None})
    chat = [{"role": "user", "content": "Is [X] a fruit or a town?"}]
    rows = ps.Predictor.from_prompts(backend, chat, labels="fruit,town").predict(["an apple", "Oslo"])
    assert [json.loads(row["reply"])["answer"] for row in rows] == [row["prediction"] for row in rows]
