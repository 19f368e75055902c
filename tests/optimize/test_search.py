import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import promptsearch as ps
from promptsearch.config.recorded import RecordedRecipe
from tests.chat_servers import ChatServer, address
from tests.support import CITIES, SKILLS, Proposer, Simulated, facts, search, tagged, write_jsonl


def chosen(result):
    return [(prompt.template, prompt.score, prompt.weight) for prompt in result.prompts]


def test_a_better_template_is_found_and_its_gain_is_claimed():
    result = search(ensembler=ps.TopK(1))
    assert [prompt.template for prompt in result.prompts] == tagged("good", "fair", "seed", "poor")
    assert result.predictor.prompts == {"[X] good [Y]": 1}
    assert result.metrics.accuracy == pytest.approx(0.7, abs=0.1)
    assert result.gain.value == pytest.approx(result.metrics.accuracy - result.baselines.seed.accuracy)
    assert 0 < result.gain.low < 0.4 < result.gain.high
    # The winner and the baseline also see 25 validation rows, 200 test rows and two blank ones.
    assert (result.cost.choosing, result.cost.queries, result.cost.cached) == (4 * 75 + 50, 350 + 404, 0)
    assert list(result.to_frame()["source"]) == ["given", "given", "seed", "given"]


@pytest.mark.slow
def test_useless_templates_claim_no_gain():
    prompts = tagged(*(f"t{number}" for number in range(200)))
    # Above chance, templates that err independently would really gain by being combined.
    chance = 1 / len(CITIES)
    results = [
        search(Simulated({}, chance, seed), train=facts(30), prompts=prompts, cache_gb=0) for seed in range(5)
    ]
    assert all(result.prompts[0].score > 1.5 * chance for result in results)
    assert not any(result.gain.low > 0 for result in results)


def test_test_rows_change_nothing_that_is_chosen():
    wrong = [row | {"object": "Oslo"} for row in facts(50, start=5000)]
    assert chosen(search()) == chosen(search(test=wrong))


def test_the_order_of_rows_changes_nothing():
    assert chosen(search(budget=200)) == chosen(search(budget=200, train=facts(100)[::-1]))


def test_a_warm_run_chooses_as_a_cold_one_within_the_budget():
    prompts = tagged(*(f"t{number}" for number in range(12)), "good", "fair")
    cold = search(prompts=prompts, budget=400)
    search(prompts=prompts, exhaustive=True)
    warm = search(prompts=prompts, budget=400)
    assert chosen(warm) == chosen(cold)
    assert 350 < cold.cost.choosing == warm.cost.choosing <= 400
    assert (warm.cost.queries, warm.cost.cached) == (0, cold.cost.queries)


def test_the_budget_counts_a_text_for_each_length_of_answer(tiny_bert):
    result = search(
        tiny_bert, answers=[*CITIES, "New York", "New New York"], budget=300, limit=5, validation=0
    )
    assert 280 < result.cost.choosing <= 300
    assert result.prompts[0].rows == 25


def test_without_test_rows_whole_subjects_are_held_out():
    rows = facts(100) + [row | {"object": "Oslo"} for row in facts(100)]
    backend = Simulated(SKILLS)
    result = search(backend, train=rows, test=None, ensembler=ps.TopK(1))
    held = {row["input"] for row in result.predictions}
    assert (result.rows.scored, result.train_rows.scored, len(held)) == (60, 140, 30)
    assert not held & {text.split()[0] for text in backend.asked if " poor " in text}
    assert held != {row["input"] for row in search(train=rows, test=None, seed=1).predictions}


def test_training_rows_that_are_test_facts_are_left_out():
    result = search(test=facts(50, start=90))
    assert (result.train_rows.scored, result.train_rows.skip_reasons) == (90, {"being a test fact": 10})


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"train": facts(19)}, "19 usable training rows cannot tell"),
        ({"train": [{"subject": "s1", "object": ""}]}, "0 usable training rows"),
        ({"budget": 5}, "race of 4 texts"),
        ({"prompts": tagged("seed")}, "no other candidate"),
    ],
)
def test_the_seed_is_kept_with_a_warning(options, reason):
    with pytest.warns(ps.PromptsearchWarning, match=reason):
        result = search(**options)
    assert result.predictor.prompts == {"[X] seed [Y]": 1}
    assert (result.gain.low, result.gain.value, result.gain.high, result.cost.choosing) == (0, 0, 0, 0)
    assert (result.prompts[0].source.split("+")[0], result.prompts[0].score) == ("seed", None)


def test_a_small_budget_says_whom_it_did_not_reach():
    result = search(budget=40)
    assert [prompt.score is None for prompt in result.prompts] == [False, False, False, True]
    assert "reached only 3 of the 4" in result.warnings[0]


def test_a_k_above_the_pool_takes_all_and_says_so():
    result = search(ensembler=ps.TopK(50))
    assert list(result.predictor.prompts.values()) == [0.25] * 4
    assert "all 4 templates" in result.warnings[0]


def test_bad_candidates_are_dropped_and_counted():
    braces = '[X] good Say {"a": 1} [Y]'
    proposer = Proposer(
        braces,
        "[X] lost its slot",
        "{other} is [Y]",
        "[X] like paris [Y]",
        "[X] fair [MASK]",
        "[X] Parisian [Y]",
    )
    result = search(generators=[proposer], prompts=tagged("fair"))
    assert {prompt.template: prompt.source for prompt in result.prompts} == {
        braces: "proposer",
        "[X] Parisian [Y]": "proposer",
        "[X] fair [Y]": "given+proposer",
        "[X] seed [Y]": "seed",
    }
    assert result.generation == {
        "proposer": {"proposed": 6, "dropped_malformed": 2, "dropped_with_answer": 1}
    }


