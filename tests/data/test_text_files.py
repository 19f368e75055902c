"""Texts and labels in every form that the table reader takes."""

import csv
import io
import json
import zipfile

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data import workbooks
from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import json_line

ROWS = [
    ("a fine , funny film", "1"),
    ('" analyze that " is crass ; skip it', "0"),
    ("NA", "0"),
    ("007", "1"),
    ("null", "1"),
    ("crème brûlée on film", "0"),
]
FLIPPED = [(label, text) for text, label in ROWS]


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def read(path, content=None, answers="required", **options):
    if content is not None:
        path.write_text(content)
    return [(each.input, *each.answers) for each in ExampleReader(texts=True, **options).all(path, answers)]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        table([("Review", " Sentiment"), *ROWS]),
        table([("subject", "body", "class"), *(("Re: film", *row) for row in ROWS)]),
        "Reviews\n" + table([("text", "label"), *ROWS]),
        "Reviews, 2024\n" + table([("text", "label"), *ROWS], ";"),
        table(FLIPPED),
        table([(*row, "") for row in FLIPPED]),
        table(ROWS, ";"),
        table(FLIPPED, "\t"),
        "sentence\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS),
        "text,label\n" + table(ROWS[:1]) + "".join(f"{text},{label}\n" for text, label in ROWS[1:]),
        *("".join(f"{label}{separator}{text}\n" for text, label in ROWS) for separator in " \t,"),
        json.dumps([{"text": text, "label": float(label)} for text, label in ROWS]),
    ],
)
def test_with_a_header_or_without(tmp_path, content):
    assert read(tmp_path / "reviews.csv", content) == ROWS
    assert read(tmp_path / "reviews.txt", content, "unread") == [(text,) for text, _ in ROWS]


def test_words_as_labels_need_no_header_either(tmp_path):
    rows = [(text, ["bad", "good"][int(label)]) for text, label in ROWS]
    assert read(tmp_path / "reviews.csv", table(rows)) == rows


@pytest.mark.parametrize("answers", ["required", "optional"])
def test_a_header_of_unknown_names_is_not_taken_for_a_row(tmp_path, answers):
    with pytest.raises(ps.InputError, match="no input column among 'verdict', 'opinion'"):
        read(tmp_path / "reviews.csv", table([("verdict", "opinion"), *FLIPPED]), answers)


@pytest.mark.parametrize("answers", ["required", "unread"])
@pytest.mark.parametrize(
    "content",
    [
        table([(number, *row) for number, row in enumerate(ROWS)], "\t"),
        table([(text, 5, label) for text, label in ROWS]),
        table([(number, text) for number, (text, _) in enumerate(ROWS)]),
        table([("Customer feedback", "Sentiment"), *((text, f"c{label}") for text, label in ROWS)]),
        table([("id", "feedback", "mood"), *((number, *row) for number, row in enumerate(ROWS))]),
    ],
)
def test_other_columns_never_end_up_inside_the_text(tmp_path, content, answers):
    with pytest.raises(ps.InputError, match="no input column"):
        read(tmp_path / "reviews.txt", content, answers)


@pytest.mark.parametrize("header", [[], [("text",)], [("My export",), ("text",)]])
def test_one_column_with_line_breaks_and_empty_cells(tmp_path, header):
    rows = [("It was good",)] * 20 + [('Loved it.\nThe "best".\n\nFive stars',), ("",), ("It was bad",)]
    assert read(tmp_path / "a.csv", table([*header, *rows]), "unread") == rows


def test_a_tsv_s_last_cell_may_have_line_breaks_or_a_stray_quote(tmp_path):
    content = 'label\ttext\n1\t"Loved it.\nFive stars"\n0\t" no end\n0\tno start "\n'
    assert read(tmp_path / "a.tsv", content) == [
        ("Loved it.\nFive stars", "1"),
        ('" no end', "0"),
        ('no start "', "0"),
    ]


def test_labels_may_be_missing_from_some_rows(tmp_path):
    assert read(tmp_path / "a.jsonl", '{"text": "a"}\n{"text": "b", "label": 1}', "optional") == [
        ("a",),
        ("b", "1"),
    ]
    with pytest.warns(ps.PromptsearchWarning, match="The number that begins a line"):
        rows = read(tmp_path / "a.txt", "1 so good\nno label\n0 so bad\n1 fine\n0 dull\n", "optional")
    assert rows[:2] == [("so good", "1"), ("no label",)]


def test_plain_lines_ignore_the_column_names_meant_for_another_file(tmp_path):
    options = {"input_column": "feedback", "answer_column": "gold"}
    assert read(tmp_path / "a.txt", "so good\nso bad\n", "optional", **options) == [("so good",), ("so bad",)]
    with pytest.raises(ps.InputError, match="no answer column"):
        read(tmp_path / "a.csv", "feedback,mood\nso good,1\n", "optional", **options)


