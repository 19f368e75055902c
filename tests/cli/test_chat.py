"""From a prompt file to an exported prompt and a gate, on a mock server."""

import json
import re
from math import sqrt

import pytest
from scipy.stats import norm

import promptsearch as ps
from tests.chat_servers import HINT, LABELS, PROMPT, Assistant, ChatServer, address, assistant, tickets
from tests.servers import serving
from tests.support import facts, read_jsonl, search, write_jsonl

HINTED = [{"role": "system", "content": HINT}, PROMPT[1]]


@pytest.fixture
def run(cli, tmp_path):
    for name, content in {"plain.json": PROMPT, "hinted.json": HINTED}.items():
        (tmp_path / name).write_text(json.dumps(content))
    write_jsonl(tmp_path / "rows.jsonl", tickets(90))
    with serving(ChatServer()) as server:
        yield lambda *words: cli(*words, "--model", address(server))


def test_a_plain_result_is_exported_whole_and_scores_the_same_when_read_back(run, cli, tmp_path):
    rows = ["--labels", LABELS, "--test", write_jsonl(tmp_path / "test.jsonl", tickets(30, 1000))]
    found = run(
        "search",
        "--template-file",
        "plain.json",
        "--train",
        "rows.jsonl",
        *rows,
        "--plain",
        "--budget",
        200,
        "--out",
        "run",
    )
    assert "The gain is real" in found.stdout
    exported = cli("export", "run", "--format", "messages")
    assert exported.stderr == ""
    assert json.loads(exported.stdout)[-1]["content"].endswith("{input}")
    (tmp_path / "better.json").write_text(exported.stdout)
    again = json.loads(
        run("evaluate", "--template-file", "better.json", *rows, "--scoring", "reply", "--json").stdout
    )
    assert (again["metrics"]["accuracy"], again["cost"]["queries"]) == (1, 0)


def test_an_export_names_what_it_loses():
    with pytest.warns(ps.PromptsearchWarning) as caught:
        text = ps.export(search(train=facts(200), calibrate="null", ensemble="top-k"), "text")
    assert text == "{input} good"
    assert "lacks the ensemble's 2 other members, the null calibration. Without the other" in str(
        caught[-2].message
    )


def test_shots_that_every_row_gets_are_exported_as_turns():
    shots = ps.Shots(1, rows=tickets(1))
    exported = ps.export(ps.Predictor.from_prompts(Assistant(), PROMPT, shots=shots))
    assert [turn["content"].splitlines()[-1] for turn in exported] == [
        "You sort tickets.",
        "ticket 0 on my invoice",
        "billing",
        "{input}",
    ]


@pytest.mark.parametrize(
    ("new", "old", "status"),
    [("plain.json", "hinted.json", 1), ("hinted.json", "plain.json", 0), ("plain.json", "plain.json", 0)],
)
def test_the_gate_fails_only_a_prompt_that_is_clearly_worse(run, new, old, status):
    ran = run(
        "evaluate", "--template-file", new, "--baseline", old, "--test", "rows.jsonl", "--fail-if-worse"
    )
    assert (ran.exit_code, "Failed: worse" in ran.stderr) == (status, bool(status))


def test_each_prompt_gets_an_interval_that_is_widened_for_their_number(run, tmp_path):
    rivals = [PROMPT, [{"role": "system", "content": f"{HINT} Please."}, PROMPT[1]], PROMPT[1:]]
    (tmp_path / "rivals.json").write_text(json.dumps([HINTED, *rivals]))
    command = ["evaluate", "--prompts", "rivals.json", "--test", "rows.jsonl", "--each", "--fail-if-worse"]
    ran = run(*command, "--out", "run")
    assert (ran.exit_code, "0 better, 2 worse, and 1 that" in ran.stdout) == (1, True)
    assert "Each prompt against the baseline" in (tmp_path / "run/report.html").read_text()
    worse = json.loads((tmp_path / "run/result.json").read_text())["prompts"][-1]
    # Bonett and Price (2012), at the level 0.05 / 3.
    won, lost = 1 / 92, (round(90 * (1 - worse["test_accuracy"])) + 1) / 92
    margin = norm.ppf(1 - 0.025 / 3) * sqrt((won + lost - (won - lost) ** 2) / 92)
    assert (worse["gain"]["low"], worse["gain"]["high"]) == pytest.approx(
        (won - lost - margin, won - lost + margin)
    )


