import json

import pytest

import promptsearch as ps
from promptsearch.config.files import read_recipe
from promptsearch.data.locate import is_starter, starter_folder
from promptsearch.problem.relations import with_data
from tests.reviews import STYLES, Reader, reviews
from tests.support import SEARCH_RECIPES, write_jsonl

RECIPE = """
template = "[X] #seed [Y]"
prompts = ["[X] #sharp [Y]", "[X] #noisy [Y]"]
train = "train.jsonl"
test = "test.jsonl"
words = 1
refit = false
exhaustive = true
ensemble = "top-k"
Top-K = 2

[labels]
0 = "terrible"
1 = ["great", "fine"]
"""


@pytest.fixture
def recipe(tmp_path):
    write_jsonl(tmp_path / "study/train.jsonl", reviews(40))
    write_jsonl(tmp_path / "study/test.jsonl", reviews(10, 100))
    (tmp_path / "study/recipe.toml").write_text(RECIPE, "utf-16")
    return tmp_path / "study/recipe.toml"


def test_a_recipe_runs_with_paths_relative_to_itself(recipe):
    result = ps.run_recipe(recipe, model=Reader(STYLES))
    assert (result.rows.scored, result.train_rows.scored, len(result.predictor.prompts)) == (10, 40, 2)
    assert result.recipe.labels[1].words == ["great", "fine"]


def test_overrides_win_and_outdate_what_depended_on_the_old_value(recipe):
    result = ps.run_recipe(recipe, model=Reader(STYLES), train=reviews(100), budget=900, ensemble="top-1")
    assert (result.recipe.budget, result.recipe.exhaustive, result.recipe.test) == (900, False, None)
    assert result.predictor.prompts == {"[X] #sharp [Y]": 1}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('templat = "a"', "Unknown setting 'templat'. Did you mean template"),
        ("calibration = true", "Did you mean calibrate"),
        ('limit = "ten"', "limit cannot be 'ten'"),
        ("limit = 0", "limit cannot be 0"),
        ('calibrate = "full"', "'none', 'null', 'background', 'batch', 'balanced' or 'debias'"),
        ("corpus = 3", "corpus cannot be 3"),
        ("top_k = 3", "one key in two spellings"),
        ("format = 2", "Upgrade promptsearch"),
        ("limit =", "not valid TOML"),
        ('ranker = "sensitive"', "Did you mean sensitivity"),
        ('generators = [{name = "synonyms", sample = 2}]', "Did you mean samples"),
        ('generators = [{name = "synonyms", most = "all"}]', "most of Synonyms cannot be 'all'"),
        ('task = "facts"', "`labels` is for classification"),
    ],
)
def test_a_wrong_recipe_is_explained(recipe, line, problem):
    recipe.write_text(line + RECIPE)
    with pytest.raises(ps.InputError, match=problem):
        ps.run_recipe(recipe, model=Reader(STYLES))


def test_a_setting_that_slipped_under_the_labels_is_refused(recipe):
    recipe.write_text(RECIPE + 'calibrate = "none"')
    with pytest.raises(ps.InputError, match="'calibrate' among its labels"):
        read_recipe(recipe, {})
    recipe.write_text(RECIPE + 'train = "railway"')
    assert "train" in read_recipe(recipe, {}).labels


def test_an_unknown_recipe_is_named_with_its_nearest(cli):
    ran = cli("search", "sentimental")
    assert (ran.exit_code, ran.stderr.endswith("Did you mean sentiment?\n")) == (2, True)


@pytest.mark.parametrize("name", SEARCH_RECIPES)
def test_every_shipped_recipe_is_listed_and_finds_the_starter_data(cli, name, tmp_path):
    assert is_starter(with_data(read_recipe(name, {})).train)
    assert name in cli("recipes").stdout
    (tmp_path / "copy.toml").write_text(cli("recipes", name).stdout)
    assert read_recipe("copy.toml", {}) == read_recipe(name, {})


@pytest.mark.slow
def test_flags_override_a_shipped_recipe(cli, tiny_folder, tmp_path):
    flags = ["--model", tiny_folder, "--generators", "positioning,subordination", "--top-k", 2, "--limit", 30]
    ran = cli("search", "sentiment", *flags, "--words", 2)
    result = json.loads((tmp_path / "runs/sentiment-1/result.json").read_text())
    assert ran.stdout.startswith("Data: the starter set")
    assert all(part in ran.stdout for part in ("Macro-F1", "True \\ predicted", "same words and calibration"))
    assert (len(result["prompts"]), result["rows"]["scored"], result["recipe"]["ensemble"]["top_k"]) == (
        4,
        30,
        2,
    )
    assert result["recipe"]["starter_data"]
    assert {"macro_f1", "confusion"} <= result["metrics"].keys() & result["baselines"]["seed_adjusted"].keys()


def test_unlabelled_texts_give_a_classifier_and_no_figures(cli, tiny_folder, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(row["text"] for row in reviews(30)))
    flags = ["--model", tiny_folder, "--generators", "positioning", "--train", "texts.txt", "--out", "run"]
    ran = cli("search", "--template", "[X] . It was [Y] .", "--labels", "no=awful,yes=great", *flags)
    assert "Nothing was tested" in ran.stdout
    assert not {"metrics", "gain", "rows"} & json.loads((tmp_path / "run/result.json").read_text()).keys()
    assert json.loads(cli("predict", "--run", "run", "texts.txt").stdout.splitlines()[0])["prediction"] in (
        "no",
        "yes",
    )


@pytest.mark.parametrize(
    ("study", "setting", "problem"),
    [
        ("audit bias", 'scheduler = "tcp://127.0.0.1:1"', "Pass --scheduler"),
        ("protocol", 'scheduler = "tcp://127.0.0.1:1"', "Pass --scheduler"),
        ("audit bias", 'loading = { scheduler = "tcp://127.0.0.1:1" }', "Unknown setting 'loading'"),
        ("audit bias", 'dtype = "float7"', "Unknown dtype"),
        ("protocol", 'dtype = "float7"', "Unknown dtype"),
    ],
)
def test_a_study_s_recipe_has_the_options_of_a_model_but_no_scheduler(cli, tmp_path, study, setting, problem):
    rows = f"test = {json.dumps(str(starter_folder() / 'tasks/stereotypes.tsv'))}"
    rows = f"[[sets]]\nperturb = []\n{rows}" if study == "protocol" else rows
    (tmp_path / "r.toml").write_text(f'study = "{study}"\n{setting}\n{rows}')
    ran = cli(*study.split(), "r.toml")
    assert (ran.exit_code, problem in ran.stderr) == (2, True)
