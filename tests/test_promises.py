"""Programs written against a release keep working, and what they stored keeps opening."""

import inspect
import json
import shutil
from functools import partial
from pathlib import Path

import pytest
import typer.main

import promptsearch as ps
from promptsearch.cli import app
from promptsearch.config.recipe import Recipe
from tests import sweeping, tiny
from tests.support import CITIES, SKILLS, Simulated, facts, search, tagged

STORED = Path(__file__).parent / "stored"
PUBLIC = json.loads((STORED / "public.json").read_text())
for release in ("0.2", "0.3"):
    for part, added in json.loads((STORED / f"public-{release}.json").read_text()).items():
        PUBLIC[part] = PUBLIC[part] | added if isinstance(added, dict) else PUBLIC[part] + added
# The changelog names these.
REMOVED = {"--skip-unlisted", "skip_unlisted", "recipe.skip_unlisted"}
KEPT = json.loads((STORED / "keys-and-defaults.json").read_text())
RUN_OPTIONS = {"cache_dir", "cache_gb", "progress"}
FOLDERS = sorted(each.parent.name for each in STORED.glob("*/result.json"))
ROWS = {"train": facts(60), "test": facts(30, 100), "answers": CITIES, "limit": 20, "seed": 1, "match": "any"}
ROWS |= {"input_column": "subject", "answer_column": "object", "task": "facts", "scoring": "slot", "shots": 0}
ROWS |= {"prompts": tagged("good", "fair"), "calibrate": "none", "controls": "none"}
# The keywords of the functions that take **options, each with a value. None stood for the default.
KEYWORDS = {
    "evaluate": ROWS | {"combine": "linear"} | dict.fromkeys(("labels", "relation")),
    "search": ROWS
    | {"generators": [], "ranker": ps.Accuracy(), "ensembler": ps.TopK(1), "preset": "quick", "rounds": 1}
    | {"refiners": [], "validation": 0.2, "budget": 500, "word_source": "model"}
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
    open_ended = RUN_OPTIONS if any(each.kind == each.VAR_KEYWORD for each in parameters.values()) else ()
    assert {each.rstrip("!") for each in keywords} <= {
        *parameters,
        *KEYWORDS.get(name, ()),
        *open_ended,
        *REMOVED,
    }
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


def calls_with_run_options():
    model, rows = Simulated(SKILLS), {"train": facts(100), "test": facts(20, 200), "answers": CITIES}
    predictor = ps.Predictor.from_prompts(model, "[X] good [Y]", answers=CITIES)
    recipe = {"model": model, "template": "[X] seed [Y]", "prompts": tagged("good"), **rows}
    swept = recipe | {"sweep": {"top_k": [1, 2]}}
    return {
        "Objective": lambda **run: ps.Objective(swept, **run).search({"top_k": 1}),
        "Predictor.calibrated": partial(predictor.calibrated, "batch", facts(5)),
        "audit": partial(ps.audit, "calibration", predictor, test=facts(5)),
        "certify": partial(ps.certify, predictor, facts(2)),
        "evaluate": partial(ps.evaluate, predictor, test=facts(5)),
        "run_recipe": partial(ps.run_recipe, recipe),
        "search": partial(ps.search, **recipe),
        "stress": partial(ps.stress, lambda texts: ["Paris"] * len(texts), facts(5), "char-insert"),
        "sweep": partial(ps.sweep, swept, 1),
    }


@pytest.mark.parametrize("name", calls_with_run_options())
def test_a_run_takes_its_cache_and_progress_and_no_misspelt_keyword(name):
    call, stages = calls_with_run_options()[name], []
    call(cache_dir="scores", cache_gb=1, progress=lambda *stage: stages.append(stage))
    assert (bool(stages), Path("scores/scores-v1.sqlite").is_file()) == (True, True)
    with pytest.raises((TypeError, ps.InputError), match="cache_folder"):
        call(cache_folder="scores")


@pytest.mark.parametrize("name", KEPT["defaults"])
def test_a_default_is_as_it_was(name):
    """For a keyword that the recipe checks, it is the value that a run without it records."""
    defaults = {key: each.default for key, each in inspect.signature(named(name)).parameters.items()}
    if name in KEYWORDS:
        recorded = run_of(name).recipe
        defaults |= dict(recorded) | {"dry_run": False, "combine": recorded.ensemble["combine"]}
    kept = {key: value for key, value in KEPT["defaults"][name].items() if key not in REMOVED}
    assert {key: defaults[key] for key in kept} == kept


def run_of(name, **options):
    if name == "search":
        return search(**options)
    return ps.evaluate(
        Simulated(SKILLS), "[X] good [Y]", test=facts(30), answers=CITIES, baseline="[X] seed [Y]"
    )


def key_paths(value, start=""):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, start)}
    items = value.items() if isinstance(value, dict) else ()
    return {path for key, item in items for path in {start + key} | key_paths(item, f"{start}{key}.")}


@pytest.mark.parametrize("name", KEPT["result keys"])
def test_a_result_has_the_keys_that_it_had(name):
    result = run_of(name, prior=True)
    assert (
        set(KEPT["result keys"][name].split())
        - key_paths(result.to_dict() | {"predictions": result.predictions})
        - REMOVED
        == set()
    )


def test_a_recipe_has_the_keys_that_it_had():
    assert set(KEPT["recipe keys"].split()) - Recipe.model_fields.keys() - REMOVED == set()


@pytest.mark.parametrize("name", PUBLIC["commands"])
def test_a_command_takes_its_flags(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    assert set(PUBLIC["commands"][name].split()) - REMOVED <= {
        flag for each in command.params for flag in each.opts
    }


@pytest.mark.parametrize("name", FOLDERS)
def test_a_stored_folder_opens_whole(name):
    assert within(
        json.loads((STORED / name / "result.json").read_text()), ps.Result.load(STORED / name).to_dict()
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
    with pytest.warns(ps.PromptsearchWarning, match=r"calibrated\('batch', train\)"):
        opened = stored_on_gpt2("nested")
    assert (opened.prompts, opened.answers, opened.biases) == (
        {"[X] is in [Y] .": 1},
        ("New", "New York", "Rome"),
        {},
    )
    opened.calibrated("batch", facts(20)).save("again.json")
    assert json.loads(Path("again.json").read_text())["format"] == 3
    assert ps.Predictor.load("again.json", opened.backend).calibrate == "batch"
