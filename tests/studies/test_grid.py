"""Models by data sets by recipes by random seeds, on the user's own files."""

import json
import weakref
from collections import Counter
from pathlib import Path
from statistics import mean, stdev

import pandas as pd
import pytest

import promptsearch as ps
from promptsearch.backends import loading
from promptsearch.data import tables
from tests import tiny
from tests.reviews import reviews
from tests.support import CITIES, SKILLS, Simulated, facts, tagged, write_jsonl

RECIPES = {"manual": {}, "raced": {"prompts": tagged("poor", "fair", "good"), "preset": "quick"}}
OWN = {"train": "{relation}/train.jsonl", "template": "[X] seed [Y]", "answers": CITIES}


class Named(Simulated):
    def __init__(self, name, skills=SKILLS):
        super().__init__(skills, seed=name)
        self.name = name


@pytest.fixture(autouse=True)
def _files():
    for number, name in enumerate(("births", "deaths")):
        write_jsonl(Path(name, "train.jsonl"), facts(60, 1000 * number))
        write_jsonl(Path(name, "test.jsonl"), facts(40 + 20 * number, 1000 * number + 500))


def study_of(models=None, **options):
    usual = OWN | {"recipes": RECIPES, "seeds": [0, 1], "limit": 30}
    return ps.probe("{relation}/test.jsonl", models or [Named("a"), Named("b")], **usual | options)


def test_a_cell_is_the_search_that_a_user_would_run_by_hand():
    frame = study_of(seed=7).to_frame().set_index(["model", "relation", "recipe", "seed"])
    assert (len(frame), frame.index.is_unique) == (2 * 2 * 2 * 2, True)
    rows = {"train": "deaths/train.jsonl", "test": "deaths/test.jsonl", "answers": CITIES, "limit": 30}
    alone = ps.search(Named("b"), "[X] seed [Y]", **rows, **RECIPES["raced"], seed=1, test_seed=7)
    cell = frame.loc["b", "deaths", "raced", 1]
    assert (cell.accuracy, cell.gain, cell.low) == (alone.metrics.accuracy, alone.gain.value, alone.gain.low)
    assert frame.loc["b", "deaths", "manual", 1].accuracy == alone.baselines.seed.accuracy


def test_the_test_rows_follow_their_own_random_seed_alone():
    def samples(study):
        rows = study.to_frame("predictions").groupby(["model", "recipe", "seed"]).input
        return set(rows.apply(tuple))

    [sample] = samples(study_of())
    assert (len(sample), samples(study_of(seeds=[5, 6]))) == (60, {sample})
    assert samples(study_of(seed=1)) != {sample}


def test_summaries_and_differences_follow_from_the_tidy_frame():
    study = study_of(limit=None)
    by_seed = study.to_frame().groupby(["model", "recipe", "seed"]).accuracy.mean()
    for summary in study.summaries:
        own = list(by_seed[summary.model, summary.recipe])
        assert (summary.accuracy, summary.spread) == pytest.approx((mean(own), stdev(own)))
        assert summary.low < summary.accuracy < summary.high
    found = ps.difference(study.select(model="b", recipe="raced"), study.select(model="b", recipe="manual"))
    gaps = list(by_seed["b", "raced"] - by_seed["b", "manual"])
    assert (found.value, found.spread, found.rows, found.clusters) == pytest.approx(
        (mean(gaps), stdev(gaps), 100, 2)
    )
    assert dict(found).items() <= dict(study.differences[1]).items()
    assert [each.against for each in study.differences] == ["manual"] * 2
    assert all((each.p < 0.05) == (each.low > 0) for each in study.differences)
    with pytest.raises(ps.InputError, match="Did you mean raced"):
        study.select(recipe="race")


def test_a_study_that_was_stopped_takes_its_finished_searches_from_its_folder():
    def interrupt(stage, done, total):
        if "deaths, raced, seed 1" in stage:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study_of([Named("a")], out="study", cache_gb=0, progress=interrupt)
    model, stages = Named("a"), set()
    resumed = study_of([model], out="study", cache_gb=0, progress=lambda stage, *_: stages.add(stage))
    assert {stage.split(": ")[1] for stage in stages if "raced" in stage} == {"a, deaths, raced, seed 1"}
    fresh = study_of([Named("a")], cache_gb=0)
    assert (resumed.summaries, resumed.predictions) == (fresh.summaries, fresh.predictions)
    cell = ps.Result.load(Path("study", resumed.scores[-1].folder))
    assert cell.metrics.accuracy == resumed.scores[-1].accuracy
    assert ps.run_recipe(cell.recipe, model=Named("a")).predictions == cell.predictions


