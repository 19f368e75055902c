"""Programs written against a release keep working, and what they stored keeps opening."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
import typer.main

import promptsearch as ps
from promptsearch.cli import app
from promptsearch.comparison import read_folder
from tests import sweeping, tiny
from tests.support import SKILLS, Simulated, facts, tagged
from tests.tiny import CITIES

STORED = Path(__file__).parent / "stored"
PUBLIC = json.loads((STORED / "public.json").read_text())
FOLDERS = sorted(each.parent.name for each in STORED.glob("*/result.json"))
ROWS = {"train": facts(60), "test": facts(30, 100), "answers": CITIES, "limit": 20, "seed": 1, "match": "any"}
ROWS |= {"input_column": "subject", "answer_column": "object", "task": "facts", "scoring": "slot", "shots": 0}
ROWS |= {"prompts": tagged("good", "fair"), "calibrate": "none", "controls": "none"}
# The keywords of the functions that take **options, each with a value. None stood for the default.
KEYWORDS = {
    "evaluate": ROWS | {"combine": "linear"} | dict.fromkeys(("labels", "relation")),
    "search": ROWS
    | {"generators": [], "ranker": ps.Accuracy(), "ensembler": ps.TopK(1), "preset": "quick", "rounds": 1}
    | {"refiners": [], "validation": 0.2, "budget": 500, "word_source": "model", "skip_unlisted": False}
    | {"prior": True, "dry_run": False, "exhaustive": False, "without_seed": True, "oracle": True}
    | dict.fromkeys(("labels", "relation", "words", "word_model")),
}


def named(path):
    first, *rest = path.split(".")
    return getattr(getattr(ps, first), rest[0]) if rest else getattr(ps, first)


def within(old, new):
    """Whether all that was stored is still there. More may have been added."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and within(own, new[key]) for key, own in old.items())
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_every_public_name_is_promised():
    assert set(ps.__all__) == {each.partition(".")[0] for each in [*PUBLIC["calls"], *PUBLIC["classes"]]}


@pytest.mark.parametrize("name", PUBLIC["calls"])
def test_a_call_takes_its_arguments(name):
    """Those before a * may be given by position, and those with a ! are required."""
    positional, _, keywords = (each.split() for each in PUBLIC["calls"][name].partition("*"))
    parameters = inspect.signature(named(name)).parameters
    by_position = [each.name for each in parameters.values() if each.kind == each.POSITIONAL_OR_KEYWORD]
    assert by_position[: len(positional)] == [each.rstrip("!") for each in positional]
    assert {each.rstrip("!") for each in keywords} <= {*parameters, *KEYWORDS.get(name, ())}
    required = {
        f"{each.name}!"
        for each in parameters.values()
        if each.default is each.empty and each.kind != each.VAR_KEYWORD
    }
    assert required <= {*positional, *keywords}


def test_a_call_with_every_keyword_runs_as_it_says():
    evaluated = ps.evaluate(Simulated(SKILLS), **KEYWORDS["evaluate"])
    assert (evaluated.rows.scored, evaluated.recipe.ensemble["combine"]) == (20, "linear")
    searched = ps.search(Simulated(SKILLS), "[X] seed [Y]", **KEYWORDS["search"])
    assert (searched.predictor.prompts, searched.recipe.budget) == ({"[X] good [Y]": 1}, 500)


@pytest.mark.parametrize("name", PUBLIC["commands"])
def test_a_command_takes_its_flags(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    assert set(PUBLIC["commands"][name].split()) <= {flag for each in command.params for flag in each.opts}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_stored_folder_opens_whole(name):
    assert within(
        json.loads((STORED / name / "result.json").read_text()), read_folder(STORED / name).to_dict()
    )
    assert "<table" in ps.compare(STORED / name)


def test_a_kind_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "result.json").write_text('{"format": 1, "kind": "horoscope"}')
    with pytest.raises(ps.InputError, match="Upgrade promptsearch"):
        ps.compare(tmp_path)


def test_a_stored_run_predicts_as_it_did():
    rows = [json.loads(line) for line in (STORED / "search-1/predictions.jsonl").read_text().splitlines()]
    again = ps.Predictor.load(STORED / "search-1", Simulated(SKILLS)).predict(
        [each["input"] for each in rows]
    )
    assert [(each["prediction"], each["confidence"]) for each in again] == [
        (each["prediction"], pytest.approx(each["confidence"], abs=1e-5)) for each in rows
    ]


def test_a_stored_study_resumes_under_its_recipe(tmp_path):
    sweeping.write_recipe()
    shutil.copy(STORED / "recipe-1.toml", "r.toml")
    (tmp_path / "out").mkdir()
    shutil.copy(STORED / "sweep-1/study.journal", "out")
    old = json.loads((STORED / "sweep-1/result.json").read_text())["trials"]
    new = sweeping.sweep(len(old) + 1, out="out").to_dict()["trials"]
    assert (new[:-1], len(new)) == (old, len(old) + 1)


def stored_on_gpt2(name):
    """Both were calibrated by release 0.1, and only in `nested` does one answer start another."""
    return ps.Predictor.load(STORED / f"predictor-1-{name}.json", ps.load_model(*tiny.build("gpt2")))


def test_a_calibration_under_a_scoring_that_still_holds_predicts_as_it_did():
    rows = stored_on_gpt2("distinct").predict(facts(3, 50))
    assert [each["confidence"] for each in rows] == pytest.approx([0.3861, 0.3852, 0.3823], abs=1e-3)


def test_a_calibration_under_a_corrected_scoring_opens_and_says_how_to_fit_it_again():
    with pytest.warns(ps.PromptsearchWarning, match="--calibrate batch --train FILE"):
        opened = stored_on_gpt2("nested")
    assert (opened.prompts, opened.answers, opened.biases) == (
        {"[X] is in [Y] .": 1},
        ("New", "New York", "Rome"),
        {},
    )
    opened.calibrated("batch", facts(20)).save("again.json")
    assert json.loads(Path("again.json").read_text())["format"] == 2
    assert ps.Predictor.load("again.json", opened.backend).calibrate == "batch"
