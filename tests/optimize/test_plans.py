"""A search is its plan: an option replaces one field, the meter holds each stage, and it runs again."""

import json
import shutil
from pathlib import Path

import pytest

import promptsearch as ps
from promptsearch.optimize.stages.calibrate import Calibrate
from promptsearch.optimize.stages.race import Race
from promptsearch.report.methods import run_methods
from promptsearch.report.summary import method_lines
from tests.chat_servers import Assistant
from tests.optimize.test_every_pair import MESSAGES, WORDS, Both, Scoring, Writing, rows
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, search, tagged, write_jsonl

STORED = Path(__file__).parents[1] / "stored"
FACTS = {"train": facts(200), "test": facts(20, 500), "answers": CITIES, "prompts": tagged("fair", "good")}


def fields(plan):
    return {(stage.name, key): value for stage in plan.stages for key, value in stage.as_table().items()}


def texts(result):
    return {entry.stage: entry.texts for entry in result.stages}


@pytest.mark.parametrize(
    ("option", "changed"),
    [
        ({"ranker": "accuracy"}, []),
        ({"shots": 0}, []),
        ({"top_k": 8}, [("combine", "ensemble")]),
        ({"calibrate": "null"}, [("calibrate", "calibrate")]),
        ({"generators": ["positioning"]}, [("generate", "generators")]),
        ({"rounds": 2}, [("race", "rounds")]),
    ],
)
def test_an_option_changes_only_what_it_names_and_leaves_the_refit_on(option, changed):
    usual = ps.plan(Scoring(), labels=WORDS, train=rows(40))
    before, after = fields(usual), fields(usual.replace(**option))
    assert [key for key in before if before[key] != after[key]] == changed
    assert after["refit", "refit"] is True


def test_naming_the_usual_ranker_keeps_the_unlabelled_rows_for_the_refit():
    train = rows(20) + [row | {"answer": ""} for row in rows(30, 20)]
    result = ps.search(Scoring(), labels=WORDS, train=train, test=rows(4, 100), ranker="accuracy", shots=0)
    assert result.refit.labelled == 20
    assert not any("Skipped" in warning for warning in result.warnings)


def test_a_prior_is_added_to_the_default_search_and_takes_the_place_of_nothing():
    plain = ps.plan(Simulated(SKILLS), "[X] seed [Y]", train=facts(60), answers=CITIES)
    before, after = fields(plain), fields(plain.replace(prior=True))
    assert [key for key in before if before[key] != after[key]] == [("fit-prior", "prior")]


@pytest.mark.parametrize("generators", [None, ["mining", "default"]])
def test_a_sweep_runs_the_method_of_mine_and_its_trials_are_validated(generators, monkeypatch):
    Path("corpus.txt").write_text("\n".join(f"{row['subject']} good {row['object']} ." for row in facts(30)))
    recipe = {
        "model": Simulated(SKILLS),
        "template": "[X] seed [Y]",
        "corpus": "corpus.txt",
        "answers": CITIES,
    }
    recipe |= {
        "train": facts(200),
        "test": facts(9, 500),
        "generators": generators,
        "sweep": {"top_k": [1, 2]},
    }
    plans, run = [], Race.run
    monkeypatch.setattr("promptsearch.text.parsing.has_parser", lambda: False)
    monkeypatch.setattr(
        Race,
        "run",
        lambda stage, found: (
            plans.append([one.name for one in found.stages if one.is_on]) or run(stage, found)
        ),
    )
    swept = ps.sweep(recipe, 2)
    assert "[X] good [Y] ." in [prompt.template for prompt in swept.winner.prompts if prompt.weight]
    wordings = ["generate", "race", "combine", "validate", "choose-best-prompt"]
    assert [plan[:5] for plan in plans] == [wordings] * 3
    # The trial with one member has no room for demonstrations.
    assert sorted(plan[5:] for plan in plans[:2]) == [[], ["add-demonstrations"]]
    assert plans[2] in plans[:2]


def test_rewritten_messages_are_not_screened_as_sentences_for_facts():
    terse = ps.Template([{"role": "user", "content": "Do not explain.\n[X]"}]).text

    class Rewrites(Proposer):
        screened = needs_word_model = True

    result = ps.search(
        Both(), MESSAGES, answers=WORDS, train=rows(60), generators=[Rewrites(terse)], rounds=1
    )
    assert terse in [prompt.template for prompt in result.prompts if prompt.rows]


def test_without_logprobs_the_run_says_which_stages_are_left_out():
    train = rows(20) + [row | {"answer": ""} for row in rows(30, 20)]
    result = ps.search(Writing(), labels=WORDS, train=train, test=rows(4, 100))
    assert [entry.stage for entry in result.stages if entry.left_out] == ["calibrate", "refit"]
    assert any("The stage refit is left out, since it needs logprobs" in line for line in result.warnings)
    assert any("Skipped 30 training rows" in line for line in result.warnings)
    assert (result.recipe.refit, result.recipe.calibrate) == (False, "none")
    assert "calibration" not in run_methods(result)


