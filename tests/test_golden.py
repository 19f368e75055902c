"""Whole runs on tiny models give what they gave when they were recorded.

A change that is meant to move them records them again, and says why in its commit:

    PROMPTSEARCH_RECORD=1 .venv/bin/pytest tests/test_golden.py
"""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests import tiny
from tests.reviews import reviews
from tests.scripted import SAMPLES
from tests.support import facts, read_jsonl, tagged, write_jsonl
from tests.tiny import CITIES

GOLDEN = Path(__file__).parent / "golden"
FACTS = "--model bert --answers answers.txt --test test.jsonl"
SEARCH = f"{FACTS} --template '[X] in [Y] .' --train train.jsonl"
REVIEWS = "--model bert --template '[X] . It was [Y] .' --labels 0=awful,1=great --test reviews-test.jsonl"
RUNS = {
    "mine": f"mine --relation P131 {SEARCH} --corpus corpus.txt --oracle",
    "facts": f"search {SEARCH} --rounds 2 --budget 900 --prior --controls all",
    "causal": f"search {SEARCH.replace('bert', 'gpt2')} --prompts prompts.txt --shots 1 --calibrate batch",
    "labels": f"search {REVIEWS} --train reviews.jsonl --generators positioning,edits --words 2",
    "label-free": f"search {REVIEWS} --train texts.txt --generators positioning,edits --words 1",
    "robust": f"search {SEARCH} --prompts prompts.txt --ranker robust --perturb keyboard",
    "penalised": f"search {SEARCH} --prompts prompts.txt --ranker calibrated",
    "task": "search --model t5 --word-model bert --task sentiment --train reviews.jsonl --preset quick",
    "written": "search written.toml",
    "prompts": f"evaluate {FACTS} --prompts prompts.txt --baseline '[X] in [Y]' --calibrate null",
    "null-class": "evaluate --model t5 --test tasks/relation.json --limit 4",
    "predict": "predict test.jsonl --model bert --prompts prompts.txt --answers answers.txt --scores",
    "complete": "complete test.jsonl --model gpt2 --template '[X] in [Y]' --max-tokens 2",
    "perturb": "perturb keyboard reviews-test.jsonl --labels 0=awful,1=great",
    "stress": f"stress {REVIEWS} --perturb keyboard,word-swap",
    "certify": f"certify {REVIEWS} --limit 4 --samples 10",
    "audit": f"audit calibration {REVIEWS} --train reviews.jsonl",
    "protocol": "protocol protocol.toml --model t5",
    "probe": "probe bear --model bert --model gpt2",
    "sweep": "sweep sweep.toml --trials 3",
}
RECIPES = {
    "written": """model = "gpt2"
train = "train.jsonl"
generators = []
task = { name = "own", templates = ["[X] in [Y]", "[X] near [Y]"], max_tokens = 2 }""",
    "protocol": """study = "protocol"
sets = [{ test = "reviews-test.jsonl", task = "sentiment", perturb = "keyboard" }]""",
    "sweep": """model = "bert"
template = "[X] in [Y] ."
prompts = "prompts.txt"
answers = "answers.txt"
train = "train.jsonl"
test = "test.jsonl"
sweep = { ensemble = ["learned", "top-k"], top_k = [1, 2, 3] }""",
}
# They depend on the clock, on the processor's random numbers to the last bit, or on a release's number.
# A digest of vectors changes with a processor's rounding.
UNSTABLE = ("seconds", "model_fingerprint", "fingerprint", "importances", "format", "vectors", "provenance")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny, "MOST_TOKENS", 512)
        for family in ("bert", "gpt2", "t5"):
            tiny.save(folder / family, family)
    rows = {
        "train": facts(90),
        "test": facts(12, 100),
        "reviews": reviews(90),
        "reviews-test": reviews(12, 100),
    }
    for name, own in (rows | {"data/bear/P19": facts(4)}).items():
        write_jsonl(folder / f"{name}.jsonl", own)
    bear = {"P19": {"templates": tagged("in", "of"), "answer_space_labels": CITIES}}
    verbs = ["lies in", "is a town of", "is near"]
    texts = {
        "answers.txt": CITIES,
        "prompts.txt": tagged("is in", "lies near", "was of"),
        "texts.txt": [row["text"] for row in reviews(40)],
        "corpus.txt": [
            f"{row['subject']} {verbs[at % 3]} {row['object']} ." for at, row in enumerate(facts(30))
        ],
        "data/bear/metadata_relations.json": [json.dumps(bear)],
        **{f"{name}.toml": [text] for name, text in RECIPES.items()},
    }
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines))
    (folder / "tasks").symlink_to(SAMPLES)
    return folder


def stable(value):
    if isinstance(value, dict):
        return {key: stable(own) for key, own in value.items() if key not in UNSTABLE}
    if isinstance(value, list):
        return list(map(stable, value))
    return round(value, 4) if isinstance(value, float) else value


def differences(old, new, place=""):
    """More keys may have been added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [each for key in old for each in differences(old[key], new.get(key), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for at, own in enumerate(old) for each in differences(own, new[at], f"{place}[{at}]")]
    is_same = new == (pytest.approx(old, abs=2e-3, rel=2e-4) if isinstance(old, float) else old)
    return [] if is_same else [f"{place}: {old!r} became {new!r}"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_its_recorded_result(name, cli, inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTSEARCH_DATA", str(inputs / "data"))
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    for each in set(inputs.iterdir()) - {inputs / "data"}:
        (tmp_path / each.name).symlink_to(each)
    streams = name in ("predict", "complete", "perturb")
    ran = cli(*shlex.split(RUNS[name]), *["--out", "out"] * (not streams))
    assert ran.exit_code == 0, ran.stderr

    def read(text):
        return text.replace(f"{tmp_path}/", "").replace(f"{inputs}/", "")

    found = {"rows": read_jsonl(ran.stdout)} if streams else {}
    for file in Path("out").glob("*.json*"):
        text = read(file.read_text())
        found[file.name] = read_jsonl(text)[:12] if file.suffix == ".jsonl" else json.loads(text)
    if os.environ.get("PROMPTSEARCH_RECORD"):
        (GOLDEN / f"{name}.json").write_text(json.dumps(stable(found), sort_keys=True) + "\n")
    assert differences(stable(json.loads((GOLDEN / f"{name}.json").read_text())), stable(found)) == []
