import io
import json
import math
import subprocess
import sys
from functools import reduce
from importlib.metadata import EntryPoint
from itertools import count, islice
from pathlib import Path

import pytest
from rich.console import Console

import promptsearch as ps
from promptsearch import registry as components
from promptsearch.config.files import read_recipe
from promptsearch.problem.relations import describe_origin, with_data
from promptsearch.report import progress
from tests.support import CITIES, facts, read_jsonl, tagged, write_jsonl

CONTRACT = [
    "format",
    *(f"recipe.{key}" for key in ("model", "answers", "train")),
    *(f"{rows}.{key}" for rows in ("rows", "train_rows") for key in ("scored", "skipped", "truncated")),
    *(f"metrics.{key}" for key in ("accuracy", "macro_accuracy")),
    *(f"baselines.{key}.accuracy" for key in ("seed", "majority", "test_majority")),
    *(f"gain.{key}" for key in ("value", "low", "high")),
    *(f"cost.{key}" for key in ("queries", "cached", "seconds")),
]


@pytest.fixture(autouse=True)
def _files(tmp_path, tiny_folder):
    (tmp_path / "model").symlink_to(tiny_folder)
    write_jsonl(tmp_path / "train.jsonl", facts(40))
    write_jsonl(tmp_path / "test.jsonl", facts(12, start=100))
    (tmp_path / "answers.txt").write_text("\n".join(CITIES))
    (tmp_path / "prompts.txt").write_text("\n".join(tagged("is in", "lies near")))
    verbs = ["lies in", "is a town in", "is near"]
    sentences = (f"{row['subject']} {verbs[n % 3]} {row['object']}." for n, row in enumerate(facts(110)))
    (tmp_path / "corpus.txt").write_text("\n".join(sentences))


@pytest.fixture
def data_folder(tmp_path):
    folder = tmp_path / "data"
    write_jsonl(folder / "lpaqa/trex_train/P20.jsonl", facts(40))
    write_jsonl(folder / "lama/trex/P20.jsonl", facts(12, start=100))
    (folder / "corpora").mkdir()
    (folder / "corpora/corpus.txt").symlink_to(tmp_path / "corpus.txt")
    return folder


@pytest.mark.slow
def test_mine_gives_the_contract_s_keys_and_a_run_that_can_be_used(cli, data_folder, tmp_path):
    ran = cli("mine", "--relation", "P20", "--model", "model", "--json")
    result = json.loads(ran.stdout)
    assert ran.stderr.splitlines()[0] == f"Data for P20: the data folder {data_folder}"
    assert all(reduce(dict.get, key.split("."), result) is not None for key in CONTRACT)
    assert all({"template", "source", "score", "weight"} <= prompt.keys() for prompt in result["prompts"])
    assert sum(prompt["source"].startswith("middle-word") for prompt in result["prompts"]) == 3
    assert result["generation"]["mining"]["sentences_with_test_facts"] == 10
    assert json.loads((tmp_path / "runs/P20-1/result.json").read_text()) == result

    assert (
        json.loads(cli("mine", "--relation", "p20", "--model", "model", "--json").stdout)["cost"]["queries"]
        == 0
    )
    for source in (["--run", "runs/P20-2"], ["--prompts", "runs/P20-1/prompts.jsonl", "--model", "model"]):
        assert (
            json.loads(cli("evaluate", *source, "--test", "test.jsonl", "--json").stdout)["metrics"]
            == result["metrics"]
        )


def test_the_table_opens_with_the_data_and_ends_with_the_verdict(cli):
    lines = cli(
        "mine", "--relation", "P131", "--model", "model", "--answers", "train", "--budget", 900, "--limit", 20
    ).stdout.splitlines()
    assert lines[0] == "Data for P131: the starter set"
    assert "The starter data is a model-written demonstration. Report no figure from it." in lines
    assert "Baseline: [X] is a place in [Y] ." in lines
    assert lines[-1] == "Saved in runs/P131-1, with a page to open: runs/P131-1/report.html"
    verdict = json.loads(Path("runs/P131-1/result.json").read_text())["verdict"]
    assert " ".join(" ".join(lines[:-2]).split()).endswith(verdict)


def planned(**options):
    given = read_recipe({"generators": ["mining"]}, options)
    return (full := with_data(given)), describe_origin(full, given)


