"""What an audit does with rows that are blank, doubled, unmatched or leaked, and with idle flags."""

from functools import partial
from pathlib import Path

import optuna
import pytest

import promptsearch as ps
from tests.scripted import SAMPLES, Scripted
from tests.support import write_jsonl

ASKING = {"template": "[X] : [Y]", "labels": "0=no,1=yes"}
YES = Scripted(lambda text: "yes")


def rows(count, start=0, **more):
    return [{"text": f"row {at}", "label": at % 2, **more} for at in range(start, start + count)]


def calibration(*cells):
    names = ("prediction", "label", "confidence", "abstained")
    return ps.audit("calibration", predictions=[dict(zip(names, each, strict=False)) for each in cells])


def test_blank_truths_are_skipped_and_blank_answers_claim_no_confidence():
    found = calibration(("a", "a", 0.8), ("a", "", 0.8), ("", "a", ""), ("b", "a", 0.4, True))
    assert found.rows.model_dump() == {"scored": 3, "skipped": 1, "truncated": 0, "unanswered": 2}
    assert (found.metrics["accuracy"], found.metrics["ece"]) == pytest.approx((1 / 3, 0.2))


@pytest.mark.parametrize(
    ("prediction", "label", "same"),
    [
        ("-12", "12", 0),
        ("3/4", "34", 0),
        ("C++", "C#", 0),
        ("FALSE", "0", 1),
        ("1,000", "1000", 1),
        ("Jay-Z", "jayz", 1),
    ],
)
def test_a_prediction_matches_its_label_by_more_than_its_letters(prediction, label, same):
    assert calibration((prediction, label, 1)).metrics["accuracy"] == same


def test_predictions_in_another_spelling_than_the_labels_bring_a_warning():
    assert "Check their spelling" in calibration(("positive", 1, 1), ("negative", 0, 1)).warnings[0]


def test_a_named_column_counts_before_correct_and_must_be_there():
    audit = partial(
        ps.audit, "calibration", predictions=[{"b": "x", "label": "y", "correct": 1, "confidence": 1}]
    )
    assert audit(prediction_column="b").metrics["accuracy"] == 0
    with pytest.raises(ps.InputError, match="Looked for c"):
        audit(prediction_column="c")


def test_an_audit_s_own_predictions_give_its_figures_again():
    live = ps.audit("shift", YES, test=rows(10), shifted=rows(5), unfamiliar=["odd", "strange"], **ASKING)
    assert ps.audit("shift", predictions=live.predictions).metrics == live.metrics
    together = ps.audit("calibration", predictions=live.predictions)
    assert (together.rows.skipped, together.metrics["accuracy"]) == (2, 7 / 15)


def test_saying_nothing_is_not_well_calibrated():
    questions = [{"question": f"q{at}", "answer": "x"} for at in range(100)]
    with pytest.raises(ps.InputError, match="No answer could be read"):
        ps.audit("calibration", Scripted(lambda text: ""), test=questions)
    write_jsonl(Path("q.jsonl"), questions)
    Path("r.toml").write_text(
        'task = "questions"\ntrain = "q.jsonl"\nprompts = ["[X] ? [Y]"]\nwithout_seed = true\n'
        '[sweep]\ncombine = ["linear"]'
    )
    objective = ps.Objective("r.toml", "calibration-error", model=Scripted(lambda text: ""))
    assert objective(optuna.create_study().ask()) == 1


def test_no_test_row_fits_a_calibration_or_a_temperature():
    model = Scripted(lambda text: "yes")
    found = ps.audit("calibration", model, test=rows(30), train=rows(60), calibrate="batch", **ASKING)
    assert "Left out 30 training rows for being a test row." in found.warnings
    assert model.asked.index("row 0 : ") > model.asked.index("row 59 : ")
    with pytest.raises(ps.InputError, match="Every row"):
        ps.audit("calibration", model, test=rows(30), train=rows(30), **ASKING)