def test_a_kept_search_is_not_taken_once_its_rows_model_or_recipe_have_changed():
    def kept(**options):
        study_of(**{"models": [Named("a")], "seeds": [0], "relations": "births", "out": "study"} | options)
        return len(list(Path("study/cells").iterdir()))

    more = {"seeds": [0, 1]}
    assert (kept(), kept(), kept(**more), kept(**more, models=[Named("a", {})])) == (1, 1, 2, 4)
    assert kept(**more, budget=99) == 6
    write_jsonl(Path("births/train.jsonl"), facts(60, 7))
    assert kept(**more) == 8


def test_nor_once_a_file_of_labels_has_changed(tiny_bert):
    def words(text):
        Path("labels.txt").write_text(text)
        rows = {"train": reviews(50), "test": reviews(9, 100), "template": "[X] [Y]", "labels": "labels.txt"}
        [cell] = ps.probe({"reviews": rows}, tiny_bert, generators=[], plain=True, out="study").scores
        return ps.Result.load(Path("study", cell.folder)).recipe.labels[0].words

    assert (words("0=awful\n1=great"), words("0=great\n1=awful")) == (["awful"], ["great"])


def test_a_finished_study_can_grow_but_is_not_replaced_by_another(cli, tiny_folder):
    flags = ["births/test.jsonl", "--template", "[X] in [Y]", "--out", "study", "--model", tiny_folder]
    assert (
        cli("probe", *flags).exit_code == cli("probe", *flags, "--model", tiny.save(Path("b"))).exit_code == 0
    )
    assert "b, which this call would replace" in cli("probe", *flags).stderr
    assert len(ps.Result.load("study").summaries) == 2


def test_beside_a_search_only_its_baseline_is_tested_and_a_recipe_keeps_to_its_generators():
    recipes = {"manual": {"soft_prompt": False}, "idle": {"generators": []}, "raced": "search"}
    study = study_of([Named("a")], template=None, prompts=tagged("fair", "poor", "good"), recipes=recipes)
    assert [(each.recipe, each.value > 0) for each in study.differences] == [("idle", False), ("raced", True)]
    assert (study.differences[0].value, {each.template for each in study.scores}) == (0, {"[X] fair [Y]"})
    assert "every recipe started from the first" in str(study)


def test_cross_validation_tests_each_row_once_and_never_trains_on_it():
    class Watcher:
        def generate(self, state):
            trained.append({row.input for row in state.train})
            return tagged("good")

    trained, rows = [], facts(90)
    recipes = {"manual": {}, "found": {"generators": [Watcher()]}}
    study = ps.probe(
        iter(rows), Named("a"), template="[X] seed [Y]", answers=CITIES, recipes=recipes, folds=3
    )
    tested = study.to_frame("predictions").query("recipe == 'found'")
    assert sorted(tested.row) == list(range(1, 91))
    for fold, seen in enumerate(trained):
        assert (len(seen) >= 40, seen & set(tested.input[30 * fold : 30 * fold + 30])) == (True, set())
    assert (len(trained), study.summaries[1].scored, study.differences[0].rows) == (3, 90, 90)
    assert study.summaries[1].accuracy == pytest.approx(tested.correct.mean())


def test_rows_are_held_out_for_all_recipes_if_one_needs_training_rows():
    options = {"template": "[X] seed [Y]", "answers": CITIES}
    study = ps.probe("births/train.jsonl", Named("a"), recipes=RECIPES, **options)
    alone = ps.search(Named("a"), train="births/train.jsonl", **options, **RECIPES["raced"])
    assert [each.accuracy for each in study.scores] == [alone.baselines.seed.accuracy, alone.metrics.accuracy]
    assert ps.probe("births/train.jsonl", Named("a"), **options).scores[0].scored == 60


def test_one_file_is_parted_by_relation_with_templates_from_a_table():
    rows = [row | {"relation": name} for name in ("owner", "maker") for row in facts(12)]
    prompts = pd.DataFrame(
        {"relation": ["maker", "maker", "owner"], "template": tagged("good", "bad", "bad")}
    )
    study = ps.probe(pd.DataFrame(rows), Simulated({"good": 1}), prompts=prompts, answers="objects")
    assert [(each.relation, each.accuracy, each.answers) for each in study.scores] == [
        ("maker", 1, 6),
        ("maker", 0, 6),
        ("owner", 0, 6),
    ]
    assert (study.summaries[0].accuracy, len(study.pairs)) == (0.25, 1)