def test_the_data_folder_serves_only_the_relations_that_it_holds(data_folder, tmp_path):
    assert planned(relation="P20")[0].corpus == [data_folder / "corpora"]
    assert planned(relation="P19")[1] == "Data for P19: the starter set"
    own, origin = planned(relation="P20", template="[X] [Y]", train=tmp_path / "train.jsonl")
    assert (own.template, own.test) == ("[X] [Y]", None)
    assert origin.endswith(
        f"training rows from {tmp_path}/train.jsonl; sentences from the data folder {data_folder}"
    )


def test_a_relation_of_one_s_own(cli):
    ran = cli(
        "mine",
        "--relation",
        "home town",
        "--template",
        "[X] of [Y]",
        "--train",
        "train.jsonl",
        "--corpus",
        "corpus.txt",
        "--model",
        "model",
    )
    assert "Test rows (held out): 12 scored" in ran.stdout


SEARCH = [
    "search",
    "--model",
    "model",
    "--template",
    "[X] in [Y]",
    "--train",
    "train.jsonl",
    "--prompts",
    "prompts.txt",
]
EVALUATE = ["evaluate", "--model", "model", "--test", "test.jsonl"]


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        (["--ensemble", "top-1"], [1, 0, 0]),
        (["--ensemble", "top-k", "--top-k", 2, "--combine", "linear", "--exhaustive"], [0.5, 0.5, 0]),
    ],
)
def test_the_ensemble_flags(cli, flags, weights):
    assert [
        prompt["weight"]
        for prompt in json.loads(cli(*SEARCH, *flags, "--validation", 0, "--json").stdout)["prompts"]
    ] == weights


class Shouting:
    def generate(self, state):
        yield state.seed_template.text.upper()


def test_a_generator_from_an_entry_point(cli, monkeypatch):
    point = EntryPoint("shouting", f"{__name__}:Shouting", "promptsearch.generators")
    monkeypatch.setattr(components, "entry_points", lambda group: [point] if group == point.group else [])
    prompts = json.loads(cli(*SEARCH, "--generators", "shouting", "--json").stdout)["prompts"]
    assert [prompt["template"] for prompt in prompts if prompt["source"] == "shouting"] == ["[X] IN [Y]"]


def test_predict_adds_to_each_row(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("id,subject\n007,Oslo\n008,\n009,Zürich\n")
    ran = cli(
        "predict",
        "--model",
        "model",
        "--template",
        "[X] in [Y]",
        "--answers",
        "answers.txt",
        "rows.csv",
        "--scores",
    )
    first, empty, last = read_jsonl(ran.stdout)
    assert list(first) == ["id", "subject", "prediction", "confidence", "scores"]
    assert first["prediction"] == max(CITIES, key=first["scores"].get)
    probabilities = [math.exp(score) for score in first["scores"].values()]
    assert first["confidence"] == pytest.approx(max(probabilities) / sum(probabilities))
    assert sum(probabilities) < 0.9
    assert empty == {"id": "008", "subject": "", "prediction": None, "confidence": None}
    assert last["subject"] == "Zürich"
    assert "1 row with no input" in ran.stderr


def test_an_empty_file_to_predict_is_mentioned(cli, tmp_path):
    (tmp_path / "empty.txt").touch()
    ran = cli("predict", "--model", "model", "--template", "[X] in [Y]", "empty.txt")
    assert ran.stdout == ""
    assert "empty.txt has no rows" in ran.stderr


@pytest.mark.slow
def test_a_terminal_without_unicode_gets_escapes(monkeypatch):
    monkeypatch.setenv("PROMPTSEARCH_DATA", "données")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "promptsearch", "data", "list"]
    assert b"donn\\xe9es" in subprocess.run(command, capture_output=True, check=True).stdout