def test_an_option_of_a_stage_that_does_not_run_is_named():
    assert any("`word_source` has no effect" in line for line in search(word_source="wordnet").warnings)
    assert any("`wording` has no effect" in line for line in search(wording="same").warnings)
    with pytest.raises(ps.InputError, match="A head learns which answers are common"):
        search(refit=True, calibrate="debias")
    with pytest.raises(ps.InputError, match="The stage refit is for a classifier"):
        ps.search(Both(), MESSAGES, train=rows(40), refit=True)
    with pytest.raises(ps.InputError, match="The stage add-demonstrations is for a search for facts"):
        ps.search(Scoring(), labels=WORDS, train=rows(40), demonstrations=2)
    with pytest.raises(ps.InputError, match="`wording` is for facts"):
        ps.search(Scoring(), labels=WORDS, train=rows(40), wording="any")
    with pytest.raises(ps.InputError, match="The stage fit-head needs a local model"):
        search(refit=True)


def test_the_meter_keeps_a_later_stage_its_share(monkeypatch):
    def greedy(stage, found):
        for count in range(1, len(found.table) + 1):
            found.table.outcomes(found.candidates, count)

    monkeypatch.setattr(Race, "run", greedy)
    result = search(train=facts(800), budget=400, ensembler="top-k")
    assert 290 < texts(result)["race"] <= 300
    assert "The stage race asked for more texts than the budget has left, and was stopped." in result.warnings
    assert [entry.stage for entry in result.stages if entry.left_out] == ["race"]


def test_the_stages_texts_add_up_and_a_dry_run_prints_them(cli, tiny_folder):
    result = search(train=facts(400), calibrate="batch", prior=True)
    assert sum(texts(result).values()) == result.cost.choosing
    Path("prompts.txt").write_text("\n".join(tagged("is in", "lies near")))
    flags = [
        "--train",
        write_jsonl(Path("train.jsonl"), facts(100)),
        "--prompts",
        "prompts.txt",
        "--answers",
        "train",
    ]
    ran = cli("search", "--model", tiny_folder, "--template", "[X] in [Y]", *flags, "--dry-run")
    [race] = [line.split() for line in ran.stdout.splitlines() if line.startswith("race")]
    assert ("ranker=accuracy," in race, race[-1]) == (True, str(3 * 53))


def test_python_prints_changes_and_runs_a_plan():
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **FACTS)
    lines = dict(line.split(maxsplit=1) for line in str(plan).splitlines() if " " in line)
    assert (lines["combine"], lines["fit-prior"]) == ("ensemble=learned(8)", "off")
    assert (
        plan.run().predictor.prompts
        == ps.search(Simulated(SKILLS), "[X] seed [Y]", **FACTS).predictor.prompts
    )
    changed = plan.with_stage("race", cells=90, cells_per_template=1).replace(ensemble="top-k", top_k=2).run()
    assert (texts(changed)["race"], len(changed.predictor.prompts)) == (90, 2)
    with pytest.raises(ps.InputError, match=r"Unknown setting 'cels'\. Did you mean cells"):
        plan.with_stage("race", cels=3)
    with pytest.raises(ps.InputError, match="Unknown stage 'rase'"):
        plan.with_stage("rase")


def test_a_saved_plan_runs_again_and_an_option_replaces_one_field_of_it():
    files = {key: write_jsonl(Path(f"{key}.jsonl"), FACTS[key]) for key in ("train", "test")}
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **FACTS | files)
    plan.with_stage("race", cells=90, cells_per_template=1).run().save("run")

    def again(**options):
        return ps.run_recipe("run", model=Simulated(SKILLS), **options)

    assert (texts(again())["race"], texts(again(top_k=2))["race"]) == (90, 90)
    assert texts(again(preset="quick"))["race"] == 450
    assert not [line for line in again().warnings if "has no effect" in line]


def test_a_relation_is_a_mere_name_unless_a_column_of_another_name_holds_it():
    assert search(relation="home").recipe.relation == "home"
    mixed = [row | {"prop": ("home", "seat")[place % 2]} for place, row in enumerate(facts(100))]
    with pytest.raises(ps.InputError, match="in the column 'prop'"):
        search(relation="home", train=mixed)
    assert search(relation="prop=home", train=mixed, test=None).rows.scored < 50


def test_a_recipe_may_list_its_stages():
    stages = [
        {"stage": "generate"},
        {"stage": "race", "cells": 200},
        {"stage": "combine", "ensemble": "top-1"},
    ]
    result = search(plan=stages)
    assert (list(texts(result)), result.validation) == (["generate", "race", "combine"], None)
    with pytest.raises(ps.InputError, match="needs the stages generate, race, combine"):
        search(plan=stages[::-1])
    with pytest.raises(ps.InputError, match="Unknown stage 'os'"):
        search(plan=[*stages, {"stage": "os"}])


