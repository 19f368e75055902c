"""What the validation rows decide: the baseline or the search, and a prior or none."""

import numpy as np
import pytest

import promptsearch as ps
from promptsearch.ensemblers.prior import fit_prior
from tests.support import CITIES, Simulated, facts, predict_in_a_new_process, search, tagged, write_jsonl


def skewed(count, start=0):
    """Four facts in five have Paris."""
    return [
        row for number, row in enumerate(facts(20 * count, start)) if number % 6 == 0 or number % 19 == 0
    ][:count]


def test_a_winner_by_luck_gives_way_to_the_seed():
    lucky = tagged(*(f"t{number}" for number in range(100)))
    backend = Simulated({"seed": 0.5}, default=0.3)
    unseen = {row["subject"] for row in facts(400)}

    class Overrated:
        """Ranks the baseline last, as luck might."""

        def rank(self, table, templates, *, budget, finalists):
            unseen.difference_update(row.input for row in table.examples)
            return ps.Accuracy().rank(table, templates[1:], budget=budget, finalists=finalists)

    result = search(backend, prompts=lucky, train=facts(400), ranker=Overrated(), ensembler=ps.TopK(1))
    assert (result.validation.rows, result.validation.beats_seed, len(unseen)) == (100, False, 100)
    assert result.predictor.prompts == {"[X] seed [Y]": 1}
    assert (result.gain.high, result.verdict) == (
        0,
        "Nothing beat the baseline, so the result is the baseline itself.",
    )
    assert {text.split(" ")[1] for text in backend.asked if text.split(" ")[0] in unseen} == {
        "seed",
        result.prompts[0].template.split()[1],
    }


def test_the_validation_figures_are_those_of_the_rows_that_the_race_never_saw():
    backend = Simulated({"seed": 0.3, "good": 0.7})
    result = search(backend, ensembler=ps.TopK(1))
    raced = {text.split()[0] for text in backend.asked if " poor " in text}
    held = [row for row in facts(100) if row["subject"] not in raced]
    alone = ps.evaluate(backend, "[X] good [Y]", test=held, baseline="[X] seed [Y]", answers=CITIES)
    own = result.validation
    assert (own.rows, own.mrr, own.seed_accuracy) == pytest.approx(
        (25, alone.metrics.mrr, alone.baselines.seed.accuracy)
    )


def test_with_few_rows_the_result_must_beat_the_seed_where_it_was_chosen():
    with pytest.warns(ps.PromptsearchWarning, match="to validate"):
        result = search(Simulated({"seed": 1}), train=facts(30), ensembler=ps.TopK(4))
    assert (result.validation.held_out, list(result.predictor.prompts)) == (False, tagged("seed"))
    assert len(search(Simulated({"seed": 1}), ensembler=ps.TopK(4), validation=0).predictor.prompts) == 4


def test_a_prior_follows_bayes_rule_on_a_worked_example():
    # The model is right about the evidence, but takes three answers to be equally common.
    random, true = np.random.default_rng(0), np.array([0.7, 0.2, 0.1])
    own = random.choice(3, 4000, p=true)
    evidence = random.normal(size=(4000, 3)) + np.eye(3)[own]
    prior = fit_prior(evidence, own, np.bincount(own).astype(float))
    assert prior - prior[0] == pytest.approx(np.log(true / true[0]), abs=0.15)


def test_a_prior_is_kept_where_answers_are_skewed_and_is_shown_apart():
    options = {"train": skewed(300), "test": skewed(200, 6000), "ensembler": ps.TopK(1)}
    backend = Simulated({"good": 0.4}, default=0.3)
    plain, result = search(backend, **options), search(backend, prior=True, **options)
    assert (plain.prior, plain.baselines.without_prior, result.prior.kept) == (None, None, True)
    assert result.baselines.without_prior == plain.metrics
    assert result.prior.gain.value == pytest.approx(result.metrics.accuracy - plain.metrics.accuracy)
    assert result.prior.share == pytest.approx(result.prior.gain.value / result.gain.value)
    assert (
        result.metrics.macro_accuracy
        < plain.metrics.macro_accuracy
        < 0.7
        < result.baselines.seed_adjusted.accuracy
    )
    assert "of it is the answer prior's" in result.verdict


def test_a_prior_that_validation_does_not_support_is_left_out():
    result = search(prior=True, train=facts(300))
    assert (result.prior.kept, result.prior.rows, result.predictor.prior) == (False, 75, None)
    assert search(prior=True, train=facts(30)).prior.kept is False


@pytest.mark.slow
def test_a_lone_template_can_have_a_prior_which_is_stored_and_dropped_with_other_answers(tiny_bert, tmp_path):
    test = write_jsonl(tmp_path / "test.jsonl", skewed(20, 6000))
    result = search(tiny_bert, prompts=None, prior=True, train=skewed(120), test=test, budget=100)
    assert (result.prior.kept, result.cost.choosing <= 100) == (True, True)
    result.save("run")
    assert [row["confidence"] for row in predict_in_a_new_process("run", test)] == pytest.approx(
        [row["confidence"] for row in result.predictions], abs=1e-5
    )
    with pytest.warns(ps.PromptsearchWarning, match="prior is for other answers"):
        assert result.predictor.changed(answers=CITIES[:3]).prior is None


def test_training_rows_with_an_answer_outside_the_list_decide_nothing():
    outside = [{"subject": f"s{number}", "object": "New York"} for number in range(500, 700)]
    plain, mixed = search(), search(train=facts(100) + outside)
    assert (mixed.prompts, mixed.train_rows.skip_reasons) == (
        plain.prompts,
        {"an answer outside the list": 200},
    )


