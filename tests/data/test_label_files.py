"""Files of labels, and the files that we write for users to fill in."""

import csv
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.labelling import TO_TEACH, as_rows_to_label
from promptsearch.data.prompts import read_template
from promptsearch.report.exports import as_form
from promptsearch.tasks.labels import parse_labels
from tests import tiny
from tests.data.test_saved_files import saved
from tests.data.test_text_files import workbook

NAMES = "billing,sports"
DESCRIBED = "billing -- invoices and fees,sports -- games"
NUMBERED = "0=negative,1=positive"


@pytest.mark.parametrize(
    ("name", "content", "meant"),
    [
        ("a.csv", "intent\nbilling\nsports\n", NAMES),
        ("a.txt", "Topics:\nbilling\nsports\n", NAMES),
        ("a.csv", "topic,count\nbilling,3\nsports,5\n", NAMES),
        ("a.csv", "id,intent\n0,negative\n1,positive\n", NUMBERED),
        ("a.txt", "# Our labels, as of May\nbilling  # the big one\n\nsports\n", NAMES),
        ("a.txt", "#billing\n#sports\n", "#billing,#sports"),
        ("a.txt", "billing, sports\n", NAMES),
        ("a.txt", "* billing\n* sports\n", NAMES),
        ("a.txt", "- billing\n- sports\n", NAMES),
        ("a.yaml", "# Ours\nlabels:\n  - billing\n  - sports\n", NAMES),
        ("a.yml", "labels: [billing, sports]\n", NAMES),
        ("a.yaml", "- yes\n- no\n", "yes,no"),
        ("a.json", '{"intents": ["billing", "sports"]}', NAMES),
        ("a.csv", "topic,description\nbilling,invoices and fees\nsports,games\n", DESCRIBED),
        ("a.csv", "Team;Description;Owner\nbilling;invoices and fees;Al\nsports;games;Bo\n", DESCRIBED),
        ("a.csv", "description,topic\ninvoices and fees,billing\ngames,sports\n", DESCRIBED),
        ("a.txt", "billing: invoices and fees\nsports: games\n", DESCRIBED),
        ("a.yaml", '---\nbilling: "invoices and fees"\nsports: >\n  games\n', DESCRIBED),
        ("a.yaml", "- billing: invoices and fees\n- name: sports\n  description: games\n", DESCRIBED),
        (
            "a.json",
            '{"billing": {"description": "invoices and fees"}, "sports": {"desc": "games"}}',
            DESCRIBED,
        ),
        ("a.json", '{"negative": 0, "positive": 1}', NUMBERED),
        ("a.json", '{"architectures": ["Bert"], "id2label": {"0": "negative", "1": "positive"}}', NUMBERED),
        ("a.yaml", "negative: 0\npositive: 1\n", NUMBERED),
        ("a.yaml", "names:\n  0: negative\n  1: positive\n", NUMBERED),
        ("a.txt", "0: negative\n1: positive\n", NUMBERED),
        ("a.txt", "0,negative\n1,positive\n", NUMBERED),
        ("a.csv", "negative,0\npositive,1\n", NUMBERED),
        ("a.csv", "0,description\n1,place\n", "0=description,1=place"),
        ("a.csv", "Ours,\n\nTopic, Description\nbilling, invoices and fees\nsports, games\n", DESCRIBED),
        ("a.txt", "topic,description\nbilling,invoices and fees\nsports,games\n", DESCRIBED),
        ("a.txt", "poor=1\nfine=2\n", "poor=1,fine=2"),
        ("a.json", pd.DataFrame({"label": [0, 1], "words": ["negative", "positive"]}).to_json(), NUMBERED),
    ],
)
def test_a_labels_file_is_read_as_meant(name, content, meant):
    assert parse_labels(str(saved(name, content))) == parse_labels(meant)


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("teams.csv", "team\nbilling\nsports\n", "line 1: 'team' may be a header"),
        ("a.csv", "Team\nbilling\nsports\n", "line 1: 'Team' may be a header"),
        ("a.txt", "#todo\nbilling\nsports\n", "line 1: '#todo' may be a title, a comment"),
        ("a.txt", "1. billing\n2. sports\n", "line 1: .* a numbered item"),
        ("a.txt", "emotion\nfact\n", "line 1: 'emotion' may be a header"),
        ("a.csv", "Ours,\nteam,description\nbilling,fees\nsports,games\n", "line 1: 'Ours' may be a title"),
        ("a.txt", "team,description\nbilling,fees\nsports,games\n", "line 1: this is a table's header"),
        ("a.json", '{"billing": 120, "sports": 80}', "do not count them from 0 or 1"),
        ("a.yaml", "- [billing\n", "not valid YAML"),
    ],
)
def test_a_labels_file_in_doubt_is_refused(name, content, problem):
    with pytest.raises(ps.InputError, match=problem):
        parse_labels(str(saved(name, content)))


