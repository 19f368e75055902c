"""A figure is of the model and of nothing else: not of repeated rows, skipped classes or other answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import promptsearch as ps
from promptsearch.evaluation.verdict import verdict
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.units import Bootstrap
from promptsearch.report.methods import run_methods
from tests import tiny
from tests.reviews import LABELS, STYLES, Reader, reviews, styled
from tests.support import CITIES, SKILLS, Simulated, facts, search, tagged, write_jsonl


def evaluate(template="[X] good [Y]", **options):
    return ps.evaluate(Simulated(SKILLS), template, **{"test": facts(20), "answers": CITIES} | options)


def intervals(content):
    """Give every interval that a result holds."""
    if isinstance(content, dict):
        own = [content[end] for end in ("low", "high") if end in content]
        return own + intervals(list(content.values()))
    return [end for item in content for end in intervals(item)] if isinstance(content, list) else []


def reader():
    return ps.Predictor.from_prompts(Reader(STYLES), *styled("seed"), labels=LABELS)


@pytest.mark.parametrize(
    "run",
    [
        lambda times: evaluate(test=facts(20) * times, baseline="[X] seed [Y]").gain.model_dump(),
        lambda times: evaluate(
            None, test=facts(20) * times, prompts=tagged("seed", "good", "fair"), each=True, controls="none"
        ).to_dict(),
        lambda times: ps.difference(
            *(evaluate(template, test=facts(20) * times) for template in tagged("good", "seed"))
        ).model_dump(),
        lambda times: ps.probe(
            facts(20) * times, Simulated(SKILLS), template="[X] good [Y]", answers=CITIES
        ).to_dict(),
        lambda times: ps.stress(reader(), reviews(20) * times, "word-delete").to_dict(),
        lambda times: ps.stress(
            reader(),
            reviews(20) * times,
            "word-delete",
            metric=lambda true, given: np.mean(np.equal(true, given)),
        ).to_dict(),
        lambda times: ps.audit("calibration", reader(), test=reviews(20) * times).to_dict(),
        lambda times: ps.audit("shift", reader(), test=reviews(20) * times, shifted=reviews(9, 50)).to_dict(),
    ],
)
def test_a_text_that_comes_five_times_counts_once_in_every_interval(run):
    once = intervals(run(1))
    assert once
    assert intervals(run(5)) == pytest.approx(once, abs=1e-3)


def test_the_page_s_intervals_count_a_repeated_text_once():
    def column(times):
        table = ps.compare(evaluate(test=facts(20) * times), format="csv", table="controls")
        return table.splitlines()[1].split(",")[2:3], evaluate(test=facts(20) * times).rows.effective

    assert column(5) == (column(1)[0], 20)


def test_a_bootstrap_draws_whole_units():
    units, random = np.array(list("abacbaad")), np.random.default_rng(0)
    for places in (Bootstrap(units.tolist()).draw(random) for _ in range(20)):
        times = np.bincount(places, minlength=len(units))
        assert all(len(set(times[units == unit])) == 1 for unit in "abcd")
        assert sum(times[units == unit][0] for unit in "abcd") == 4


def test_runs_that_chose_among_different_answers_have_no_difference():
    rows = [row for row in facts(60) if row["object"] in CITIES[:2]]
    with pytest.raises(ps.InputError, match="different answers, 2 and 6"):
        ps.difference(evaluate(test=rows, answers=CITIES[:2]), evaluate(test=rows))


def test_a_template_with_a_column_pairs_with_one_without():
    rows = [row | {"hint": f"h{number}"} for number, row in enumerate(facts(40))]
    one, other = evaluate("[X] good {hint} [Y]", test=rows), evaluate("[X] poor [Y]", test=rows)
    found = ps.difference(one, other)
    assert (found.rows, found.value) == (40, pytest.approx(one.metrics.accuracy - other.metrics.accuracy))
    assert "do not compare" not in ps.compare([one, other])


def test_a_constant_answer_is_said_to_match_the_gain_only_if_it_does():
    result = evaluate(test=facts(90), baseline="[X] poor [Y]")
    result.baselines.leads["test_majority"] = Estimate(value=0.16, low=-0.02, high=0.3)
    assert verdict(result) == (
        "The gain over the baseline is clear; the result is not clearly ahead of always giving the commonest "
        "test answer."
    )


def test_the_methods_name_the_generators_that_ran_and_no_others():
    verbs = ["lies in", "is a town of", "is near"]
    lines = [f"{row['subject']} {verbs[at % 3]} {row['object']} ." for at, row in enumerate(facts(30))]
    Path("corpus.txt").write_text("\n".join(lines))
    rows = {"train": facts(60), "test": facts(9, 100), "answers": CITIES, "corpus": ["corpus.txt"]}
    result = ps.search(
        ps.load_model(*tiny.build("gpt2")), "[X] in [Y]", generators=["mining", "default"], **rows
    )
    assert len(result.recipe.generators) > 1
    assert list(result.generation) == ["mining"]
    assert "Templates came from mining a corpus [@jiang2020]. By MoritzLaurer" in run_methods(result)


def test_each_keeps_the_best_prompt_and_every_prompt_s_rows(cli):
    result = evaluate(None, test=facts(60), prompts=tagged("seed", "fair", "good"), each=True)
    alone = {template: evaluate(template, test=facts(60)) for template in tagged("seed", "fair", "good")}
    result.save("run")
    assert ps.export("run", "text") == "{input} good"
    assert result.metrics.accuracy == alone["[X] good [Y]"].metrics.accuracy
    assert result.gain == result.best_prompt.gain
    for template, own in alone.items():
        kept = [row["each"][template]["prediction"] for row in ps.Result.load("run").predictions]
        assert kept == [row["prediction"] for row in own.predictions]


def test_each_keeps_the_baseline_where_no_prompt_beats_it():
    result = evaluate(test=facts(60), prompts=tagged("poor", "fair"), each=True)
    assert ps.export(result, "text") == "{input} good"
    assert result.is_worse


def test_a_class_that_training_lacks_counts_as_wrong():
    def named(rows):
        return [row | {"label": ["terrible", "great"][row["label"]]} for row in rows]

    test = named(reviews(20, 100)) + [row | {"label": "fine"} for row in reviews(40, 200)]
    rows = {
        "train": write_jsonl(Path("train.jsonl"), named(reviews(40))),
        "test": write_jsonl(Path("test.jsonl"), test),
    }
    model = Reader(STYLES)
    result = ps.search(model, *styled("sharp"), task="classification", generators=[], words=1, **rows)
    assert (result.rows.scored, result.metrics.accuracy) == (60, 20 / 60)
    assert result.metrics.confusion.labels == ["great", "terrible", "fine"]
    assert ps.evaluate(result.predictor, test=test).metrics.accuracy == 20 / 60
    assert ps.run_recipe(result.recipe, model=model).metrics.accuracy == 20 / 60
    assert ps.audit("calibration", result.predictor, test=test).metrics["accuracy"] == 20 / 60
    assert "<table" in ps.compare(result)


def test_an_answer_that_training_lacks_counts_as_wrong(tiny_bert):
    train = [row for row in facts(60) if row["object"] in CITIES[:2]]
    result = ps.evaluate(tiny_bert, "[X] in [Y]", test=facts(30, 100), train=train, answers="train")
    assert result.rows.scored == 30
    assert not any(row["correct"] for row in result.predictions if row["answers"][0] in CITIES[2:])


def test_rows_on_which_the_prompts_were_chosen_are_no_test_rows():
    predictor = search().predictor
    assert ps.evaluate(predictor, test=facts(40, 80)).rows.scored == 20
    with pytest.raises(ps.InputError, match="on which the prompts were chosen"):
        ps.evaluate(predictor, test=facts(20))


def test_slices_of_one_relation_choose_among_the_same_objects(tiny_bert):
    rows = [
        row | {"popularity": "head" if row["object"] in CITIES[:2] else "tail", "prop": "capital"}
        for row in facts(30)
    ]
    rows += [
        {"subject": "s", "object": name, "popularity": "mid", "prop": "sport"} for name in ("foot", "ball")
    ]

    def size(relation):
        result = ps.evaluate(tiny_bert, "[X] in [Y]", test=rows, relation=relation, answers="objects")
        return result.recipe.answers.size

    assert list(map(size, ["popularity=head", "popularity=tail", "prop=sport"])) == [6, 6, 2]
    study = ps.probe(
        rows,
        tiny_bert,
        relations=["popularity=head", "popularity=tail"],
        template="[X] in [Y]",
        answers="objects",
    )
    assert [cell.answers for cell in study.scores] == [6, 6]


def test_the_input_is_perturbed_under_whatever_name_the_template_gives_it():
    rows = [{"question": row["text"], "label": row["label"], "title": "A film"} for row in reviews(30)]

    def stressed(template):
        return ps.stress(
            ps.Predictor.from_prompts(Reader(STYLES), template, labels=LABELS), rows, "keyboard", severity=5
        )

    [named], [plain] = (stressed(f"{slot} #sharp [Y]").perturbations for slot in ("{question}", "[X]"))
    assert named.score == plain.score < plain.clean
    with pytest.raises(ps.InputError, match="would not reach the model"):
        stressed("{title} #sharp [Y]")


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_classifier_predicts_in_the_type_of_y(tiny_bert, missing):
    texts, y = zip(*((row["text"], row["label"]) for row in reviews(24)), strict=True)
    y = pd.Series([*y[:-4], *[missing] * 4], dtype="Int64" if missing is pd.NA else object)
    options = {"generators": [], "words": 1}
    classifier = ps.PromptClassifier(
        "0=awful,1=great,2=near", model=tiny_bert, template="[X] [Y]", options=options
    )
    assert classifier.fit(texts, y).classes_.tolist() == [0, 1, 2]
    assert classifier.predict(texts).dtype.kind == "i"
    assert classifier.record_.train_rows.scored == 20


def test_evaluate_loads_a_model_as_a_search_does(tiny_folder):
    result = ps.evaluate(
        tiny_folder, "[X] in [Y]", test=facts(4), answers=CITIES, device="cpu", dtype="bfloat16"
    )
    assert result.recipe.model_settings["dtype"] == "bfloat16"


@pytest.mark.parametrize("flags", [["--out", "x.json"], ["--out", "x.csv", "--format", "latex"]])
def test_a_report_is_never_saved_under_another_format_s_name(cli, flags):
    evaluate().save("run")
    assert cli("report", "run", *flags).exit_code == 2
    assert not Path(flags[1]).exists()


def test_a_run_again_keeps_any_template_and_tells_of_a_changed_file(tiny_folder):
    rows = {
        name: write_jsonl(Path(f"{name}.jsonl"), facts(20, start))
        for name, start in [("train", 0), ("test", 50)]
    }
    ps.search(tiny_folder, "a part of [X] is [Y] .", answers=CITIES, generators=[], **rows).save("run")
    assert not any("has changed" in warning for warning in ps.run_recipe("run").warnings)
    write_jsonl(rows["test"], facts(20, 90))
    assert any("test.jsonl has changed" in warning for warning in ps.run_recipe("run").warnings)
    assert json.loads(Path("run/result.json").read_text())["format"] == 3
