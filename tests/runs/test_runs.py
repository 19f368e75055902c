"""What a run stores, and what happens to it afterwards."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import promptsearch as ps
from promptsearch.runs.folder import claim_folder
from tests import tiny
from tests.support import CITIES, Simulated, facts, predict_in_a_new_process, read_jsonl, tagged, write_jsonl

PROMPTS = tagged("is in", "lies near", "town of", "was in", "the town")
ROOT = Path(__file__).parents[2]

# The real command line, but the process kills itself once so many batches are in the cache.
DYING = """
import itertools, os, signal, sys
from promptsearch.cli import main
from promptsearch.scoring.cache import ScoreCache

put, batches, last = ScoreCache.put, itertools.count(1), int(sys.argv.pop(1))
def put_then_die(cache, values):
    put(cache, values)
    print(len(values), flush=True)
    if next(batches) == last:
        os.kill(os.getpid(), signal.SIGKILL)
ScoreCache.put = put_then_die
main()
"""


@pytest.fixture
def result(tiny_bert):
    options = {
        "train": facts(40),
        "test": facts(9, 100),
        "answers": [*CITIES, "New York"],
        "ensembler": ps.TopK(2, combine="linear"),
        "validation": 0,
    }
    return ps.search(tiny_bert, "[X] in [Y]", prompts=PROMPTS, **options)


@pytest.mark.slow
def test_a_saved_predictor_gives_the_same_probabilities_in_a_new_process(result, tmp_path):
    result.save("run")
    (tmp_path / "inputs.txt").write_text("Oslo\nRome town\n")
    assert predict_in_a_new_process("run", "inputs.txt") == [
        pytest.approx(row, abs=1e-6) for row in result.predictor.predict(["Oslo", "Rome town"])
    ]


def test_a_run_folder_is_plain_json(result, tmp_path):
    result.save("run")
    stored = {path.name: path.read_text() for path in (tmp_path / "run").iterdir()}
    assert set(stored) == {
        "result.json",
        "predictor.json",
        "prompts.jsonl",
        "predictions.jsonl",
        "report.html",
    }
    assert json.loads(stored["result.json"]) == result.to_dict()
    assert [json.loads(stored[name])["format"] for name in ("result.json", "predictor.json")] == [3, 3]
    assert read_jsonl(stored["predictions.jsonl"]) == result.predictions
    assert read_jsonl(stored["prompts.jsonl"]) == [
        {"template": each.template, "weight": 0.5} for each in result.prompts[:2]
    ]


def test_a_predictor_of_format_1_opens():
    predictor = ps.Predictor.load(ROOT / "tests/stored/predictor-1.json", Simulated({"b": 1.0}))
    assert predictor.prompts == {"[X] a [Y]": 0.25, "[X] b [Y]": 0.75}
    assert predictor.predict(["s1"])[0]["prediction"] == "Rome"


def test_another_model_brings_a_warning_that_names_both(result, tiny_folder, tmp_path):
    result.predictor.save("predictor.json")
    other = tiny.save(tmp_path / "other", "roberta")
    with pytest.warns(ps.PromptsearchWarning, match=f"fitted on {tiny_folder} but is used with {other}"):
        assert ps.Predictor.load("predictor.json", other).answers == result.predictor.answers


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"format": 4}, "Upgrade"),
        ({"prompts": None}, "damaged"),
        ({"prompts": [{"template": "[X] [Y]", "weight": 2}]}, "sum to 1"),
    ],
)
def test_a_newer_or_damaged_predictor_is_refused(tmp_path, change, problem):
    stored = json.loads((ROOT / "tests/stored/predictor-1.json").read_text())
    (tmp_path / "predictor.json").write_text(json.dumps(stored | change))
    with pytest.raises(ps.InputError, match=problem):
        ps.Predictor.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "reason"), [("result.json", "a finished run"), ("prompts.jsonl", "not empty")]
)
def test_a_folder_in_use_is_left_as_it_is(result, tmp_path, name, reason):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text("mine")
    with pytest.raises(ps.StorageError, match=reason):
        result.save("run")
    assert {path.name: path.read_text() for path in (tmp_path / "run").iterdir()} == {name: "mine"}


def test_a_folder_is_held_while_its_run_lasts(result):
    with claim_folder("run-1"):
        with pytest.raises(ps.StorageError, match="another run"):
            result.save("run-1")
        with claim_folder("run", numbered=True) as folder:
            assert folder.name == "run-2"
        with pytest.raises(ps.StorageError, match="another run"):
            result.save("run-1")


@pytest.mark.slow
def test_a_search_killed_half_way_ends_alike_and_repeats_no_query(cli, tiny_folder, tmp_path):
    (tmp_path / "prompts.txt").write_text("\n".join(PROMPTS))
    write_jsonl(tmp_path / "facts.jsonl", facts(300))
    command = ["search", "--template", "[X] in [Y]", "--prompts", "prompts.txt", "--train", "facts.jsonl"]
    command += ["--model", str(tiny_folder), "--budget", "900", "--json"]
    whole = json.loads(cli(*command, "--cache-gb", 0).stdout)

    killed = subprocess.run([sys.executable, "-c", DYING, "4", *command, "--out", "run"], capture_output=True)
    finished = sum(map(int, killed.stdout.split()))
    assert killed.returncode == -signal.SIGKILL
    assert 0 < finished < whole["cost"]["queries"]

    resumed = json.loads(cli(*command, "--out", "run").stdout)
    assert (resumed["cost"]["cached"], resumed["cost"]["queries"]) == (
        finished,
        whole["cost"]["queries"] - finished,
    )
    assert resumed["metrics"] == whole["metrics"]
    for found, expected in zip(resumed["prompts"], whole["prompts"], strict=True):
        assert found == expected | {"weight": pytest.approx(expected["weight"], abs=1e-4)}
    assert not (tmp_path / "run/.unfinished").exists()
