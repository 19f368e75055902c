"""LAMA's own protocol, a relation's own objects, and rows from a data set by its name."""

import json
from pathlib import Path

import datasets
import pytest

import promptsearch as ps
from tests import tiny
from tests.support import CITIES, Simulated, facts, read_jsonl, tagged, write_jsonl

VOTES = [{"judgment": each} for each in ("yes", "no", "skip")]


@pytest.fixture(autouse=True)
def _data(tmp_path):
    root = tmp_path / "data"
    odd = [facts(1)[0], {"subject": "s1 b", "object": "New York"}, facts(1, 50)[0] | {"judgments": VOTES}]
    write_jsonl(root / "lama/trex/P19.jsonl", [*facts(12), *odd])
    write_jsonl(root / "lpaqa/trex_train/P19.jsonl", facts(60, 100))
    write_jsonl(root / "lama/relations.jsonl", [{"relation": "P19", "template": "[X] born [Y]"}])
    (root / "lama/common_vocab_cased.txt").write_text("\n".join([*CITIES, "New York"]))
    write_jsonl(root / "wiki_uni/P19.jsonl", [row for row in facts(12) if row["object"] != "Rome"])
    write_jsonl(root / "mpararel/de/facts/P19.jsonl", facts(60))
    patterns = [{"pattern": each, "checked-by-human": "born" in each} for each in tagged("aus", "born")]
    write_jsonl(root / "mpararel/de/patterns/P19.jsonl", patterns)


def test_one_switch_gives_the_template_the_vocabulary_and_the_skipped_facts():
    model, test = Simulated({"born": 1}), "data/lama/trex/P19.jsonl"
    evaluated = ps.evaluate(model, task="lama", test=test)
    searched = ps.search(model, task="lama", relation="P19", prompts=tagged("of"))
    for result in (evaluated, searched, ps.run_recipe(searched.recipe, model=model, prompts=tagged("of"))):
        assert (result.predictor.prompts, result.predictor.answers) == ({"[X] born [Y]": 1}, tuple(CITIES))
        assert result.rows.skip_reasons == dict.fromkeys(
            ["repeating a fact", "an answer outside the list", "being judged false"], 1
        )
    [cell] = ps.probe("trex", model, task="lama").scores
    assert (cell.scored, cell.skipped, cell.answers, ps.probe("trex", model).scores[0].scored) == (
        12,
        3,
        6,
        15,
    )
    assert ps.score(model, None, test, task="lama").templates == ["[X] born [Y]"]
    searched.save("run")
    assert ps.evaluate(ps.Predictor.load("run", model), test=test).rows.scored == 12


@pytest.mark.parametrize("command", ["evaluate --test", "predict", "stress --perturb keyboard --test"])
def test_each_command_takes_the_switch(cli, tiny_folder, command):
    ran = cli(*command.split(), "data/lama/trex/P19.jsonl", "--task", "lama", "--model", tiny_folder)
    assert (ran.exit_code, "of several tokens, as LAMA does: 'New York'" in ran.stderr) == (0, True), (
        ran.stderr
    )


def test_without_a_relation_or_the_files_it_says_what_is_missing():
    with pytest.raises(ps.InputError, match="Name one with `relation`"):
        ps.evaluate(Simulated({}), task="lama", test=facts(3))
    Path("data/lama/common_vocab_cased.txt").unlink()
    with pytest.raises(ps.InputError, match="data get lama"):
        ps.evaluate(Simulated({}), task="lama", test=facts(3), relation="P19")


def test_the_objects_are_those_of_all_test_rows_and_a_run_repeats_with_them(cli, tiny_folder):
    rows = {"train": "data/lpaqa/trex_train/P19.jsonl", "test": "data/wiki_uni/P19.jsonl", "limit": 2}
    result = ps.search(tiny_folder, "[X] in [Y]", prompts=tagged("of"), answers="objects", **rows)
    objects = tuple(sorted(set(CITIES) - {"Rome"}))
    assert (result.predictor.answers, ps.run_recipe(result.recipe).predictor.answers) == (objects, objects)
    flags = ["--template", "[X] in [Y]", "--answers", "objects", "--model", tiny_folder, "--scores"]
    assert tuple(read_jsonl(cli("predict", rows["test"], *flags).stdout)[0]["scores"]) == objects


def test_wiki_uni_and_mpararel_are_benchmarks():
    model = ps.load_model(*tiny.build())
    [cell] = ps.probe("WIKI-UNI", model).scores
    assert (cell.template, cell.answers, cell.scored) == ("[X] born [Y]", 5, 10)
    study = ps.probe(
        "mpararel-de",
        Simulated({"born": 1}),
        recipes={"manual": {}, "own": {"prompts": tagged("x"), "top_k": 1}},
    )
    assert [(each.template, each.scored) for each in study.scores] == [
        (each, 18) for each in tagged("born", "born")
    ]
    assert "fierro2022" in ps.compare(study, format="bibtex")


@pytest.mark.real
def test_bert_gets_its_known_facts_of_p131_right(bert, shared, monkeypatch):
    monkeypatch.setenv("PROMPTSEARCH_DATA", str(shared / "data"))
    result = ps.evaluate(bert, task="lama", test=shared / "data/lama/trex/P131.jsonl", limit=40)
    assert (result.recipe.answers.size, list(result.predictor.prompts)) == (
        21018,
        ["[X] is located in [Y] ."],
    )
    assert result.provenance.models[bert.name].startswith("commit ")


@pytest.mark.parametrize("is_saved", [False, True])
def test_rows_come_from_a_data_set_by_its_name_and_split(cli, tiny_folder, monkeypatch, tmp_path, is_saved):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hf")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    splits = {"train": facts(60), "test": facts(9, 100)}
    if is_saved:
        datasets.DatasetDict(
            {name: datasets.Dataset.from_list(own) for name, own in splits.items()}
        ).save_to_disk("set")
        assert (
            "has the splits 'test', 'train'"
            in cli("evaluate", "--test", "set", "--template", "[X] [Y]").stderr
        )
    else:
        for name, own in splits.items():
            write_jsonl(Path(f"set/{name}.jsonl"), own)
    Path("prompts.txt").write_text("[X] of [Y]")
    flags = ["--template", "[X] in [Y]", "--prompts", "prompts.txt", "--model", tiny_folder, "--json"]
    ran = cli("search", "--train", "dataset:set#train", "--test", "dataset:set#test", "--out", "run", *flags)
    expected = ps.search(tiny_folder, "[X] in [Y]", prompts="prompts.txt", **splits).to_dict()["metrics"]
    assert json.loads(ran.stdout)["metrics"] == ps.run_recipe("run").to_dict()["metrics"] == expected
    for name, problem in (
        ("dataset:set", "names no split"),
        ("dataset:set#dev", "Cannot load dataset:set#dev"),
    ):
        assert problem in cli("evaluate", "--test", name, "--template", "[X] [Y]").stderr