def test_several_true_objects_and_aliases_count():
    rows = [{"subject": "s0", "object": "Rome"}, {"subject": "s0", "object": "Paris"}]
    rows += [{"subject": "s6", "object": "Oslo", "obj_aliases": ["Paris"]}]
    options = {"template": "[X] good [Y]", "answers": CITIES}
    found = [
        ps.probe(rows, Simulated({"good": 1}), match=match, **options) for match in ("row", "any", "aliases")
    ]
    assert [each.summaries[0].accuracy for each in found] == pytest.approx([1 / 3, 2 / 3, 1])


def test_rows_with_masks_of_their_own_and_labelled_texts_are_data_sets_too(tiny_bert):
    masked = [{"masked_sentences": [f"s{at} is in [MASK] ."], "obj_label": CITIES[at]} for at in range(6)]
    data = {
        "cloze": {"test": masked, "template": "[Y in masked_sentences]", "answers": CITIES},
        "reviews": {"test": reviews(10), "template": "[X] It was [Y] .", "labels": "0=awful,1=great"},
    }
    study = ps.probe(data, tiny_bert)
    alone = [ps.evaluate(tiny_bert, **options).metrics for options in data.values()]
    assert [(each.accuracy, each.mrr) for each in study.scores] == [
        (each.accuracy, each.mrr) for each in alone
    ]


def test_each_model_is_loaded_once_and_freed_before_the_next(monkeypatch, tmp_path):
    loaded, load = [], loading._load_named

    def watched(name, *options):
        assert [model() for _, model in loaded] == [None] * len(loaded)
        model, tokenizer = load(name, *options)
        loaded.append((Path(name).name, weakref.ref(model)))
        return model, tokenizer

    models = [tiny.save(tmp_path / family, family) for family in ("bert", "gpt2")]
    monkeypatch.setattr(loading, "_load_named", watched)
    study = study_of(models, answers=None, template="[X] is in [Y]", seeds=[0], limit=5)
    assert [name for name, _ in loaded] == ["bert", "gpt2"]
    assert len({each.answers for each in study.scores}) == 1


def test_a_dry_run_tells_the_queries_and_the_gain_that_could_be_detected():
    dry = study_of(dry_run=True)
    cost = study_of().cost
    assert cost.queries <= dry.estimate.queries <= 2 * (cost.queries + cost.cached)
    assert (dry.estimate.test_rows, dry.scores, "On 60 test rows, a gain of 16.2" in str(dry)) == (
        60,
        [],
        True,
    )
    plain = {"recipes": None, "seeds": None, "train": None, "limit": None, "cache_gb": 0}
    assert study_of(dry_run=True, **plain).estimate.queries == study_of(**plain).cost.queries == 200


def test_a_recipe_file_runs_from_anywhere_and_its_folder_opens_again(cli, tiny_folder):
    Path("plans").mkdir()
    Path("plans/study.toml").write_text(
        f"""study = "probe"
models = [{json.dumps(str(tiny_folder))}]
template = "[X] is in [Y]"
answers = "objects"
seeds = [0, 1]
limit = 5
benchmark.births = {{ train = "../births/train.jsonl", test = "../births/test.jsonl" }}
recipes.manual = "manual"
recipes.shots = {{ shots = 1 }}
"""
    )
    ran = cli("probe", "plans/study.toml", "--seeds", "3,4")
    assert (ran.exit_code, "Warning" in ran.stderr, "± 0.0" in ran.stdout) == (0, False, False), ran.stderr
    stored = ps.Result.load("runs/study-1")
    assert (stored.format, Counter(each.seed for each in stored.scores)) == (3, {3: 2, 4: 2})
    assert ps.difference(stored.select(recipe="shots"), stored.select(recipe="manual")).rows == 5
    assert stored.provenance.command == "promptsearch probe plans/study.toml --seeds 3,4"
    Path("plans/study.toml").write_text(
        'study = "probe"\nbenchmark = "trex"\nrecipes.own.metric = "os:system"'
    )
    assert "os:system" in cli("probe", "plans/study.toml").stderr