def test_the_methods_are_those_of_the_stages_that_ran():
    full, plain = (
        run_methods(search(train=facts(300), **options)) for options in ({"prior": True}, {"validation": 0})
    )
    assert "on 75 other training rows. The best prompt had to entail the baseline" in full
    assert "A prior over the answers was tried, and not kept." in full
    assert ("had to beat" in plain, "prior" in plain) == (False, False)


def test_a_record_of_release_0_1_runs_again_as_a_plan():
    stored = ps.Result.load(STORED / "search-1")
    planned = {table["stage"]: table for table in stored.recipe.plan}
    assert (planned["calibrate"]["calibrate"], planned["refit"]["refit"]) == ("batch", False)
    assert "Scores were adjusted by batch calibration" in run_methods(stored)
    given = {"model": Simulated(SKILLS), **FACTS}
    again = ps.run_recipe(stored, **given)
    assert list(texts(again)) == [
        "generate",
        "race",
        "combine",
        "calibrate",
        "validate",
        "choose-best-prompt",
    ]
    assert (again.recipe.budget, again.best_prompt.template) == (2500, "[X] good [Y]")


def test_a_record_of_release_0_2_keeps_apart_what_was_a_default():
    shutil.copytree(STORED / "chat-2", "run")
    recipe = ps.Result.load("run").recipe
    assert {"generators", "rounds", "ensemble"}.isdisjoint(recipe.chosen)
    assert [generator["optional"] for generator in recipe.generators] == [True, True]
    tickets = [{"text": f"ticket {number} on my bill", "label": "billing"} for number in range(60)]
    again = ps.run_recipe(
        "run", model=Assistant(lambda _: "billing"), train=tickets[:50], test=tickets[50:], preset="thorough"
    )
    assert (again.recipe.rounds, again.recipe.budget) == (3, 300)
    ps.Result.load("run").save("copy")
    assert json.loads(Path("copy/result.json").read_text())["format"] == 3


def test_a_stored_recipe_may_have_the_key_that_was_removed():
    Path("old.toml").write_text('template = "[X] seed [Y]"\nskip_unlisted = true')
    assert ps.run_recipe("old.toml", model=Simulated(SKILLS), **FACTS).best_prompt.template == "[X] good [Y]"


def test_a_changed_stage_outlasts_options_that_are_given_again_as_they_were():
    files = {key: write_jsonl(Path(f"{key}.jsonl"), FACTS[key]) for key in ("train", "test")}
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **FACTS | files, cache_gb=0)
    plan = plan.with_stage("race", cells=90, cells_per_template=1)
    plan.run().save("run")
    same = {"ranker": "accuracy", "preset": "standard", "template": "[X] seed [Y]", **FACTS | files}
    assert fields(plan.replace(**same))["race", "cells"] == 90
    assert texts(ps.run_recipe("run", model=Simulated(SKILLS), **same))["race"] == 90


def test_none_takes_a_setting_back_and_a_bad_one_is_refused():
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **FACTS)
    assert fields(plan.replace(prior=True).replace(prior=None)) == fields(plan)
    assert fields(
        plan.with_stage("validate", validation=0.4).with_stage("validate", validation=None)
    ) == fields(plan)
    with pytest.raises(ps.InputError, match="cells cannot be -5"):
        plan.with_stage("race", cells=-5)


def test_a_dry_run_takes_validation_to_read_the_whole_ensemble():
    plan = ps.plan(Simulated(SKILLS), "[X] seed [Y]", **FACTS)
    assert texts(plan.run(dry_run=True))["validate"] == 50 * 3 >= texts(plan.run())["validate"] > 0


@pytest.mark.parametrize("budget", [200, 300, 600])
def test_a_small_budget_without_labels_still_calibrates_every_member(budget):
    options = {"labels": WORDS, "train": [row["input"] for row in rows(200)], "ranker": "sensitivity"}
    result = ps.search(Scoring(), "[X] so [Y]", prompts=tagged("of", "in", "at"), budget=budget, **options)
    assert result.cost.choosing <= budget
    assert result.predictor.biases.keys() >= result.predictor.ensemble.weights.keys()


@pytest.mark.parametrize(
    "options", [{"rounds": 1}, {"prompts": [[{"role": "user", "content": "Say it.\n[X]"}]]}]
)
def test_a_search_of_one_round_sets_no_rows_aside_for_the_demonstrations_of_later_ones(options):
    result = ps.search(
        Both(), MESSAGES, labels=WORDS, train=rows(60), test=rows(4, 100), exhaustive=True, **options
    )
    assert max(prompt.rows for prompt in result.prompts) + result.validation.rows == 60


def test_a_calibration_that_the_budget_stopped_is_not_reported_as_made(monkeypatch):
    def greedy(stage, found):
        found.table.outcomes(found.candidates, len(found.table))

    monkeypatch.setattr(Calibrate, "run", greedy)
    result = search(train=facts(800), budget=400, calibrate="batch")
    assert result.predictor.calibrate == "none"
    assert result.adjustments() == ""
    assert "Calibration: batch" not in method_lines(result)
