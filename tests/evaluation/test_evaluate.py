import json

import numpy as np
import pytest

import promptsearch as ps
from tests import tiny
from tests.support import CITIES, Simulated, facts, tagged, write_jsonl


class Fixed(Simulated):
    """Template a ranks the cities as they are listed, b the other way round, and c all alike."""

    def logits(self, text, answers):
        return np.arange(len(answers), dtype=np.float32) * {"a": -1, "b": 0.5, "c": 0}[text.split(" ")[1]]


def rows(*objects):
    return [{"subject": f"s{number}", "object": each} for number, each in enumerate(objects)]


def evaluate(test, template="[X] a [Y]", **options):
    return ps.evaluate(Fixed({}), template, test=test, **{"answers": CITIES} | options)


def test_metrics_and_baselines_on_a_worked_example():
    test = rows("Paris", "Paris", "Rome", "Oslo", "Oslo", "Oslo")
    result = evaluate(
        test,
        None,
        prompts={"[X] a [Y]": 3, "[X] b [Y]": 1},
        train=rows("Rome", "Rome", "Oslo"),
        baseline="[X] b [Y]",
    )
    assert result.metrics.model_dump(exclude_none=True) == pytest.approx(
        {
            "accuracy": 2 / 6,
            "macro_accuracy": 1 / 3,
            "precision_at_5": 3 / 6,
            "precision_at_10": 1,
            "mrr": 3 / 6,
            "oracle_accuracy": 5 / 6,
            "oracle_templates": 2,
        }
    )
    assert [(each.template, each.score, each.weight) for each in result.prompts] == [
        ("[X] b [Y]", 3 / 6, 0.25),
        ("[X] a [Y]", 2 / 6, 0.75),
    ]
    assert (result.baselines.majority.answer, result.baselines.majority.accuracy) == ("Rome", 1 / 6)
    assert (result.baselines.test_majority.answer, result.baselines.test_majority.accuracy) == ("Oslo", 3 / 6)
    assert result.gain.value == pytest.approx(-1 / 6)


def test_a_tie_goes_to_the_answer_listed_first():
    result = evaluate(rows("Paris", "Rome"), "[X] c [Y]")
    assert [(row["prediction"], row["rank"]) for row in result.predictions] == [("Paris", 1), ("Paris", 2)]


def test_a_skipped_row_is_named_and_is_not_in_the_denominator():
    with pytest.warns(ps.PromptsearchWarning, match=r"Skipped 1 of 3 test rows.*row 2 \('s1', 'Lima'\)"):
        result = evaluate(rows("Paris", "Lima", "Rome"))
    assert (result.rows.scored, result.rows.skipped, result.metrics.accuracy) == (2, 1, 0.5)
    assert result.predictions[1] == {
        "row": 2,
        "input": "s1",
        "answers": ["Lima"],
        "skipped": "an answer outside the list",
    }


def test_empty_cells_are_counted():
    result = evaluate([*rows("Paris", None), {"subject": " ", "object": "Rome"}])
    assert result.rows.skip_reasons == {"an empty answer": 1, "an empty input": 1}


def test_a_subject_with_two_true_objects():
    test = [
        {"subject": "s0", "object": "Rome"},
        {"subject": "s0", "object": "Paris"},
        {"subject": "s1", "object": "Rome"},
    ]
    assert evaluate(test).metrics.accuracy == 1 / 3
    assert evaluate(test, match="any").metrics.accuracy == 2 / 3
    assert {evaluate(test[:2], match="any", limit=1, seed=seed).metrics.accuracy for seed in range(6)} == {1}
    assert evaluate([{"subject": "s0", "object": ["Rome", "Lima", "Paris"]}]).metrics.accuracy == 1


def test_a_limit_samples_a_sorted_file():
    test = rows(*["Paris"] * 500, *["Rome"] * 500)
    result = evaluate(test, limit=100)
    assert result.rows.scored == 100
    assert 0.35 < result.metrics.accuracy < 0.65
    assert (
        result.predictions
        == evaluate(test, limit=100).predictions
        != evaluate(test, limit=100, seed=1).predictions
    )


def test_two_models_are_compared_on_the_same_rows_and_answers():
    test = facts(30) + rows("New York", "Romeo", "Lima")
    results = [
        ps.evaluate(
            ps.load_model(*tiny.build(family)),
            "[X] in [Y]",
            test=test,
            answers=[*CITIES, "New York", "Romeo"],
            limit=25,
        )
        for family in ("bert", "roberta")
    ]
    one, other = ([(row["row"], "skipped" in row) for row in result.predictions] for result in results)
    assert one == other
    assert results[0].recipe.answers == results[1].recipe.answers


def test_the_training_answers_as_the_list():
    assert evaluate(rows("Rome"), answers="train", train=rows("Rome", "Vienna")).predictor.answers == (
        "Rome",
        "Vienna",
    )
    with pytest.raises(ps.InputError, match="needs training rows"):
        evaluate(rows("Rome"), answers="train")


def test_bear_s_own_list_is_the_default(tmp_path):
    test = write_jsonl(tmp_path / "P36.jsonl", [{"sub_label": "s0", "obj_label": "Rome"}])
    (tmp_path / "metadata_relations.json").write_text(
        json.dumps({"P36": {"answer_space_labels": ["Rome", "Lima"]}})
    )
    assert evaluate(test, answers=None).predictor.answers == ("Rome", "Lima")


def test_a_predictor_scores_as_it_did_in_its_search():
    test = facts(50, start=500)
    found = ps.search(
        Simulated({}, 0.5), "[X] a [Y]", prompts=tagged("b", "c"), train=facts(50), test=test, answers=CITIES
    )
    again = ps.evaluate(found.predictor, test=test)
    assert (again.metrics, again.gain, again.cost.queries) == (found.metrics, found.gain, 0)


def test_other_columns_fill_their_braces():
    backend = Simulated({"yes": 1.0})
    test = [row | {"Tag": "yes" if number < 3 else "no"} for number, row in enumerate(facts(4))]
    assert ps.evaluate(backend, "[X] {tag} [Y]", test=test, answers=CITIES).metrics.accuracy == 0.75
    with pytest.raises(ps.InputError, match=r"no \{kind\} column"):
        ps.evaluate(backend, "[X] {kind} [Y]", test=test, answers=CITIES)
