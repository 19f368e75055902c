"""One recipe stands behind flags, TOML, keywords and trials, and a recorded one runs again."""

import json
from pathlib import Path

import optuna
import pytest

import promptsearch as ps
from tests import tiny
from tests.reviews import reviews
from tests.support import CITIES, SKILLS, Simulated, facts, search, tagged, write_jsonl

FACTS = "--template,[X] in [Y],--train,train.jsonl,--answers,train,--prompts,prompts.txt"
LABELS = "--template,[X] . It was [Y] .,--train,reviews.jsonl,--labels,labels.txt,--generators,positioning"
SEARCHES = {
    "facts": FACTS,
    "shots and a prior": f"{FACTS},--shots,1,--prior,--top-k,2,--seed,3,--limit,9",
    "robust": f"{FACTS},--ranker,robust,--perturb,keyboard,--budget,400",
    "labels": f"{LABELS},--words,2,--ensemble,top-1",
    "label-free": f"{LABELS},--ranker,sensitivity,--test,reviews-test.jsonl",
}


def settled(result):
    return {key: value for key, value in result.items() if key not in ("cost", "warnings", "provenance")}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_run_folder_runs_again_with_the_same_result(name, cli, tiny_folder):
    for file, rows in {"train": facts(70), "reviews": reviews(70), "reviews-test": reviews(9, 100)}.items():
        write_jsonl(Path(f"{file}.jsonl"), rows)
    Path("prompts.txt").write_text("\n".join(tagged("is in", "lies near")))
    Path("labels.txt").write_text("0=awful\n1=great")
    first = cli("search", *SEARCHES[name].split(","), "--model", tiny_folder, "--out", "first", "--json")
    again = cli("search", "first", "--json")
    assert (first.exit_code, again.exit_code) == (0, 0), first.stderr + again.stderr
    recorded = json.loads(first.stdout)
    assert settled(json.loads(again.stdout)) == settled(recorded)
    assert json.loads(again.stdout)["warnings"] == recorded["warnings"]
    assert settled(ps.run_recipe(recorded["recipe"]).to_dict()) == settled(recorded)


def test_what_was_in_memory_is_asked_for_again():
    result = search()
    with pytest.raises(ps.InputError, match="had its train and test in memory"):
        ps.run_recipe(result.recipe, model=Simulated(SKILLS))
    again = ps.run_recipe(result.recipe, model=Simulated(SKILLS), train=facts(100), test=facts(200, 1000))
    assert (again.predictor.prompts, again.gain) == (result.predictor.prompts, result.gain)


def test_other_weights_under_the_recorded_name_are_warned_of(tmp_path):
    folder = tiny.save(tmp_path / "model")
    train = write_jsonl(Path("train.jsonl"), facts(40))
    ps.search(folder, "[X] in [Y]", train=train, prompts=tagged("near"), answers="train").save("run")
    model, _ = tiny.build("bert")
    next(model.parameters()).data += 0.1
    model.save_pretrained(folder)
    with pytest.warns(ps.PromptsearchWarning, match="other weights or settings than in the recorded run"):
        ps.run_recipe("run")


def test_an_evaluation_is_no_search_to_run_again():
    ps.evaluate(Simulated(SKILLS), "[X] seed [Y]", test=facts(5), answers=CITIES).save("run")
    with pytest.raises(ps.InputError, match="Only a search can be run again"):
        ps.run_recipe("run")


def test_a_dict_and_made_components_do_wherever_a_file_and_names_do():
    recipe = {"template": "[X] seed [Y]", "prompts": tagged("good", "fair"), "answers": CITIES}
    recipe |= {"train": facts(200), "test": facts(50, 500), "model": Simulated(SKILLS)}
    named, made = (ps.run_recipe(recipe, ranker=ranker) for ranker in ("accuracy", ps.Accuracy()))
    assert made.predictor.prompts == named.predictor.prompts

    objective = ps.Objective(
        recipe | {"sweep": {"budget": [300, 600]}}, ranker=ps.Accuracy(), ensembler=ps.TopK(1)
    )
    study = optuna.create_study(directions=objective.directions)
    study.optimize(objective, n_trials=1)
    assert objective.search(study.best_params).predictor.prompts == {"[X] good [Y]": 1}


def test_python_names_the_keyword_and_the_command_line_the_flag(cli):
    with pytest.raises(ps.InputError, match="Give `exhaustive` or `budget`, not both"):
        search(budget=100, exhaustive=True)
    assert (
        "Give --exhaustive or --budget, not both"
        in cli("search", "facts", "--budget", 9, "--exhaustive").stderr
    )
    with pytest.raises(ps.InputError, match="as in `labels='sports,politics'`"):
        search(task="classification", train=["a text"], test=None, answers=None)
    unlabelled = (
        "--task",
        "classification",
        "--train",
        Path(__file__).parents[2] / "corpora/support/texts.txt",
    )
    assert "as in --labels sports,politics," in cli("search", *unlabelled).stderr


@pytest.mark.parametrize(
    ("first", "change"),
    [
        ({"preset": "quick"}, {"preset": "thorough"}),
        ({}, {"ranker": "robust", "perturb": "word-swap"}),
        ({"ranker": "robust", "perturb": ["word-swap"], "seed": 4}, {"seed": 5}),
        ({}, {"ensemble": "top-1"}),
        ({"rounds": 2, "top_k": 2}, {"rounds": 1}),
    ],
)
@pytest.mark.slow
def test_a_changed_run_is_what_those_options_would_have_given_at_first(first, change, tiny_bert):
    rows = {
        "train": write_jsonl(Path("train.jsonl"), facts(30)),
        "answers": "train",
        "prompts": tagged("near"),
    }
    recipe = {"model": tiny_bert, "template": "[X] in [Y]", "budget": 300, **rows, **first}
    changed = ps.run_recipe(ps.run_recipe(recipe), **change)
    assert settled(changed.to_dict()) == settled(ps.run_recipe(recipe | change).to_dict())


def test_names_may_be_given_as_on_the_command_line():
    assert search(generators="positioning, subordination").generation.keys() == {
        "positioning",
        "subordination",
    }
    with pytest.raises(ps.InputError, match="not its class"):
        search(ranker=ps.Accuracy)
