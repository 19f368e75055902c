"""Every kind of run names its columns, and a saved copy of it has all its files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import promptsearch as ps
from tests.data.test_answers import COPIER, LABELS, ROWS
from tests.support import CITIES, SKILLS, Simulated, facts, read_jsonl, write_jsonl
from tests.sweeping import sweep, write_recipe

STORED = Path(__file__).parents[1] / "stored"


def test_predict_names_its_columns_beside_its_rows(cli, tiny_folder):
    pd.DataFrame(ROWS).to_csv("a.csv", index=False)
    shown = cli("predict", "a.csv", "--template", "[X] in [Y]", "--model", tiny_folder)
    assert len(read_jsonl(shown.stdout)) == len(ROWS)
    assert "Columns of a.csv: read 'text' (input); left 'label'" in shown.stderr


def test_scores_name_their_columns():
    [columns] = ps.score(COPIER, ["[X] [Y]"], [row | {"id": 1} for row in ROWS], labels=LABELS).columns
    assert columns.read == {"text": "input", "label": "answer"}
    assert columns.left == ["id"]


def test_a_study_names_its_columns_and_aliases_count_where_they_are_read():
    path = write_jsonl(Path("a.jsonl"), [row | {"aliases": "Rome", "id": 1} for row in facts(6)])
    for match, left in (("row", "left 'aliases', 'id'"), ("aliases", "'aliases' (other); left 'id'")):
        study = ps.probe(path, [Simulated(SKILLS)], template="[X] seed [Y]", answers=CITIES, match=match)
        [line] = [line for line in str(study).splitlines() if line.startswith("Columns of a.jsonl")]
        assert line.endswith(left)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("probe-2", "notes.txt"),
        ("sweep-2", "report.html"),
        ("entities-1", "ratings.csv"),
        ("entities-1", "replies.jsonl"),
        ("audit-1", "predictor.json"),
    ],
)
def test_a_copy_has_every_file(kind, name):
    folder = Path(shutil.copytree(STORED / kind, "run"))
    (folder / name).write_text("mine")
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    ps.Result.load(folder).save("copy")
    for file in set(files) - {Path("result.json"), Path("predictions.jsonl")}:
        assert ("copy" / file).read_bytes() == (folder / file).read_bytes()
    assert ps.Result.load("copy").to_dict() == ps.Result.load(folder).to_dict()


def test_recorded_one_hot_labels_are_their_class():
    rows = [
        {"prediction": 0, "confidence": 0.9, "label": label} for label in ([1, 0], [0, 1], [0, 1], [0, 1])
    ]
    audit = ps.audit("calibration", predictions=rows)
    assert audit.metrics["accuracy"] == 0.25
    assert audit.provenance.columns[0].read["label"] == "answer"


def test_a_sweep_names_its_columns_and_can_be_saved():
    write_recipe()
    result = sweep(1)
    assert sum(line.startswith("Columns of") for line in result.lines()) == 1
    result.save("copy")
    assert Path("copy/best.toml").is_file()