@pytest.mark.slow
def test_the_baseline_keeps_more_weight_the_nearer_it_comes_and_the_more_caution_asks():
    def kept(skill, caution):
        backend, ensembler = Simulated({"seed": skill, "good": 0.8}), ps.Learned(caution=caution)
        result = search(backend, prompts=tagged("good"), train=facts(200), ensembler=ensembler, limit=2)
        return result.predictor.prompts.get("[X] seed [Y]", 0)

    assert 0 == kept(0.05, 0) < kept(0.05, 10) < kept(0.55, 10)
    assert kept(0.55, 0) < kept(0.55, 1) < kept(0.55, 10) < 1


@pytest.mark.slow
def test_among_equals_the_baseline_is_left_less_often_with_caution():
    def left(caution):
        rivals = {"prompts": tagged("a", "b", "c"), "ensembler": ps.Learned(1, caution=caution), "limit": 5}
        results = (search(Simulated({}, 0.4, seed), **rivals) for seed in range(20))
        return sum(list(result.predictor.prompts) != tagged("seed") for result in results)

    assert left(3) <= 2 < 6 <= left(0)


class Copying(Simulated):
    """Its template "copy" is right where the input holds the answer, and only there."""

    def logits(self, text, answers):
        subject, _, rest = text.partition("-")
        if not rest:
            return super().logits(text, answers)
        return super().logits(f"{subject} {rest.split(' ', 1)[1].replace('copy', 'sure')}", answers)


def test_a_lead_that_comes_from_copying_does_not_cost_the_rows_that_need_knowledge():
    copied = [row | {"subject": f"{row['subject']}-{row['object']}"} for row in facts(300, 2000)]
    backend = Copying({"seed": 0.5, "sure": 1, "copy": 0.1})
    result = search(backend, prompts=tagged("copy"), train=facts(120) + copied)
    assert result.validation.mrr > result.validation.seed_mrr
    assert result.gain.value > -0.03
    assert result.best_prompt.template == "[X] seed [Y]"
    assert any(
        "the input holds its answer in 71% of them and 0% of the test" in line for line in result.warnings
    )
    bold = search(backend, prompts=tagged("copy"), train=facts(120) + copied, ensembler="top-1", validation=0)
    assert bold.gain.value < -0.3


def test_rows_of_other_answers_are_told_after_the_test():
    assert not any("unlike" in line for line in search().warnings)
    [line] = [line for line in search(train=skewed(300)).warnings if "unlike the test rows" in line]
    assert "the answer is Paris in 79% of them and 16% of the test rows" in line


def test_the_result_leads_with_its_best_prompt_and_names_a_member_that_is_useless_alone():
    result = search(Simulated({"good": 0.7, "fair": 0.6, "seed": 0.25}), train=facts(400))
    roles = {prompt.template: prompt.role for prompt in result.prompts if prompt.weight}
    assert roles == {"[X] good [Y]": "best", "[X] fair [Y]": None, "[X] seed [Y]": "corrector"}
    alone = ps.evaluate(result.predictor.backend, "[X] good [Y]", test=facts(200, 1000), answers=CITIES)
    assert result.baselines.best_prompt.accuracy == result.best_prompt.test_accuracy == alone.metrics.accuracy
    table = ps.compare(result, format="csv", table="prompts").splitlines()
    assert [line.split(",")[2] for line in table[1:4]] == ['"best"', '"member"', '"corrector"']
    assert "Best prompt: [X] good [Y]" in ps.compare(result)


@pytest.mark.parametrize(("skill", "leader"), [(0.62, "[X] near [Y]"), (0.9, "[X] far from home [Y]")])
def test_the_best_prompt_strays_from_the_baseline_s_words_only_for_a_clear_lead(skill, leader):
    backend = Simulated({"seed": 0.1, "near": 0.6, "far": skill})
    result = search(backend, prompts=["[X] near [Y]", "[X] far from home [Y]"], train=facts(400))
    assert result.prompts[0].template == "[X] far from home [Y]"
    assert result.best_prompt.template == leader


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"validation": 0.9}, "validation cannot be 0.9"),
        ({"validation": 0, "prior": True}, "only if validation"),
        ({"prior": True, "ranker": "sensitivity", "answers": None, "labels": "a,b"}, "needs labels"),
        ({"rounds": 0}, "rounds cannot be 0"),
        ({"rounds": 1, "refiners": ["crossing"]}, "`rounds=2` or more"),
        ({"preset": "fast"}, "preset cannot be 'fast'"),
    ],
)
def test_bad_settings_are_refused(options, problem):
    rows = [{"x": f"s{number}", "y": "a"} for number in range(4)]
    with pytest.raises(ps.InputError, match=problem):
        search(train=rows[:2], test=rows[2:], **options)


def test_an_answer_too_long_to_score_is_skipped(tiny_bert):
    result = search(tiny_bert, train=[*facts(50), {"subject": "t", "object": "x" * 70}], limit=2)
    assert result.train_rows.skip_reasons == {"an answer outside the list": 1}


def test_a_seed_that_is_kept_with_a_calibration_is_named_as_kept():
    result = search(Simulated({"seed": 1}), calibrate="batch")
    assert result.verdict.startswith("No template beat the baseline; with the calibration, these test rows")
    assert ps.compare(result, format="csv", table="errors").count("\n") == 1