def test_predictions_stream(tiny_bert):
    endless = (f"s{number}" for number in count())
    stream = ps.Predictor.from_prompts(tiny_bert, prompts="prompts.txt", answers=CITIES).stream(endless)
    assert [row["input"] for row in islice(stream, 2)] == ["s0", "s1"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["mine", "--relation", "P99999"], "No facts for P99999"),
        (["mine", "--relation", "P20"], "data get lama lpaqa"),
        (
            ["mine", "--relation", "P20", "--train", "train.jsonl", "--generators", "mining"],
            "No corpus for P20",
        ),
        (["mine", "--relation", "P131", "--corpus", "gone"], "gone: no such file"),
        (["mine", "--relation", "P131", "--train", "gone.csv"], "gone.csv: no such file"),
        (["mine", "--relation", "P131", "--template", "[X] is"], "no answer slot"),
        (["mine", "--relation", "P131", "--model", "no/such/model"], "Cannot load the model 'no/such/model'"),
        (["mine", "--relation", "P131", "--out", "data/.."], "is in use"),
        (["mine", "--relation", "P131", "--out", "corpus.txt/run"], "Cannot write to"),
        ([*SEARCH, "--corpus", "prompts.txt"], "No sentence of prompts.txt"),
        (["mine", "--relation", "P131", "--corpus", "x" * 300], "no such file"),
        (["mine", "--relation", "P131", "--out", "x" * 300], "Cannot write to"),
        (["mine", "--relation", "P131", "--template", "[X] \udce9 [Y]"], "not UTF-8"),
        ([*SEARCH, "--test", "train.jsonl"], "No training row"),
        ([*SEARCH, "--top-k", 0], "cannot be 0"),
        ([*SEARCH, "--ensemble", "top-1", "--top-k", 3], "top-1"),
        ([*SEARCH, "--ensemble", "oracle"], "cannot predict"),
        ([*SEARCH, "--ranker", "best"], "Choose from accuracy"),
        ([*SEARCH, "--generators", "mining"], "--corpus"),
        ([*SEARCH, "--answer-column", "state"], "no answer column"),
        (EVALUATE, "exactly one of --template, --prompts, --run"),
        ([*EVALUATE, "--run", "data"], "not a finished run"),
        ([*EVALUATE, "--template", "[X] [Y]", "--answers", "gone.txt"], "gone.txt: no such file"),
        (["predict", "--template", "[X] [Y]", "gone.txt"], "gone.txt: no such file"),
    ],
)
def test_bad_input_ends_with_status_2_and_leaves_no_folder(cli, tmp_path, arguments, problem):
    ran = cli(*arguments)
    assert ran.exit_code == 2
    assert problem in ran.stderr.splitlines()[-1]
    assert not (tmp_path / "runs").exists()


def test_users_text_is_neither_markup_nor_terminal_codes(cli, tmp_path):
    hostile = "[/bold] [red]\x1b[2J:smile:"
    write_jsonl(tmp_path / "prompts.jsonl", [{"template": f"[X] {hostile} [Y]"}, {"template": "[X] [Y]"}])
    write_jsonl(tmp_path / "test.jsonl", [*facts(3), {"subject": hostile, "object": "Lima"}])
    ran = cli(*EVALUATE, "--prompts", "prompts.jsonl")
    for stream in (ran.stdout, ran.stderr):
        assert "[/bold] [red]\\x1b[2J:smile:" in stream
        assert "\x1b" not in stream


def test_help_shows_the_slots_and_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "promptsearch", "evaluate", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "'[X] lies in [Y] .'" in " ".join(ran.stdout.split())
    assert not {"numpy", "torch", "scipy", "httpx"} & set(ran.stderr.split())


def test_the_time_left_ignores_a_leap_through_the_cache(monkeypatch):
    log, now = io.StringIO(), [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.ProgressDisplay(Console(file=log)) as display:
        for now[0], done in [(0, 0), (0, 500), (20, 600)]:
            display("Ranking", done, 1000)
    assert log.getvalue().splitlines() == ["Ranking...", "Ranking: 60%, 1:20 left"]


def test_a_copy_of_the_starter_data_keeps_its_caution_until_it_is_edited(cli, tiny_folder, tmp_path):
    def is_starter():
        flags = "--template", "[X] [Y]", "--labels", "0=awful,1=great", "--limit", 5, "--model", tiny_folder
        ran = cli("evaluate", *flags, "--test", "corpora/reviews/test.tsv", "--json")
        return json.loads(ran.stdout)["recipe"]["starter_data"]

    assert [cli("data", "starter").exit_code for _ in range(2)] == [0, 0]
    assert is_starter()
    (tmp_path / "corpora/reviews/test.tsv").write_text(mine := "text\tlabel\nMine.\t1\n")
    assert not is_starter()
    refused = cli("data", "starter")
    assert (refused.exit_code, "differs" in refused.stderr) == (2, True)
    assert (tmp_path / "corpora/reviews/test.tsv").read_text() == mine
