"""A run that was told its columns finds them again, even beside columns of the usual names."""

from dataclasses import replace
from pathlib import Path

import pytest

import promptsearch as ps
from promptsearch.tasks.registry import task_named
from promptsearch.tasks.rows import reader_for
from tests.reviews import LABELS, STYLES, Reader, reviews

TEMPLATE = "[X] #sharp [Y]"
NAMED = {"input_column": "opinion", "answer_column": "verdict"}
TEST = reviews(20, 100)
TRUTH = [row["label"] for row in TEST]


def with_decoys(rows):
    return [{"text": "A title", "label": 0, "Opinion": row["text"], "Verdict": row["label"]} for row in rows]


@pytest.fixture(params=["search", "evaluate"])
def run(request):
    model, rows = Reader(STYLES), with_decoys(reviews(40))
    if request.param == "search":
        result = ps.search(model, TEMPLATE, train=rows, labels=LABELS, generators=[], words=1, **NAMED)
    else:
        result = ps.evaluate(model, TEMPLATE, test=rows, labels=LABELS, **NAMED)
    result.save("run")
    return ps.Predictor.load("run", model)


def predicted(predictor, rows, **options):
    return [int(each["prediction"]) for each in predictor.predict(rows, **options)]


def test_every_use_of_a_run_reads_its_columns(run):
    rows = with_decoys(TEST)
    assert predicted(run, rows) == TRUTH
    assert ps.evaluate(run, test=rows).metrics.accuracy == 1
    assert ps.audit("calibration", run, test=rows).metrics["accuracy"] == 1
    assert ps.stress(run, test=rows, perturb=["punctuation"]).clean == 1


def test_rows_without_those_columns_are_read_as_usual(run):
    Path("lines.txt").write_text("\n".join(row["text"] for row in TEST))
    assert predicted(run, TEST) == predicted(run, "lines.txt") == TRUTH
    assert "input" in run.predict(["fine"])[0]


def test_a_column_that_is_named_anew_goes_first(run):
    rows = [{"opinion": "dire", "again": row["text"]} for row in TEST]
    assert predicted(run, rows, input_column="again") == TRUTH


def test_a_column_s_number_is_not_kept():
    Path("rows.csv").write_text("\n".join(f"id,{row['text']},{row['label']}" for row in TEST))
    numbered = {"input_column": "2", "answer_column": "3"}
    result = ps.evaluate(Reader(STYLES), TEMPLATE, test="rows.csv", labels=LABELS, **numbered)
    assert predicted(result.predictor, [{"2": "dire", "text": row["text"]} for row in TEST]) == TRUTH


def test_a_task_s_own_layout_yields_to_them():
    row = {"sentence": "Al met Bo", "subject": "Al", "object": "Bo", "label": "decoy", "gold": "met"}
    reader = reader_for(task_named("relation"), (), {})
    [example] = replace(reader, preferred={"answer": "gold"}).labelled([row])
    assert example.answers == ("met",)
