"""No flag is ignored in silence: each one changes the run, is refused, or is named in a warning."""

import functools
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

import promptsearch as ps
from promptsearch.backends import embedding, loading
from promptsearch.backends.huggingface import local
from promptsearch.cli import app
from promptsearch.data import files
from promptsearch.generators.back_translation import BackTranslation
from promptsearch.rankers.accuracy import Accuracy
from promptsearch.scoring.cache import ScoreCache
from promptsearch.scoring.table import ScoreTable
from tests import tiny
from tests.scripted import SAMPLES
from tests.support import CITIES, facts, search, tagged, write_jsonl

FACTS = "--template '[X] in [Y]' --answers answers.txt --model bert"
SEARCH = f"{FACTS} --train train.jsonl --test test.jsonl --prompts prompts.txt"
RUNS = {
    "mine": f"--relation P131 {SEARCH} --corpus corpus.txt --generators mining",
    "search": SEARCH,
    "sweep": "sweep.toml --trials 1",
    "paraphrase": "'[X] in [Y]'",
    "augment": "'[X] It was [Y] .' --generators positioning",
    "evaluate": f"{FACTS} --test test.jsonl",
    "predict": f"test.jsonl {FACTS}",
    "complete": "test.jsonl --template '[X] in [Y]' --model gpt2 --max-tokens 2",
    "probe": "bear --model bert --scoring slot",
    "perturb": "keyboard test.jsonl",
    "stress": f"{FACTS} --test test.jsonl --perturb keyboard",
    "certify": f"{FACTS} --test test.jsonl --samples 6 --keep 0.5",
    "protocol": "protocol.toml --model bert",
    "entities": "--test entities.conll --perturb typo --dry-run",
    "audit": f"calibration {FACTS} --test test.jsonl",
    "report": "run",
    "export": "run",
}
# A value other than the default and than the one above. A new flag needs one here.
VALUES = dict(
    pair.split("=", 1)
    for pair in shlex.split(
        """alpha=1e-9 answer-column=other answers=train attacked=Rome baseline='[X] of [Y]' beams=2
        by=other budget=60 cache-dir=elsewhere cache-gb=1 calibrate=null combine=linear concurrency=2
        confidence=consistency contrast=train.jsonl controls=none corpus=more.txt device=cpu:0
        dtype=bfloat16 embedder=bert ensemble=top-k format=csv generators=subordination input-column=other
        instruction=Mind keep=0.9 labels=Paris=town,Rome=great limit=3 mask=town match=any max-tokens=3
        min-accuracy=0.1 model=other names=names.tsv objectives=macro-accuracy out=saved paraphrase=seed
        passages=corpus.txt perturb=random pivots=es prediction-column=other predictions=test.jsonl
        preset=quick prompts=others.txt protect=town ranker=calibrated refiners=edits relation=P19
        replies=test.jsonl retrieve=1 retriever=bm25 revision=v2 rounds=2 run=run samples=7
        scheduler=tcp://127.0.0.1:1 scoring=sentence seed=1 severity=5 shares=Paris=0.5
        unlabelled=corpus.txt shifted=train.jsonl shortlist=2
        shot-choice=balanced shot-order=by-answer shots=1 shots-from=train.jsonl spans-column=spans stop=e
        storage=nothing:// study=named style=cloze table=prompts target=prompt task=sentiment temperature=1
        template='[X] near [Y]' test=second.jsonl timeout=9 top-k=1 top-p=0.5 train=other.jsonl
        transfer=second.jsonl trials=2 trigger=town unfamiliar=train.jsonl validation=0 word-model=other
        max-requests=5 max-cost=1 prices=1,2 request-fields={} metric=f1 template-file=others.txt
        prediction-budget=1 test-seed=1 chart=race recipe=search seeds=2 folds=2
        variables=jinja rubric=Kind judge=gpt2 json-schema=data/bear/metadata_relations.json teacher=gpt2
        max-prompt-tokens=9 min-score=0
        none-label=other wording=same demonstrations=1 word-source=embeddings words=2 workers=2 writer=gpt2"""
    )
)
SWEEP = """template = "[X] in [Y]"
prompts = "prompts.txt"
answers = "answers.txt"
model = "bert"
train = "train.jsonl"
test = "test.jsonl"
[sweep]
prior = [false]
"""
PROTOCOL = """study = "protocol"
[[sets]]
test = "test.jsonl"
perturb = "keyboard"
task = { name = "own", templates = ["[X] in [Y]"], labels = "Paris,Rome,Oslo,Berlin,Madrid,Vienna" }
"""
# These only repeat the settings, or the clock.
ECHOES = (
    "recipe",
    "settings",
    "masking",
    "seed",
    "seeds",
    "format",
    "limit",
    "seconds",
    "folder",
    "protect",
    "warnings",
    "provenance",
)
COMMANDS = typer.main.get_command(app).commands


