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
from tests.support import CITIES, facts, read_jsonl, tagged, write_jsonl

GOLDEN = Path(__file__).parent / "golden"
FACTS = "--model bert --answers answers.txt --test test.jsonl"
SEARCH = f"{FACTS} --template '[X] in [Y] .' --train train.jsonl"
SKEWED = "--model bert --answers answers.txt --template '[X] in [Y] .' --train skewed.jsonl"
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
    "messages": "search messages.toml --labels awful,great --budget 400",
    "free-replies": "search messages.toml --metric f1 --max-tokens 2 --budget 200 --plain",
    "names": "search --model embedder --labels awful,great --train texts.txt --test worded-test.jsonl",
    "two-models": "search --model embedder,entailment --labels awful,great --train worded.jsonl",
    "soft": f"search {SKEWED} --prompts prompts.txt --soft-prompt",
    "prior": f"search {SKEWED} --prompts prompts.txt --prior",
    "prompts": f"evaluate {FACTS} --prompts prompts.txt --baseline '[X] in [Y]' --calibrate null",
    "null-class": "evaluate --model t5 --test tasks/relation.json --limit 4",
    "predict": "predict test.jsonl --model bert --prompts prompts.txt --answers answers.txt --scores",
    "complete": "complete test.jsonl --model gpt2 --template '[X] in [Y]' --max-tokens 2",
    "perturb": "perturb keyboard reviews-test.jsonl --labels 0=awful,1=great",
    "stress": f"stress {REVIEWS} --perturb keyboard,word-swap",
    "certify": f"certify {REVIEWS} --limit 4 --samples 10",
    "audit": f"audit calibration {REVIEWS} --train reviews.jsonl",
    "audit-shift": "audit shift --model t5 --limit 8",
    "audit-bias": "audit bias --model t5 --limit 12",
    "audit-knowledge": "audit knowledge --model t5 --limit 4 --retrieve 1,2 --max-tokens 2",
    "entities": "entities --model chat --test tasks/entities.conll --perturb typo,random "
    "--limit 2 --max-tokens 60",
    "stress-members": f"stress {FACTS} --prompts prompts.txt --perturb keyboard --transfer train.jsonl",
    "protocol": "protocol protocol.toml --model t5",
    "probe": "probe bear --model bert --model gpt2",
    "sweep": "sweep sweep.toml --trials 3",
}
RECIPES = {
    "written": """model = "gpt2"
train = "train.jsonl"
generators = []
task = { name = "own", templates = ["[X] in [Y]", "[X] near [Y]"], max_tokens = 2 }""",
    "messages": """model = "chat"
train = "worded.jsonl"
generators = ["format"]
refiners = [{ name = "demonstrations", k = 1, sets = 2, orders = 1 }]
template = [{ role = "user", content = "Is it awful or great?\\n[X]" }]""",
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
# They repeat the settings, or depend on the clock, a processor's last bits or a release's number.
LEFT_OUT = ("recipe", "settings", "seconds", "fingerprint", "importances", "format", "provenance")
CHAT_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: {{ turn.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


def worded(rows):
    return [row | {"label": ("awful", "great")[int(row["label"])]} for row in rows]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny, "MOST_TOKENS", 512)
        for family in ("bert", "gpt2", "t5"):
            tiny.save(folder / family, family)
        tiny.save_embedder(folder / "embedder")
        tiny.save_entailment(folder / "entailment")
        model, tokenizer = tiny.build("gpt2")
        tokenizer.chat_template = CHAT_TEMPLATE
        model.save_pretrained(folder / "chat")
        tokenizer.save_pretrained(folder / "chat")
    rows = {
        "train": facts(90),
        "test": facts(12, 100),
        "skewed": [row | {"object": "Rome"} if at % 4 else row for at, row in enumerate(facts(150))],
        "reviews": reviews(90),
        "reviews-test": reviews(12, 100),
        "worded": worded(reviews(90)),
        "worded-test": worded(reviews(12, 100)),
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


def figures(value):
    """Of a search or an evaluation, only the chosen prompts, the gain and the cost."""
    if isinstance(value, dict) and {"prompts", "baselines", "cost"} <= value.keys():
        value = {
            "prompts": {each["template"]: each["weight"] for each in value["prompts"] if each["weight"]},
            "best": [each["template"] for each in value["prompts"] if each["role"] == "best"],
            "accuracy": value["metrics"]["accuracy"],
            "gain": value.get("gain"),
            "cost": value["cost"],
        }
    if isinstance(value, dict):
        return {key: figures(own) for key, own in value.items() if key not in LEFT_OUT}
    if isinstance(value, list):
        return list(map(figures, value))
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
    ran = cli(*shlex.split(RUNS[name]), *([] if streams else ["--out", "out"]))
    assert ran.exit_code == 0, ran.stderr
    assert "has no effect" not in ran.stderr
    text = ran.stdout if streams else Path("out/result.json").read_text()
    text = text.replace(f"{tmp_path}/", "").replace(f"{inputs}/", "")
    found = figures(read_jsonl(text)[:3] if streams else json.loads(text))
    recorded = GOLDEN / f"{name}.json"
    if os.environ.get("PROMPTSEARCH_RECORD"):
        recorded.write_text(json.dumps(found, indent=2, ensure_ascii=False) + "\n")
    assert differences(json.loads(recorded.read_text()), found) == []