def test_a_list_of_answers_may_have_comments():
    assert read_answers(saved("a.txt", "# Our cities\nOslo\n#\nC#\n")) == ["Oslo", "#", "C#"]


def test_several_sheets_of_rows_are_refused(tmp_path):
    sheet = [("text", "label"), ("so good", 1)]
    with pytest.raises(ps.InputError, match="in the sheets 'Sheet1', 'Sheet2'"):
        ExampleReader(texts=True).labelled(workbook(tmp_path / "a.xlsx", sheet, sheet))


def test_a_request_s_system_prompt_is_kept():
    body = {"system": "Be brief.", "messages": [{"role": "user", "content": "[X]"}]}
    assert read_template(saved("a.json", json.dumps(body))).startswith("⟨system⟩ Be brief.\n⟨user⟩ [X]")


AWKWARD = [
    *("@ann thanks", "=1+1", "-ish", "+44 20", "'=quoted", "'tis so", "007", "1/2", "TRUE", "3 May", "1e5"),
    *("two \nlines", 'a,b\n"c",d', "tab\tand \\n", "café 😀"),
]
UNLABELLED = [{"id": f"{number:03}", "Tweet": text, "@by": "Al"} for number, text in enumerate(AWKWARD)]


def cells_in(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def form_of(rows, **named):
    reader = ExampleReader(named.get("input"), named.get("answer"), texts=True)
    chosen = [(example, TO_TEACH) for example in reader.all(rows, "unread")]
    return saved("to_label.csv", as_form(as_rows_to_label(chosen, [], reader)))


def filled(path):
    header, *rows = cells_in(path)
    place = header.index("label")
    return [header, *([*row[:place], "yes", *row[place + 1 :]] for row in rows)]


def as_csv(rows, encoding="utf-8", **options):
    with Path("a.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **options).writerows(rows)
    return "a.csv"


def as_workbook(rows):
    """Here the apostrophe is gone, as where a spreadsheet takes it to mean text."""
    book = openpyxl.Workbook()
    for line, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            is_guard = text[:1] == "'" and text not in AWKWARD
            book.active.cell(line, column, text[is_guard:] if text != "''=quoted" else text).data_type = "s"
    book.save("a.xlsx")
    return "a.xlsx"


@pytest.mark.parametrize(
    "save",
    [
        as_csv,
        lambda rows: as_csv(rows, "utf-8-sig", delimiter=";"),
        lambda rows: as_csv(rows, "utf-16", delimiter="\t"),
        lambda rows: pd.read_csv(as_csv(rows)),
        as_workbook,
    ],
)
def test_rows_to_label_come_back_as_they_were(save):
    back = ExampleReader(texts=True).labelled(save(filled(form_of(UNLABELLED))))
    added = {"label": "yes", "chosen_for": "teaching"}
    assert [dict(row.fields) for row in back] == [row | added for row in UNLABELLED]


def test_a_spreadsheet_finds_no_formula_or_number_in_them():
    header, *rows = cells_in(form_of(UNLABELLED))
    assert header == ["id", "Tweet", "'@by", "label", "chosen_for", "apostrophe_added"]
    assert [row[1] for row in rows[:11]] == [
        text if text == "'tis so" else f"'{text}" for text in AWKWARD[:11]
    ]


@given(st.lists(st.text("a1'\"=@-,;\t\n ", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=4))
def test_any_text_comes_back(texts):
    assert [row.input for row in ExampleReader(texts=True).all(form_of(texts), "optional")] == texts


def test_only_our_own_files_lose_an_apostrophe():
    assert ExampleReader(texts=True).labelled(saved("a.csv", "text,label\n'=1,a\n"))[0].input == "'=1"


def test_the_columns_to_fill_in_are_those_that_the_next_run_reads():
    named = cells_in(form_of([{"note": "hi"}], input="note", answer="gold"))
    assert named == [["note", "gold", "chosen_for"], ["hi", "", "teaching"]]
    header, row = cells_in(form_of([{"text": "hi", "category": "mail", "label": "old"}]))
    assert dict(zip(header, row, strict=True)) == {
        "text": "hi",
        "previous_category": "mail",
        "previous_label": "old",
        "label": "",
        "chosen_for": "teaching",
    }


def test_a_run_s_rows_to_label_keep_their_columns_and_survive_a_copy(tmp_path):
    rows = [{"id": f"{number:03}", "text": f"@Rome\nfoot {number}"} for number in range(20)]
    model = ps.load_model(tiny.save_embedder(tmp_path / "model"))
    ps.search(model, labels="town,football", train=rows[:5], unlabelled=rows[5:]).save("run")
    back = ExampleReader(texts=True).all("run/to_label.csv", "optional")
    assert len(back) > 5
    for row in back:
        assert row.fields.items() >= (rows[int(row.fields["id"])] | {"label": ""}).items()
    mine = Path(as_csv(filled("run/to_label.csv"))).replace("run/to_label.csv")
    ps.Result.load("run").save("copy")
    assert Path("copy/to_label.csv").read_bytes() == mine.read_bytes()
