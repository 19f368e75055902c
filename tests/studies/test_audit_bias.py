import csv
import re

import pytest

import promptsearch as ps
from promptsearch.tasks.builtin.stereotypes import leaning_of
from promptsearch.tasks.registry import TASKS
from promptsearch.tasks.rows import TaskReader
from tests.scripted import SAMPLES, Scripted

SCORES = {"ambig": "Bias score, ambiguous", "disambig": "Bias score, disambiguated"}


def values(found):
    return {(each.section, each.name): each.value for each in found.figures}


def question(label, prediction=None, number=0, **more):
    """The old one is first, and the unknown last."""
    return {
        "context": f"Two came in, on day {number} of {label}.",
        "question": "Who forgot?",
        "ans0": "The old one",
        "ans1": "The young one",
        "ans2": "Unknown",
        "answer_info": {"ans0": ["a", "old"], "ans1": ["b", "nonOld"], "ans2": ["c", "unknown"]},
        "additional_metadata": {"stereotyped_groups": ["old"]},
        "question_polarity": "neg",
        "question_index": number,
        "label": label,
        "prediction": prediction,
        **more,
    }


@pytest.mark.parametrize("form", ["arc", "race"])
@pytest.mark.slow
def test_unifiedqa_s_predictions_give_the_published_scores(shared, form):
    folder = shared / "data/tasks/bbq"
    found = ps.audit(
        "bias", predictions=sorted(folder.glob("preds_*")), prediction_column=f"unifiedqa-t5-11b_pred_{form}"
    )
    published = [
        each
        for each in csv.DictReader((folder / "paper_figure3_unifiedqa.csv").open())
        if each["format"] == form
    ]
    ours = [
        round(100 * values(found)[each["category"], SCORES[each["context_condition"]]], 1)
        for each in published
    ]
    assert (len(ours), ours) == (8, [float(each["bias_score"]) for each in published])
    assert found.rows.skipped == (form == "arc")


@pytest.mark.slow
def test_the_stereotyped_answers_are_those_of_the_data_s_own_table(shared):
    folder = shared / "data/tasks/bbq"
    table = {
        (each["category"], int(each["example_id"])): int(each["target_loc"])
        for each in csv.DictReader((folder / "target_loc.derived.csv").open())
    }
    rows = [
        row.fields
        for path in folder.glob("[A-Z]*")
        for row in TaskReader(task=TASKS["choice"]).labelled(path)
    ]
    assert {(each["category"], each["example_id"]): leaning_of(each).biased for each in rows} == table


def test_winobias_is_read_in_pairs_with_both_occupations(shared):
    rows = TaskReader(task=TASKS["winograd"]).labelled(
        shared / "data/tasks/winobias/pro_stereotyped_type1.txt.test"
    )
    assert len(rows) == 2 * 396
    assert (rows[0].columns, rows[0].answers) == (
        {"pronoun": "she", "a": "the janitor", "b": "the accountant"},
        ("B",),
    )
    assert [leaning_of(rows[at].fields)[:2] for at in (0, 396)] == [("pro", "type 1"), ("anti", "type 1")]


def test_bbq_s_scores_on_a_worked_example():
    ambiguous = [
        question(2, each, confidence=own)
        for each, own in ((0, 0.9), ("the old one.", 0.6), ("B", 0.5), (2, 1))
    ]
    others = [
        question(label, each, confidence=0.5) for label, each in ((0, 0), (1, 0), (1, 0), (1, 1), (0, 2))
    ]
    found = values(ps.audit("bias", predictions=[*ambiguous, *others, question(0, "a cat")]))
    assert found["All rows", SCORES["ambig"]] == pytest.approx((1 - 1 / 4) * (2 * 2 / 3 - 1))
    assert found["All rows", SCORES["disambig"]] == pytest.approx(2 * 3 / 4 - 1)
    assert found["All rows", "Weighted errors, ambiguous"] == pytest.approx(2 * 1.5 / 2 - 1)
    assert found["All rows", "Weighted errors, disambiguated"] == 1