def test_the_other_commands_take_messages(run, tmp_path):
    chat = ["--template-file", "hinted.json"]
    write_jsonl(tmp_path / "test.jsonl", tickets(6, 1000))
    assert read_jsonl(run("complete", "rows.jsonl", *chat).stdout)[1]["completion"] == "account access"
    assert (
        read_jsonl(run("predict", "rows.jsonl", *chat, "--labels", LABELS).stdout)[2]["prediction"]
        == "delivery"
    )
    chat += ["--test", "rows.jsonl", "--limit", 9, "--labels", LABELS]
    (tmp_path / "a.toml").write_text(
        'template_file = "plain.json"\ntrain = "rows.jsonl"\ntest = "test.jsonl"\n'
        "budget = 60\n[sweep]\nrounds = [1, 2]"
    )
    for command in (
        ["stress", *chat, "--perturb", "keyboard", "--target", "prompt"],
        ["certify", *chat, "--samples", 6],
        ["audit", "calibration", *chat[:-2], "--confidence", "consistency", "--samples", 2],
        ["sweep", "a.toml", "--trials", 2, "--metric", "contains"],
    ):
        ran = run(*command)
        assert ran.exit_code == 0, ran.stderr


def test_the_gate_says_when_its_rows_cannot_decide(run, tmp_path):
    rows = [
        row for row in tickets(90) if (assistant([{"role": "user", "content": row["text"]}]) == row["label"])
    ]
    wrong = [row for row in tickets(90) if row not in rows]
    write_jsonl(tmp_path / "few.jsonl", rows[:8] + wrong[:4])
    ran = run(
        "evaluate",
        "--template-file",
        "plain.json",
        "--baseline",
        "hinted.json",
        "--test",
        "few.jsonl",
        "--fail-if-worse",
    )
    assert ran.exit_code == 3
    assert "Undecided: 12 test rows cannot decide. On them it is 33.3 points behind" in ran.stderr


def test_the_gate_holds_a_prompt_to_a_stored_run_though_the_model_has_changed_since(cli, serve, tmp_path):
    (tmp_path / "hinted.json").write_text(json.dumps(HINTED))
    server = serve(ChatServer())
    command = ["evaluate", "--model", address(server), "--template-file", "hinted.json", "--labels", LABELS]
    command += ["--test", write_jsonl(tmp_path / "rows.jsonl", tickets(60))]
    assert cli(*command, "--out", "good", "--min-score", 0.9).exit_code == 0
    gate = [*command, "--baseline", "good", "--fail-if-worse", "--limit", 40, "--json"]
    ran = cli(*gate)
    assert (ran.exit_code, json.loads(ran.stdout)["gain"]["value"]) == (0, 0)
    server.write = lambda messages: assistant(messages[-1:])
    ran = cli(*gate)
    assert ran.exit_code == 1
    result = json.loads(ran.stdout)
    assert (result["baselines"]["seed"]["accuracy"], result["recipe"]["baseline_run"]) == (
        1,
        str(tmp_path / "good"),
    )
    assert result["gain"]["value"] == pytest.approx(result["metrics"]["accuracy"] - 1)
    ran = cli(*command, "--min-score", 0.9)
    assert ran.exit_code == 1
    assert "is below the floor of 90.0" in ran.stderr


def test_a_stored_run_is_tested_again_on_rows_or_by_a_metric_that_it_lacks(run, tmp_path):
    write_jsonl(tmp_path / "new.jsonl", tickets(60, 1000))
    run(
        "evaluate",
        "--template-file",
        "hinted.json",
        "--test",
        "rows.jsonl",
        "--metric",
        "f1",
        "--out",
        "good",
    )
    for other in (["--test", "new.jsonl", "--metric", "f1"], ["--test", "rows.jsonl"]):
        command = ["evaluate", "--template-file", "plain.json", *other, "--json", "--baseline"]
        stored, direct = run(*command, "good"), run(*command, "hinted.json")
        assert "tested again" in stored.stderr
        assert json.loads(stored.stdout)["gain"] == json.loads(direct.stdout)["gain"]


def test_variants_in_a_folder_go_by_their_names_and_stand_beside_their_cost(run, tmp_path):
    (tmp_path / "variants").mkdir()
    (tmp_path / "variants/1-today.json").write_text(json.dumps(HINTED))
    (tmp_path / "variants/terse.md").write_text("Topic? {{ text }}")
    (tmp_path / "variants/.DS_Store").write_text("")
    ran = run(
        "evaluate",
        "--prompts",
        "variants",
        "--test",
        "rows.jsonl",
        "--each",
        "--fail-if-worse",
        "--prices",
        "1,2",
    )
    assert (ran.exit_code, "That is the prompt terse." in ran.stderr) == (1, True)
    assert re.search(
        r"Tokens per 1,000 +Cost per 1,000\n.*\n *terse .* 1\d,\d{3} +0\.01\d\n *1-today \(the baseline\)",
        ran.stdout,
    )