def test_a_missing_number_is_written_as_null():
    assert json_line({"text": "NaN", "stars": [float("nan")]}) == '{"text": "NaN", "stars": [null]}\n'


def test_columns_go_by_number_without_a_header(tmp_path):
    content = table([(number, *row) for number, row in enumerate(ROWS)])
    assert read(tmp_path / "reviews.csv", content, input_column="2", answer_column="3") == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table([(text,) for text, _ in ROWS])),
        ("a.csv", table([("", text) for text, _ in ROWS])),
        ("a.csv", table([("text", "label"), *((text, "") for text, _ in ROWS)])),
        ("a.txt", "\n".join(text for text, _ in ROWS)),
    ],
)
def test_texts_whose_labels_were_deleted(tmp_path, name, content):
    assert read(tmp_path / name, content, "optional") == [(text,) for text, _ in ROWS]


def test_lines_that_begin_with_a_word_and_a_comma_are_whole_texts(tmp_path):
    lines = ["Well, it was fine.", "Well, it was not.", "Sadly, it broke.", "Well, who knows."]
    assert read(tmp_path / "a.txt", "\n".join(lines), "optional") == [(line,) for line in lines]


sentences = st.text("ab,;\"' ", min_size=1).map(lambda text: f"so {text} it")


@given(st.lists(st.tuples(st.sampled_from("01"), sentences), min_size=2, max_size=6))
def test_whatever_a_csv_writer_writes_with_no_header_is_read_back(tmp_path, rows):
    assert read(tmp_path / "a.csv", table(rows)) == [(text, label) for label, text in rows]


def test_parquet_and_saved_datasets(tmp_path):
    frame = pd.DataFrame([{"text": text, "label": int(label)} for text, label in ROWS])
    frame.to_parquet(tmp_path / "reviews")
    datasets.Dataset.from_pandas(frame).save_to_disk(tmp_path / "saved")
    assert read(tmp_path / "reviews") == read(tmp_path / "saved") == ROWS


def test_workbooks(tmp_path):
    rows = [*ROWS, ("two\nlines, one cell", "1")]
    typed = [(text, int(label)) for text, label in rows]
    titled = [
        ["Reviews, 2024"],
        [],
        [None, "Text ", "LABEL"],
        *([None, *row] for row in typed),
        [],
        [None, " "],
    ]
    assert read(workbook(tmp_path / "titled.xlsx", titled)) == rows
    with pytest.warns(ps.PromptsearchWarning, match="only one sheet of 2"):
        assert read(workbook(tmp_path / "bare.xlsx", typed, [["notes"]])) == rows


def test_a_workbook_that_is_damaged_or_too_large_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("xl/notes.txt", "no workbook")
    with pytest.raises(ps.InputError, match=r"other\.xlsx is not a text file, nor a workbook"):
        read(tmp_path / "other.xlsx")
    monkeypatch.setattr(workbooks, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(ps.InputError, match="unpacks to over"):
        read(workbook(tmp_path / "large.xlsx", ROWS))


def test_the_limit_on_nesting(tmp_path):
    def nested(levels):
        return '{"text": "a", "label": 1, "more": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"

    assert read(tmp_path / "a.jsonl", nested(100)) == [("a", "1")]
    with pytest.raises(ps.InputError, match="line 1: nested too deeply"):
        read(tmp_path / "a.jsonl", nested(101))


@pytest.mark.parametrize(
    ("name", "rows", "positive", "empty"),
    [
        ("sst2/train.tsv.gz", 6920, 3610, 0),
        ("sst2/test.tsv", 1821, 909, 0),
        ("sst2/stsa.binary.dev", 872, 444, 0),
        ("mr/train.csv.gz", 8662, 4331, 0),
        ("mr/test.csv", 2000, 1000, 0),
        ("cr/train.csv", 1775, 1407, 3),
        ("cr/test.csv", 2000, 1000, 1),
    ],
)
def test_public_sentiment_files(shared, name, rows, positive, empty):
    texts, labels = zip(*read(shared / "data/sentiment" / name), strict=True)
    assert (len(texts), labels.count("1"), labels.count("0"), texts.count("")) == (
        rows,
        positive,
        rows - positive,
        empty,
    )


def test_mrpc_s_stray_quotes(shared):
    path = shared / "data/tasks/mrpc/msr_paraphrase_test.txt.gz"
    assert len(read(path, input_column="#1 String", answer_column="quality")) == 1725


def test_a_sample_of_a_file_sorted_by_label_has_both(shared, tiny_bert):
    result = ps.evaluate(
        tiny_bert,
        "[X] It was [Y] .",
        test=shared / "data/sentiment/mr/test.csv",
        labels="0=awful,1=great",
        limit=100,
    )
    assert all(35 < sum(counts) < 65 for counts in result.metrics.confusion.counts)
