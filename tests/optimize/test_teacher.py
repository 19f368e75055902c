"""A classifier's run teaches a smaller model."""

import pytest

import promptsearch as ps
from promptsearch.report.summary import finding_lines
from tests import tiny
from tests.reviews import reviews

LABELS = "0=terrible,1=great"


def texts(rows):
    return [row["text"] for row in rows]


@pytest.fixture
def rows():
    return list({row["text"]: row for row in reviews(400)}.values())


@pytest.fixture
def teacher(tiny_folder, rows):
    ps.search(
        tiny_folder, "[X] . It was [Y] .", labels=LABELS, train=rows[:20], test=rows[20:30], generators=[]
    ).save("full")
    return ps.Result.load("full").predictor


@pytest.fixture
def student(tmp_path):
    return tiny.save_embedder(tmp_path / "small")


def test_a_student_learns_from_the_teacher_and_is_tested_by_the_true_labels(teacher, student, rows):
    train, test = rows[30:70], rows[70:100]
    taught = ps.search(student, teacher="full", train=texts(train), test=test)
    by_hand = [{"text": row["input"], "label": row["prediction"]} for row in teacher.predict(texts(train))]
    expected = ps.search(student, labels=LABELS, train=by_hand, test=test)
    assert [row["prediction"] for row in taught.predictions] == [
        row["prediction"] for row in expected.predictions
    ]
    assert taught.metrics == expected.metrics
    accuracy = ps.evaluate(teacher, test=test).metrics.accuracy
    assert (taught.taught.rows, taught.taught.teacher_accuracy) == (40, accuracy)
    assert taught.taught.lead.value == pytest.approx(taught.metrics.accuracy - accuracy)
    assert "ms under the teacher" in list(finding_lines(taught))[-2] + list(finding_lines(taught))[-1]


def test_own_labels_stay_and_the_teacher_answers_the_rest(teacher, student, rows):
    result = ps.search(
        student, teacher="full", train=rows[30:50], unlabelled=texts(rows[50:75]), test=rows[80:90]
    )
    assert (result.taught.rows, result.train_rows.scored) == (25, 45)


def test_own_labels_stay_also_where_only_the_task_is_named(teacher, student, rows):
    data = {"train": rows[30:50], "unlabelled": texts(rows[50:75]), "test": rows[80:90]}
    result = ps.search(student, task="classification", teacher="full", **data)
    assert result.taught.rows == 25
    assert [row["answers"] for row in result.predictions] == [[str(row["label"])] for row in data["test"]]


def test_no_student_is_tested_on_a_row_that_its_teacher_learned_from(teacher, student, rows):
    with pytest.warns(ps.PromptsearchWarning, match="Left out 20 test rows that the teacher"):
        result = ps.search(student, teacher="full", train=texts(rows[40:70]), test=rows[:30])
    assert result.rows.scored == ps.evaluate(result.predictor, test=rows[:30]).rows.scored == 10


def test_without_true_labels_the_score_is_called_agreement(teacher, student, rows):
    result = ps.search(student, teacher="full", train=texts(rows[30:90]))
    assert result.taught.lead is None
    assert any("agreement with the teacher" in line for line in finding_lines(result))
