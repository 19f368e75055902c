"""Classifiers from the names of their labels."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import promptsearch as ps
from tests import tiny
from tests.support import Simulated

SUPPORT = Path(__file__).parents[2] / "corpora/support"
NAMES = ["town", "football"]


def rows(count, start=0):
    words = [("Rome", "Oslo", "Paris"), ("foot", "ball", "great")]
    return [
        {"text": f"{words[number % 2][number % 3]} {number}", "label": NAMES[number % 2]}
        for number in range(start, start + count)
    ]


def texts(count, start=0):
    return [row["text"] for row in rows(count, start)]


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return ps.load_model(tiny.save_embedder(tmp_path_factory.mktemp("embedder")))


@pytest.fixture(scope="module")
def on_two_models(embedder, tmp_path_factory):
    entailment = tiny.save_entailment(tmp_path_factory.mktemp("entailment"))
    folder = tmp_path_factory.mktemp("two")
    (folder / "texts.txt").write_text("\n".join(texts(60)))
    pd.DataFrame(rows(20, 100)).to_csv(folder / "test.csv", index=False)
    files = {"train": folder / "texts.txt", "test": folder / "test.csv", "cache_dir": folder / "cache"}
    result = ps.search(f"{embedder.name},{entailment}", labels=NAMES, **files)
    result.save(folder / "run")
    return result, folder


@pytest.mark.real
def test_names_alone_beat_the_bare_names_on_a_real_model():
    result = ps.run_recipe("support", model="sentence-transformers/all-MiniLM-L6-v2")
    assert result.recipe.template == "[X] [Y]"
    assert result.metrics.accuracy >= max(0.75, result.baselines.seed.accuracy + 0.03)
    assert result.warnings == []


def test_members_on_two_models_and_the_refit_are_saved_and_predict_alike(on_two_models):
    result, folder = on_two_models
    marks = [re.sub(r".*?( ⟨(on|refit).*)?$", r"\2", member) for member in result.predictor.prompts]
    assert sorted(marks) == [""] * 5 + ["on", "refit"]
    assert [prompt.weight for prompt in result.prompts if "⟨" in prompt.template][:2] == pytest.approx(
        [0.6 * 0.1 / 2.1, 0.4]
    )
    predicted = ps.Predictor.load(folder / "run").predict(texts(20, 100))
    for key in ("prediction", "confidence"):
        assert [row[key] for row in predicted] == pytest.approx(
            [row[key] for row in result.predictions], abs=1e-4
        )
    assert json.loads((folder / "run/predictor.json").read_text())["format"] == 3
    assert result.baselines.leads["without_refit"].value == pytest.approx(
        result.metrics.accuracy - result.baselines.without_refit.accuracy
    )


def test_a_run_on_two_models_runs_again_as_recorded(on_two_models):
    result, folder = on_two_models
    again = ps.run_recipe(folder / "run", cache_dir=folder / "cache")
    assert (again.predictor.prompts, again.cost.queries) == (result.predictor.prompts, 0)


def test_a_members_mark_is_never_read_as_words(on_two_models, embedder):
    with pytest.raises(ps.InputError, match="the rest is in its run folder"):
        ps.evaluate(embedder, prompts=on_two_models[1] / "run/prompts.jsonl", labels=NAMES, test=rows(4))


def test_other_labels_drop_the_refit_with_a_warning(on_two_models):
    with pytest.warns(ps.PromptsearchWarning) as caught:
        result = ps.evaluate(on_two_models[0].predictor, labels="town,football,great", test=rows(4))
    assert any("The refit is for other labels" in str(warning.message) for warning in caught)
    assert len(result.predictor.prompts) == 6


def test_the_labels_come_from_the_training_rows_and_blank_ones_are_unlabelled(embedder):
    train = rows(8) + [{"text": text, "label": ""} for text in texts(30, 8)]
    test = [*rows(4, 100), {"text": "awful", "label": "other"}]
    result = ps.search(embedder, task="classification", train=train, test=test)
    assert (result.predictor.answers, result.rows.scored) == (("football", "town"), 5)
    assert (result.refit.rows, result.refit.labelled) == (38, 8)


class Guessing(Simulated):
    def logits(self, text, answers):
        return np.random.default_rng(list(text.encode())).normal(size=len(answers)).astype(np.float32)


def test_naive_bayes_takes_over_where_it_wins(tmp_path):
    model = Guessing({})
    result = ps.search(model, labels=NAMES, train=rows(24), test=rows(30, 100))
    assert (result.refit.naive_bayes, result.metrics.accuracy) == (1, 1)
    assert result.baselines.seed.accuracy < 0.8
    result.save(tmp_path / "run")
    assert ps.Predictor.load(tmp_path / "run", model).predict(["Oslo"])[0]["prediction"] == "town"


def test_known_shares_move_the_predictions():
    def share(**options):
        return ps.search(Guessing({}), labels=NAMES, train=texts(80), **options).refit.shares[0]

    assert share(shares="town=0.1") < 0.15 < 0.4 < share() < 0.6 < 0.85 < share(shares={"town": 0.9})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": "city=0.5"}, "The labels are"),
        ({"shares": "town=0.5,football=0.7"}, "sum to 1.2"),
        ({"shares": "town=0.5", "refit": False}, "are for the refit"),
        ({"refit": True, "combine": "linear"}, "needs log-linear members"),
        ({"labels": None, "task": "classification"}, "The rows have 0 labels"),
    ],
)
def test_settings_that_cannot_hold_are_refused_before_a_model_loads(options, message):
    with pytest.raises(ps.InputError, match=message):
        ps.search("no such model", **{"labels": NAMES, "train": texts(8)} | options)


def test_a_budget_covers_both_models_and_the_refit(on_two_models):
    result, folder = on_two_models
    assert result.cost.choosing > 1100
    assert ps.run_recipe(folder / "run", budget=1100, cache_dir=folder / "cache").cost.choosing <= 1100


def test_a_dry_run_counts_every_model(on_two_models):
    result, folder = on_two_models
    estimate = ps.run_recipe(folder / "run", dry_run=True).estimate
    assert estimate.queries == pytest.approx(result.cost.queries, rel=0.25)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "rate_book: gives a book some stars\nPlayMusic\n"),
        ("labels.csv", "Name;Description\nrate_book;gives a book some stars\nPlayMusic;\n"),
        ("labels.json", '{"rate_book": "rate_book -- gives a book some stars", "PlayMusic": "PlayMusic"}'),
    ],
)
def test_names_are_put_into_words_and_keep_their_descriptions(embedder, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    ps.Predictor.from_prompts(embedder, labels=tmp_path / name).save("saved.json")
    space = ps.Predictor.load("saved.json").space
    assert space.answers == ("rate_book", "PlayMusic")
    assert space.described == ("rate book (gives a book some stars)", "play music")


def test_a_hundred_labels(embedder):
    labels = [f"town {number}" for number in range(100)]
    result = ps.search(embedder, labels=labels, train=texts(40), prompts=["[X] the [Y]"])
    assert len(result.predictor.answers) == len(result.refit.shares) == 100