def rows(count, start=0):
    """Some share their subject and one has an unlisted answer, or some flags would make no difference."""
    own = [row | {"other": CITIES[0], "spans": [[0, 6]]} for row in facts(count, start)]
    own[-1]["object"] = "Delhi"
    return [
        row | {"subject": f"great town {start + max(at, 5)} is of the ball"} for at, row in enumerate(own)
    ]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flags")
    for name, family, seed in (("bert", "bert", 0), ("other", "bert", 1), ("gpt2", "gpt2", 0)):
        tiny.save(folder / name, family, seed)
    for name, own in {
        "train": rows(80),
        "other": rows(80, 200),
        "test": rows(8, 100),
        "second": rows(7, 300),
    }.items():
        write_jsonl(folder / f"{name}.jsonl", own)
    for relation in ("P19", "P20"):
        shared = [{"subject": "town", "object": city} for city in CITIES]
        write_jsonl(folder / f"data/bear/{relation}.jsonl", [*facts(2), *shared])
    metadata = {"templates": tagged("in"), "answer_space_labels": CITIES}
    texts = {
        "data/bear/metadata_relations.json": json.dumps(dict.fromkeys(("P19", "P20"), metadata)),
        "answers.txt": "\n".join(CITIES),
        "prompts.txt": "\n".join(tagged("is in", "was in")),
        "others.txt": "\n".join(tagged("is of")),
        "corpus.txt": "\n".join(f"{row['subject']} lies in {row['object']} ." for row in rows(9)),
        "more.txt": "\n".join(f"{row['subject']} is near {row['object']} ." for row in rows(9)),
        "sweep.toml": SWEEP,
        "protocol.toml": PROTOCOL,
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    for name in ("entities.conll", "names.tsv"):
        shutil.copy(SAMPLES / name, folder)
    search(cache_gb=0).save(folder / "run")
    ps.Predictor.from_prompts(folder / "bert", "[X] of [Y]", answers=CITIES).save(
        folder / "run/predictor.json"
    )
    return folder


def without_echoes(value):
    if isinstance(value, dict):
        return {key: without_echoes(own) for key, own in value.items() if key not in ECHOES}
    return list(map(without_echoes, value)) if isinstance(value, list) else value


@pytest.fixture
def observe(cli, inputs, tmp_path, monkeypatch):
    """Runs a command, and gives all that it did: what it loaded, asked, printed and wrote."""
    events, models = [], functools.cache(loading._load_named)

    def watch(owner, name, note, work=None):
        work = work or getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, **more: events.append(note(*given, **more)) or work(*given, **more)
        )

    def stop(*given):
        raise ps.InputError("This test starts no workers and no translator.")

    watch(loading, "_load_named", lambda *given: given, models)
    watch(
        local.LocalModel, "_recall", lambda model, memo, route, texts, work: (route, sorted(texts.values()))
    )
    watch(ScoreCache, "__init__", lambda cache, *given, **more: repr((given, more)))
    watch(loading, "Workers", lambda *given: given, stop)
    watch(BackTranslation, "generate", lambda generator, state: repr(generator), lambda *given: [])
    monkeypatch.setattr("promptsearch.tasks.labels.Classification.default_model", "bert")
    watch(Accuracy, "rank", lambda *given, **limits: limits)
    watch(ScoreTable, "cost", lambda table, members: list(members))
    monkeypatch.setattr(ps.Task, "default_model", "bert")
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    monkeypatch.setattr(embedding, "DEFAULT_EMBEDDER", "bert")
    monkeypatch.setenv("PROMPTSEARCH_DATA", str(inputs / "data"))
    for each in set(inputs.iterdir()) - {inputs / "data"}:
        (tmp_path / each.name).symlink_to(each)

    def run(*arguments):
        events.clear()
        ran = cli(*arguments)
        written = {each for each in tmp_path.iterdir() if not each.is_symlink()} - {
            tmp_path / "data",
            tmp_path / "cache",
        }
        names = sorted(str(each) for top in written for each in [top, *top.glob("*")])
        names += [each.read_text() for top in written for each in top.rglob("replies.*")]
        for each in written:
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        printed = ran.stdout
        if "--json" in arguments and not ran.exit_code:
            printed = without_echoes(json.loads(printed) | {"cost": None, "trials": None})
        return ran, (list(events), names, printed)

    return run


def with_flag(arguments, flag):
    name = flag.opts[0]
    if flag.is_flag:
        return [each for each in arguments if each != name] if name in arguments else [*arguments, name]
    if name in arguments:
        at = arguments.index(name)
        arguments = arguments[:at] + arguments[at + 2 :]
    return [*arguments, name, "text" if (arguments[0], name) == ("export", "--format") else VALUES[name[2:]]]


def test_every_command_with_flags_is_walked():
    assert {
        name for name, each in COMMANDS.items() if any(flag.opts[0][0] == "-" for flag in each.params)
    } == set(RUNS)


