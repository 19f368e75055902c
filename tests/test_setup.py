"""What `make setup` installs, and the package as it is installed outside a checkout."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import need

ROOT = Path(__file__).parents[1]


@pytest.fixture
def installer():
    spec = importlib.util.spec_from_file_location("installer", ROOT / "scripts/install_resources.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_sources_are_tried_in_order_until_one_works(installer, tmp_path, capsys):
    tried = []

    def source(name, action):
        return lambda scratch: (tried.append(name), action())

    sources = {
        "absent": source("absent", lambda: installer.tool("no-such-tool")),
        "useless": source("useless", lambda: None),
        "good": source("good", (tmp_path / "resource").touch),
        "last": source("last", lambda: None),
    }
    assert installer.install("It", "open('resource')", sources)
    assert installer.install("It", "open('resource')", sources)
    assert tried == ["absent", "useless", "good"]
    assert capsys.readouterr().out == "It: from good\nIt: from this environment\n"
    assert not installer.install("It", "open('other')", sources)
    assert "absent: no no-such-tool" in capsys.readouterr().err


def test_wordnet_opens_with_the_right_lexicographer_files():
    need(importlib.util.find_spec("nltk"), "NLTK, which `make setup` installs")
    from nltk.corpus import wordnet

    try:
        files = [wordnet.synset(name).lexname() for name in ("dog.n.01", "day.n.01", "rain.v.01")]
    except LookupError:
        files = None
    need(files, "WordNet, which `make setup` installs")
    assert files == ["noun.animal", "noun.time", "verb.weather"]


@pytest.mark.real
def test_the_main_job_runs_from_a_wheel(tmp_path):
    target = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target, ROOT],
        check=True,
        capture_output=True,
    )
    command = [
        sys.executable,
        "-m",
        "promptsearch",
        "mine",
        "--relation",
        "P131",
        "--budget",
        "600",
        "--limit",
        "40",
        "--controls",
        "none",
        "--top-k",
        "3",
        "--demonstrations",  # They would double the time, and need no file of the package.
        "0",
        "--json",
    ]
    ran = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(target)}, capture_output=True, text=True, check=True
    )
    result = json.loads(ran.stdout)
    assert Path(result["recipe"]["train"]).is_relative_to(target)
    assert result["recipe"]["starter_data"]
    assert result["generation"]["mining"]["proposed"] > 20
    assert result["metrics"]["accuracy"] > result["baselines"]["seed"]["accuracy"]
    assert result["metrics"]["accuracy"] > result["baselines"]["test_majority"]["accuracy"]