def test_the_warnings_of_many_cells_are_told_once_with_their_place():
    for name in ("births", "deaths"):
        write_jsonl(Path(name, "train.jsonl"), [*facts(60), {"subject": name, "object": "Lima"}])
    [warning] = study_of().warnings
    assert warning.startswith("In a, births, raced, seed 0, and likewise in 7 other cells: Skipped 1 of 61")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"recipes": {"own": {"limit": 5}}}, "would not compare with its own limit"),
        ({"recipes": {"own": {"prest": "quick"}}}, "The recipe own: Unknown setting 'prest'"),
        ({"recipes": ["manual", "manual"]}, "no two of one name"),
        ({"recipes": ["manual"], "budget": 100}, "no recipe is one"),
        ({"folds": 3}, "out of the data itself"),
        ({"folds": 1}, "folds cannot be 1"),
        ({"template": None}, "births has no template"),
        ({"train": "{relation}/gone.jsonl"}, "births/gone.jsonl: no such file"),
        ({"recipes": ["manual", "mined"]}, "In the cell births, mined, seed 0: No corpus"),
        ({"recipes": ["soft"], "corpus": "births"}, "no recipe is one"),
        ({"recipes": {"own": {"metric": "f1"}}}, "would not compare with its own metric"),
        ({"recipes": {"own": None}}, "own cannot be None"),
        ({"model": "a"}, "Give that as models"),
        ({"recipes": {"own": {"soft_prompt": True}}}, "In the cell a, births, own, seed 0"),
    ],
)
def test_what_cannot_run_is_refused_before_any_query(options, problem):
    with pytest.raises(ps.PromptsearchError, match=problem):
        study_of([model := Named("a")], **options)
    assert not model.asked


def test_a_corpus_serves_the_recipes_that_mine(tiny_bert):
    Path("corpus.txt").write_text(
        "\n".join(f"{row['subject']} lies in {row['object']} ." for row in facts(30))
    )
    study = study_of(tiny_bert, recipes=["mined", "soft"], corpus="corpus.txt", relations="births", seeds=[0])
    assert ["mining a corpus" in method for method in study.recipes.values()] == [True, False]


def test_of_a_recipe_file_the_method_is_taken_and_the_study_s_own_template():
    Path("own.toml").write_text(
        'template = "[X] poor [Y]"\nprompts = ["[X] good [Y]"]\nlimit = 1\nmodel = "x"\nbudget = 5000'
    )
    [cell] = study_of([Named("a")], recipes=["own.toml"], relations="births", seeds=[0], budget=90).scores
    assert cell.choosing <= 90
    assert (cell.recipe, cell.template, cell.best_prompt, cell.scored) == ("own", *tagged("seed", "good"), 30)


def test_options_that_change_nothing_are_named():
    def named(**options):
        return sorted(each.split("`")[1] for each in study_of(**options).warnings)

    assert named(recipes=None) == ["seeds", "train"]
    assert named(recipes={"own": RECIPES["raced"] | {"template": "[X] a [Y]"}}) == ["template"]


def test_labels_that_come_from_the_rows_are_the_same_in_every_fold(tiny_bert):
    rows = [{"text": f"s{at}", "label": "town" if at else "great"} for at in range(9)]
    study = ps.probe(rows, tiny_bert, task="classification", template="[X] is [Y]", folds=3)
    assert [each.answers for each in study.scores] == [2, 2, 2]


def test_the_folds_share_the_limit():
    study = ps.probe(facts(60), Named("a"), template="[X] a [Y]", answers=CITIES, folds=4, limit=10)
    assert [each.scored for each in study.scores] == [3, 3, 2, 2]


def test_one_table_is_read_as_often_for_many_relations_as_for_two(monkeypatch):
    opened, open_text = [], tables.open_text
    monkeypatch.setattr(tables, "open_text", lambda path: opened.append(path) or open_text(path))
    parts = {f"R{number}": facts(20, 100 * number) for number in range(6)}
    write_jsonl(Path("all.jsonl"), [row | {"relation": name} for name, rows in parts.items() for row in rows])
    asked = {"template": "[X] fair [Y]", "answers": CITIES}
    ps.probe("all.jsonl", Named("a"), relations=["R0", "R1"], **asked)
    for_two = len(opened)
    study = ps.probe("all.jsonl", Named("a"), **asked)
    assert len(opened) == 2 * for_two > 0
    assert {cell.relation: cell.score for cell in study.scores} == {
        name: ps.evaluate(Named("a"), test=rows, **asked).metrics.accuracy for name, rows in parts.items()
    }