@pytest.mark.parametrize("command", RUNS)
@pytest.mark.slow
def test_each_flag_changes_the_run_or_is_refused_or_named(command, observe):
    flags = [each for each in COMMANDS[command].params if each.opts[0].startswith("--")]
    if command == "mine":  # It hands its other flags to the code of `search`.
        flags = [each for each in flags if each.name in ("relation", "corpus", "generators", "out")]
    if command == "sweep":  # Here it only names the facts, in the recipe that is recorded.
        flags = [each for each in flags if each.name != "relation"]
    arguments = [
        command,
        *shlex.split(RUNS[command]),
        *["--json"] * any(each.opts == ["--json"] for each in flags),
    ]
    observe(*arguments)  # So that each run finds the cache as warm.
    ran, usual = observe(*arguments)
    assert (ran.exit_code, "has no effect" in ran.stderr, observe(*arguments)[1]) == (0, False, usual), (
        ran.stderr
    )
    silent, falsely_named = [], []
    for flag in flags:
        ran, own = observe(*with_flag(arguments, flag))
        is_named = f"{flag.opts[0].removesuffix('-file')} has no effect" in ran.stderr
        assert ran.exit_code == 0 or (
            ran.exit_code == 2 and "Error: " in ran.stderr and "Usage:" not in ran.stderr
        )
        silent += [flag.opts[0]] * (ran.exit_code == 0 and own == usual and not is_named)
        falsely_named += [flag.opts[0]] * (ran.exit_code == 0 and own[2] != usual[2] and is_named)
    assert not silent + falsely_named, f"Silent: {silent}. Falsely named: {falsely_named}."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"evaluate {FACTS} --test test.jsonl --model other", "--model takes one value"),
        (f"predict test.jsonl {FACTS} --template=x", "--template takes one value"),
        (f"predict test.jsonl {FACTS} --train gone.tsv", "gone.tsv: no such file"),
        ("perturb keyboard test.jsonl --names gone.tsv", "gone.tsv: no such file"),
        ("evaluate --run run --test gone.tsv", "gone.tsv: no such file"),
        (f"mine --relation P131 {SEARCH} --corpus gone.txt", "gone.txt: no such file"),
        (f"evaluate {FACTS} --test test.jsonl --relation capital", "Name its column"),
        ("report run --out fig.jpg", "cannot be a .jpg file"),
        (f"audit calibration {FACTS} --test test.jsonl --shifted test.jsonl", "is for the audit of shift"),
        (f"search {SEARCH} --ensemble top-1 --top-k 3", "top-1 has no setting 'top_k'. Drop it, or choose"),
    ],
)
def test_what_is_refused_before_a_model_loads(observe, arguments, message):
    ran, (events, written, _) = observe(*shlex.split(arguments))
    assert (ran.exit_code, written, [each for each in events if isinstance(each, tuple)]) == (2, [], [])
    assert message in " ".join(ran.stderr.split())


def test_the_library_names_idle_settings_too_and_the_result_keeps_them(tiny_folder):
    texts = [{"text": f"great town {number}"} for number in range(6)]
    idle = {"word_model": "never-loaded", "oracle": True, "limit": 5}
    options = {"labels": "awful,great", "words": 1, "prompts": ["[X] was [Y]"], "train": texts}
    result = ps.search(tiny_folder, "[X] is [Y]", **options, **idle)
    assert sorted(each.split("`")[1] for each in result.warnings if "has no effect" in each) == sorted(idle)
    with pytest.warns(ps.PromptsearchWarning, match="`timeout` has no effect"):
        ps.load_model(tiny_folder, timeout=5)
    with pytest.warns(ps.PromptsearchWarning, match="`top_p` has no effect"):
        list(ps.complete(ps.load_model(*tiny.build("gpt2")), "[X] in [Y]", ["Rome"], max_tokens=1, top_p=0.5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda model: ps.Predictor.from_prompts(model, "[X] [Y]").predict("some text"),
            "give texts in a list",
        ),
        (
            lambda model: ps.evaluate(lambda texts: texts, "[X] [Y]", test=facts(2)),
            "A function of texts is no model",
        ),
        (lambda model: ps.evaluate(["a", "b"], "[X] [Y]", test=facts(2)), "A list is not a back end"),
        (lambda model: ps.load_model(["a", "b"]), "A list is not a model"),
        (lambda model: ps.evaluate(model, ["[X] [Y]"], test=facts(2)), "Give several as prompts="),
        (lambda model: ps.search(model, str.upper, train=facts(2)), "A template is one string"),
    ],
)
def test_a_value_of_the_wrong_kind_gets_its_cause_and_remedy(tiny_bert, call, message):
    with pytest.raises(ps.PromptsearchError, match=message):
        call(tiny_bert)


def test_a_folder_that_a_full_disk_left_half_written_is_taken_over(monkeypatch):
    result, sync = search(), files.os.fsync

    def full_after_one_file(descriptor):
        if Path("run/report.html").exists():
            raise OSError(28, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(ps.StorageError, match="No space"):  # noqa: PT012
        patch.setattr(files.os, "fsync", full_after_one_file)
        result.save("run")
    result.save("run")
    assert ("result.json" in (names := [each.name for each in Path("run").iterdir()]), len(names)) == (
        True,
        5,
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_output_is_an_error_with_no_traceback():
    write_jsonl(Path("a.jsonl"), facts(3))
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "promptsearch", "perturb", "keyboard", "a.jsonl"]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ran.returncode, ran.stderr.splitlines()[-1][:45]) == (
        2,
        "Error: Cannot use the output: No space left o",
    )