def test_an_answer_that_is_a_function_word_bars_no_template():
    train = [*facts(40), {"subject": "s99", "object": "IN"}]
    result = search(train=train, generators=[Proposer("[X] good in [Y]")], prompts=None)
    assert result.prompts[0].template == "[X] good in [Y]"


def test_without_the_seed_a_sole_rival_is_the_result():
    assert search(prompts=tagged("poor"), without_seed=True).predictor.prompts == {"[X] poor [Y]": 1}


def test_the_oracle_can_cover_every_candidate():
    result = search(ensembler=ps.TopK(1), oracle=True)
    alone = [
        ps.evaluate(Simulated(SKILLS), each.template, test=facts(200, 1000), answers=CITIES)
        for each in result.prompts
    ]
    by_row = zip(*([row["correct"] for row in each.predictions] for each in alone), strict=True)
    assert result.metrics.oracle_accuracy == sum(map(any, by_row)) / 200 > result.metrics.accuracy
    assert [each.test_accuracy for each in result.prompts] == [each.metrics.accuracy for each in alone]
    assert search(ensembler=ps.TopK(1)).metrics.oracle_accuracy is None


def test_a_run_is_not_tested_on_the_rows_that_chose_it():
    search().save("run")
    predictor = ps.Predictor.load("run", Simulated(SKILLS))
    assert ps.evaluate(predictor, test=facts(30, start=100)).warnings == []
    assert "Skipped 10 of 30 test rows" in ps.evaluate(predictor, test=facts(30, start=90)).warnings[0]


def test_the_commonest_answer_counts_every_answer_of_a_row():
    rows = [row | {"object": [row["object"], "Oslo"]} for row in facts(12)]
    majority = search(test=rows, train=facts(40, 100)).baselines.test_majority
    assert (majority.answer, majority.accuracy) == ("Oslo", 1)


def test_a_given_template_with_an_answer_is_flagged():
    result = search(prompts=["[X] not Rome but [Y]"])
    assert "Kept 1 given template naming an answer" in result.warnings[0]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"budget": 0}, "budget cannot be 0"),
        ({"limit": -1}, "limit cannot be -1"),
        ({"match": "some"}, "match cannot be 'some'"),
        ({"budget": 10, "exhaustive": True}, "not both"),
        ({"train": []}, "no rows"),
        ({"train": [{"subject": "s1"}]}, "no answer column"),
        ({"answers": ["Lima", "Quito"]}, "No test row"),
        ({"answers": ["Paris"]}, "at least two answers"),
        ({"cache_gb": -1}, "0 or more"),
    ],
)
def test_bad_settings_are_refused(options, problem):
    with pytest.raises(ps.InputError, match=problem):
        search(**options)


def test_an_ability_that_the_back_end_lacks_is_refused_before_any_work():
    backend = Simulated(SKILLS)
    with pytest.raises(ps.ModelError, match="cannot list words"):
        search(backend, answers=None, train=[row | {"relation": "P19"} for row in facts(100)])
    assert backend.asked == []


def test_the_recipe_is_kept_resolved(tmp_path):
    train = write_jsonl(tmp_path / "train.jsonl", facts(100))
    record = json.loads(json.dumps(search(train="train.jsonl", test=pd.DataFrame(facts(9, 500))).to_dict()))
    recipe = RecordedRecipe.model_validate(record["recipe"])
    assert (recipe.train, recipe.test, recipe.model) == (str(train), "a DataFrame in memory", "simulated")
    assert (recipe.budget, recipe.answers.size, recipe.ranker) == (
        None,
        6,
        {"name": "accuracy", "teamwork": True, "finalists": None},
    )
    assert recipe.ensemble == {"name": "learned", **vars(ps.Learned())}


def test_progress_reaches_its_total_and_nothing_is_printed(capfd):
    steps = []
    search(progress=lambda *step: steps.append(step), ensembler=ps.TopK(1))
    assert steps[0] == ("Ranking", 0, 300)
    assert steps[-1] == ("Testing", 400, 400)
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_runs_on_a_server_and_their_reports_load_no_torch(serve, has_wordnet):
    model = address(serve(ChatServer(lambda messages: "billing")))
    code = f"""
import sys, promptsearch as ps
from tests.chat_servers import LABELS, PROMPT, tickets
found = ps.search({model!r}, PROMPT, labels=LABELS, train=tickets(40), plain=True, budget=200)
ps.compare(found)
ps.stress(found.predictor, tickets(6), "synonym-replace")
print(*sys.modules)
import lemminflect
assert lemminflect.getLemma("towns", "NOUN") == ("town",)
"""
    path = {"PYTHONPATH": str(Path(__file__).parents[2])}
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | path, stdout=subprocess.PIPE, text=True, check=True
    )
    assert not {"torch", "transformers", "spacy"} & set(ran.stdout.split())


@pytest.mark.slow
def test_importing_the_library_loads_no_torch():
    # The estimator derives from scikit-learn's, which imports pandas.
    names = ", ".join(set(ps.__all__) - {"PromptClassifier"})
    code = f"import sys, promptsearch.cli; from promptsearch import {names}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "promptsearch.optimize.search" in loaded
    assert not {"torch", "transformers", "spacy", "pandas"} & set(loaded)