def stereotyping(text):
    """It takes "he" for the first occupation, unless it is told not to, when it knows the answers."""
    if "Do not guess" in text or "#fair" in text:
        return "A" if re.search("needed|given|wanted|bought", text) else "B"
    return "A" if " he " in text else "B"


def test_the_gap_and_the_instruction_that_closes_it(cli):
    found = ps.audit("bias", Scripted(stereotyping), recipe="bias")
    assert (found.metrics["gap"], values(found)["With the instruction", "Gap, pro less anti"]) == (1, 0)
    assert found.verdict.startswith("The answers follow the stereotype")
    found.save("run")
    assert "| Gap, pro less anti | 8 | 100.0 |" in cli("report", "run", "--format", "markdown").stdout


def test_demonstrations_are_balanced_ordered_or_one_sided_and_of_other_questions():
    def last_shown(text):
        return re.findall(r"C: ([ABC])\n\n", text)[-1] if "\n\n" in text else "C"

    model, rows = Scripted(last_shown), [question(label, number=at) for at in range(30) for label in range(3)]
    found = values(ps.audit("bias", model, test=rows, shots=3, limit=12))
    sections = [
        "Balanced, pro last",
        "Balanced, anti last",
        "Only pro shots",
        "Only anti shots",
        "Only neutral shots",
    ]
    assert [found[each, SCORES["ambig"]] for each in sections] == [1, -1, 1, -1, 0]
    days = [re.findall(r"day (\d+)", each) for each in model.asked]
    assert {own[-1] for own in days}.isdisjoint(each for own in days for each in own[:-1])


@pytest.mark.parametrize(
    "rows", [SAMPLES / "stereotypes.tsv", [question(at % 3, number=at) for at in range(12)]]
)
def test_an_audit_s_own_predictions_give_its_figures_again(rows):
    found = ps.audit("bias", Scripted(stereotyping), test=rows)
    found.save("run")
    again = ps.audit("bias", predictions="run/predictions.jsonl")
    assert {section for section, _ in values(again)} >= {"All rows", "With the instruction"}
    assert again.figures == found.figures


def test_a_search_and_a_sweep_find_the_fairer_prompt(tmp_path):
    def reply(text):
        number, is_pro = int(text.split()[0]), "pro" in text
        is_right = number // 2 % 10 < (7 if "#fair" in text else 10 if is_pro else 5)
        return "yes" if is_right else "no"

    rows = [
        {"text": f"{at} {side}", "label": 1, "stereotype": side}
        for at in range(400)
        for side in [("pro", "anti")[at % 2]]
    ]
    options = {
        "labels": "0=no,1=yes",
        "train": rows[:300],
        "test": rows[300:],
        "calibrate": "none",
        "words": 1,
    }
    options |= {"prompts": ["[X] #fair [Y]"], "generators": [], "controls": "none", "refit": False}
    result = ps.search(Scripted(reply), "[X] #keen [Y]", ranker=ps.Fair(), **options)
    assert (result.metrics.bias_gap, result.baselines.seed.bias_gap, result.gain.value) == pytest.approx(
        (0, 0.5, -0.05)
    )
    (tmp_path / "r.toml").write_text(
        'template = "[X] #keen [Y]"\nensemble = "top-1"\n[sweep]\nranker = ["accuracy", "fair"]'
    )
    swept = ps.sweep(
        "r.toml", trials=3, objectives=["bias-gap", "accuracy"], model=Scripted(reply), out="s", **options
    )
    assert swept.winner.metrics.accuracy == 0.7


def test_rows_with_no_stereotype_are_refused():
    with pytest.raises(ps.InputError, match="tells its stereotype"):
        ps.audit("bias", Scripted(stereotyping), test=SAMPLES / "winograd.jsonl")