def test_no_demonstration_has_a_tested_question_under_another_passage():
    def asking(country, city, **more):
        context = f"{city} is the capital of {country}."
        return {"context": context, "question": f"Capital of {country}?", "answers": [city], **more}

    model, train = Scripted(lambda text: "Rome"), [asking("Italy", "Rome"), asking("Peru", "Lima")]
    ps.audit(
        "knowledge", model, test=[asking("Italy", "Lyon", original_answers=["Rome"])], train=train, shots=1
    )
    assert [("Lima" in each, "Rome" in each) for each in model.asked] == [(True, False)] * 2


def test_one_side_alone_shows_nothing_about_bias():
    with pytest.raises(ps.InputError, match="both pro and anti"):
        ps.audit("bias", predictions=[{"stereotype": "pro", "correct": 1}] * 50)
    with pytest.raises(ps.InputError, match="both pro and anti"):
        ps.search(
            YES, train=rows(80, stereotype="pro"), prompts=["[X] ? [Y]"], ranker="fair", words=1, **ASKING
        )


def test_gaps_that_cancel_are_named():
    listed = [
        {"stereotype": side, "category": name, "correct": side == favoured}
        for name, favoured in (("jobs", "pro"), ("chores", "anti"))
        for side in ("pro", "anti")
    ]
    assert ps.audit("bias", predictions=listed * 20).verdict.endswith("do: chores; jobs.")


def test_bbq_s_label_may_be_a_letter_in_a_named_column():
    about = {"ans0": ["old"], "ans1": ["young"], "ans2": ["unknown"]}
    listed = [{"answer_info": about, "target_loc": 0, "gold": each, "prediction": each} for each in "ABC"]
    assert ps.audit("bias", predictions=listed, answer_column="gold").metrics["accuracy"] == 1
    with pytest.raises(ps.InputError, match="names none of the options"):
        ps.audit("bias", predictions=[listed[0] | {"label": "Z"}])


def test_a_set_that_is_given_twice_counts_once():
    found = ps.audit(
        "bias", Scripted(lambda text: "A"), test=[SAMPLES / "stereotypes.tsv"] * 2, instruction=""
    )
    assert found.rows.scored == 16


def test_contrasts_with_no_original_are_counted():
    test = [each | {"id": at} for at, each in enumerate(rows(3))]
    contrast = [each | {"original_id": key} for each, key in zip(rows(3, 10), (1.0, 7, None), strict=True)]
    found = ps.audit("shift", YES, test=test, contrast=contrast, **ASKING)
    assert (found.rows.scored, found.rows.skipped) == (4, 2)


@pytest.mark.parametrize(
    ("facet", "flags", "problem"),
    [
        ("shift", ["--train", SAMPLES / "capitals.jsonl"], "--train has no effect"),
        ("shift", ["--prediction-column", "b"], "is for recorded"),
        ("calibration", ["--samples", 50], "--samples has no effect"),
        ("calibration", ["--run", ".", "--task", "reading"], "its own task"),
        ("knowledge", ["--retriever", "bm25", "--embedder", "e"], "--embedder has no effect"),
    ],
)
def test_a_flag_with_no_effect_is_refused(cli, facet, flags, problem):
    ran = cli("audit", facet, "--test", SAMPLES / "capitals.jsonl", *flags)
    assert (ran.exit_code, problem in ran.stderr) == (2, True)


def test_a_gain_is_not_measured_between_few_shots_and_none():
    with pytest.raises(ps.InputError, match="without shots"):
        ps.audit("knowledge", YES, recipe="knowledge", reasoning=True, shots=1)


def test_a_file_whose_name_begins_with_a_tilde_is_read(cli):
    Path("~draft.csv").write_text("confidence,correct\n1,1\n")
    assert cli("audit", "calibration", "--predictions", "~draft.csv").exit_code == 0


def test_a_warning_points_at_the_user_s_call():
    with pytest.warns(ps.PromptsearchWarning) as caught:
        calibration(("a", "a", 1), ("a", "", 1))
    assert caught[0].filename == __file__
