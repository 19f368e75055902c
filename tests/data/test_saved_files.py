"""Rows, answers, labels and prompts, as people and programs save them."""

import bz2
import gzip
import io
import json
import lzma
import os
import threading
import zipfile
from pathlib import Path

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data import files
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.json_stream import json_values, with_floats
from promptsearch.data.prompts import read_prompts
from promptsearch.data.sampling import sample
from promptsearch.tasks.labels import parse_labels
from promptsearch.template import Template, escaped, unescaped
from tests.data.test_tables import DICTS, FACTS, read, table
from tests.data.test_text_files import workbook
from tests.scripted import Scripted
from tests.support import CITIES, SKILLS, Simulated, facts, read_jsonl, write_jsonl


def zipped(content, name="facts.csv"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr(f"__MACOSX/._{name}", b"\0")
    return packed.getvalue()


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def text_in(path):
    with files.open_text(path) as file:
        return "".join(line for _, line in file.lines())


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zipped])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_encoding_reads_alike_short_or_long_and_packed_or_not(encoding, pack):
    late = "plain\n" * 30_000 + "“café”… €5\n"
    for text in ("é", "a\n", "Oslo", "Köln\nMálaga\n", "£5\n", "½,¼\n", "naïve", late, "é" * 70_001):
        assert text_in(saved("a.csv.gz", pack(text.encode(encoding)))) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark(encoding):
    for text in ("Köln\nMálaga\n", "naïve", "plain\n" * 30_000 + "“café”… €5\n"):
        assert text_in(saved("a", text.encode(encoding))) == text


@pytest.mark.parametrize("lines", [0, 500_000])
def test_windows_1252_is_announced_however_late_it_shows(lines):
    # These bytes hold what would be a character in UTF-8: é, a no-break space and ».
    text = "plain\n" * lines + "un «\u00a0café\u00a0» noir\n"
    with pytest.warns(ps.PromptsearchWarning, match="read as Windows-1252"):
        assert text_in(saved("a", text.encode("cp1252"))) == text


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("filler", ["a", "😀"])
def test_the_first_read_may_end_inside_a_character(filler, shift):
    text = "a" * shift + filler * (65_532 // len(filler.encode())) + "😀😀\n"
    assert text_in(saved("a", text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_character_or_a_line_end_may_straddle_two_reads(encoding):
    text = "巴a😀\r\n" * 40_000
    assert text_in(saved("a", text.encode(encoding))) == text.replace("\r", "")


def test_utf_8_that_goes_on_in_another_encoding_is_refused():
    with pytest.raises(ps.InputError, match="mixes encodings"):
        text_in(saved("a", (b"x\n" * 200_000).join("café\n".encode(each) for each in ("utf-8", "cp1252"))))


def test_a_pipe_is_read_once():
    os.mkfifo("pipe")
    threading.Thread(target=saved, args=("pipe", gzip.compress(json.dumps(DICTS).encode("utf-16")))).start()
    assert [(each.input, *each.answers) for each in ExampleReader().sampled("pipe", 9, 0)] == FACTS


@pytest.mark.parametrize(
    "content",
    [
        *(
            pd.DataFrame(DICTS).to_json(orient=each)
            for each in ("columns", "index", "split", "table", "records")
        ),
        pd.DataFrame(DICTS).to_json(indent=2),
        json.dumps(pd.DataFrame(DICTS).to_dict("list")),
        json.dumps({"version": 1, "data": DICTS}, indent=1),
        "\n".join(json.dumps(each, indent=2) for each in DICTS),
        zipped(table()),
        "subject\tobject\n" + table("\t", quoting=1).partition("\n")[2],
    ],
)
def test_other_programs_files(tmp_path, content):
    assert read(tmp_path, content) == FACTS


def test_a_fully_quoted_tsv_needs_no_header(tmp_path):
    rows = [("so good", "1"), ('a "fine" film', "1"), ("so bad", "0")]
    content = table("\t", header=rows[0], rows=rows[1:], quoting=1)
    assert (
        read(tmp_path, content, texts=True)
        == read(tmp_path, content, input_column="1", answer_column="2")
        == rows
    )


@pytest.mark.slow
def test_a_json_list_may_be_longer_than_a_row(tmp_path):
    rows = [{"subject": f"{number:0120}", "object": "Oslo"} for number in range(70_000)]
    assert len(content := json.dumps(rows)) > files.MOST_CHARACTERS_PER_ROW
    assert read(tmp_path, content)[-1] == (rows[-1]["subject"], "Oslo")


awkward = st.lists(st.sampled_from(["NaN", "-Infinity", "\ufeff", *'"\\,[{}😀', "\\ud83d"])).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.integers() | st.text() | awkward,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


@given(st.lists(values, max_size=6), st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
@pytest.mark.slow
def test_json_streams_alike_wherever_it_is_cut(listed, size, indent, is_ascii):
    text = json.dumps(listed, indent=indent, ensure_ascii=is_ascii)
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    assert with_floats(list(json_values(files.TextFile(Path("a"), None, chunks), "item"))) == listed


@pytest.mark.parametrize(
    "form", [json.dumps, lambda rows: "".join(json.dumps(row, indent=1) for row in rows)]
)
def test_json_as_python_writes_it(form):
    rows = [
        {"subject": 'a "NaN", b\\', "object": float("nan"), "id": 2**64, "low": [-float("inf"), 0.1]},
        {"subject": "cut \ud83d\u00e9", "object": 1941.0, "id": 1, "low": []},
    ]
    first, second = ExampleReader().labelled(saved("a.json", form(rows)))
    assert first.fields == rows[0] | {"object": None}
    assert (second.input, second.answers) == ("cut \ufffdé", ("1941",))


@pytest.mark.parametrize(
    ("end", "problem"),
    [
        (',\n{"x": "c" "y": "d"},\n{"x": "e"}\n]', "line 2: not valid JSON .*near"),
        (
            ',\n{"x": "a", "y": "b"}' * 9000 + f',\n{{"x": "{"é" * 40}"a {"é" * 40}}},\n{{}}]',
            "line 9002: not valid",
        ),
        (', {"x": "c"', "line 1: not valid JSON .*EOF"),
        ("] more", "not valid JSON .*trailing"),
        (f', {{"x": {"1" * 5000}}}]', "too long a number"),
    ],
    ids=range(5),
)
def test_broken_json_is_explained(tmp_path, end, problem):
    with pytest.raises(ps.InputError, match=problem):
        read(tmp_path, '[{"x": "a", "y": "b"}' + end)


def test_a_limit_holds_only_the_sample_that_all_rows_would_give(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", facts(7) * 9)
    assert ExampleReader().sampled(path, 10, 3) == sample(ExampleReader().labelled(path), 10, 3)


def test_the_sheet_with_the_header_is_read_or_the_sheets_are_listed(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["Read me first"]], [("subject", "object"), *FACTS])
    assert [(each.input, *each.answers) for each in ExampleReader().labelled(path)] == FACTS
    with pytest.raises(ps.InputError, match="sheet 'Sheet1' of 'Sheet1', 'Sheet2'"):
        ExampleReader(input_column="town").labelled(path)


def test_an_archive_of_several_files_is_listed():
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in ("train.csv", "test.csv"):
            archive.writestr(name, table())
    with pytest.raises(ps.InputError, match=r"an archive of 'train\.csv', 'test\.csv'"):
        ExampleReader().labelled("a.zip")


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ('["Rome", 7]', ["Rome", "7"]),
        (r'["AC\/DC"]', ["AC/DC"]),
        (r'["\ud842\udfb7"]', ["𠮷"]),
        ("['Rome', 7]", ["Rome", "7"]),
        ("['Rome' 'Oslo']", ["Rome", "Oslo"]),
        ("[1941, 1942]", ["1941", "1942"]),
    ],
)
def test_aliases_in_a_cell(tmp_path, cell, answers):
    assert read(tmp_path, table(rows=[("a", cell)])) == [("a", *answers)]


def test_what_may_be_a_misreading_is_named(tmp_path):
    with pytest.warns(ps.PromptsearchWarning, match="after the last ',' is read as a line's label"):
        read(tmp_path, "Great phone,thanks\nIt came late,thanks\n", "a.txt", texts=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'answer\nOslo\n"Washington, D.C."\n'),
        ("a.csv", '"Oslo",\n"Washington, D.C.",\n'),
        ("a.csv", 'Cities\n\nid;Answer\n1;Oslo\n2;"Washington, D.C."\n'),
        ("a.csv", 'answer,note\nOslo,"cold\nand dark"\n"Washington, D.C.",\n'),
        ("a.txt", '"Oslo"\n"Washington, D.C."\n'),
        ("a.txt", "Oslo\nWashington, D.C.\n"),
        ("a.tsv", "object\tcount\nOslo\t3\nWashington, D.C.\t1\n"),
        ("a.tsv", "Oslo\t3\nWashington, D.C.\t1\n"),
        ("a.tsv", "city\tcount\nOslo\t3\nWashington, D.C.\t1\n"),
        ("a.txt", "Oslo\t\nWashington, D.C.\t\n"),
        ("a.txt", "0\tOslo\n1\tWashington, D.C.\n"),
        ("a.json", '[\n "Oslo",\n "Washington, D.C."\n]'),
        ("a.json", '{"answers": ["Oslo", "Washington, D.C."]}'),
        ("a.jsonl", '{"answer": "Oslo"}\n{"answer": "Washington, D.C."}\n'),
    ],
)
def test_answers_are_read_as_any_table_is(name, content):
    assert read_answers(saved(name, content)) == ["Oslo", "Washington, D.C."]


def test_answers_in_doubt_are_refused_or_named(shared):
    with pytest.raises(ps.InputError, match="no answer column"):
        read_answers(saved("a.tsv", "Oslo\tNorway\nRome\tItaly\n"))
    with pytest.raises(ps.InputError, match="a Markdown fence"):
        read_answers(saved("a.json", '```json\n["Oslo", "Rome"]\n```'))
    with pytest.raises(ps.InputError, match="line 1: 'city' may be a header"):
        read_answers(saved("a.csv", "city\nOslo\nRome\n"))
    with pytest.warns(ps.PromptsearchWarning, match="'Bonn', is read as an answer"):
        read_answers(saved("a.csv", "Bonn\nOslo\nRome\n"))
    vocabulary = shared / "data/lama/common_vocab_cased.txt"
    assert read_answers(vocabulary) == vocabulary.read_text().split()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "0=terrible\n\n1=great|good\n"),
        ("a.csv", "Label;Word\n0;terrible\n1;great\n1;good\n"),
        ("a.txt", "0=terrible,1=great|good"),
        ("a.csv", "id,name\n0,terrible\n1,great|good\n"),
        ("a.tsv", "0\tterrible\n1\tgreat|good\n"),
        ("a.json", '{"0": "terrible", "1": ["great", "good"]}'),
    ],
)
def test_labels_may_be_a_file(name, content):
    assert parse_labels(str(saved(name, content))) == parse_labels("0=terrible,1=great|good")


def test_a_weight_under_another_header_is_read_or_named():
    content = "Template,Weights\n[X] a [Y],3\n[X] b [Y],1\n"
    assert list(read_prompts(saved("p.csv", content)).values()) == [0.75, 0.25]
    with pytest.warns(ps.PromptsearchWarning, match="'score'.* is not read"):
        read_prompts(saved("p.csv", content.replace("Weights", "score")))


@given(st.text("a\\nt\n\t"))
def test_escapes_round_trip(text):
    assert ("\n" in escaped(text), unescaped(escaped(text))) == (False, text)


def test_a_line_break_survives_the_command_line_and_a_prompt_file(cli):
    saved("p.txt", cli("augment", r"[X]\nIt was \alpha\\n [Y] .", "--generators", "positioning").stdout)
    assert next(iter(read_prompts("p.txt"))) == Template("[X]\nIt was \\alpha\\n [Y] .")


def test_a_row_s_own_prediction_is_kept(cli, tiny_folder):
    saved("a.csv", "subject,prediction\nRome,mine\n")
    [row] = read_jsonl(cli("predict", "a.csv", "--template", "[X] in [Y]", "--model", tiny_folder).stdout)
    assert (row["previous_prediction"], row["prediction"] in ("mine", None)) == ("mine", False)


def test_a_task_takes_the_columns_that_facts_do():
    task = ps.Task("own", "[X] in [Y]", metric="exact_match")
    assert ps.evaluate(Scripted(lambda _: "Paris"), task=task, test=facts(6)).metrics.exact_match == 1 / 6


def classes(names, form):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=names))
    rows = datasets.Dataset.from_dict({"text": ["lovely", "dire", "new"], "label": [0, 1, -1]}, features)
    if form != "memory":
        getattr(rows, form)("rows")
    return rows if form == "memory" else "rows"


READER = Scripted(lambda text: "positive" if "lovely" in text else "negative")


@pytest.mark.parametrize("form", ["memory", "to_parquet", "save_to_disk"])
def test_a_data_set_s_class_names_decide_unless_the_labels_are_its_numbers(form):
    rows = classes(["positive", "negative"], form)
    for options in (
        {"task": "sentiment"},
        {"template": "[X] [Y]", "labels": "negative,positive"},
        {"template": "[X] [Y]", "labels": "0=positive,1=negative"},
        {"task": "sentiment", "labels": "0=positive,1=negative"},
    ):
        result = ps.evaluate(READER, test=rows, **options)
        assert (result.metrics.accuracy, result.rows.skipped) == (1, 1)


def test_class_names_that_a_task_does_not_know_are_refused():
    rows = classes(["good", "bad"], "memory")
    with pytest.raises(ps.InputError, match="would read good as negative, bad as positive"):
        ps.evaluate(READER, task="sentiment", test=rows)
    result = ps.evaluate(READER, task="sentiment", labels="good=positive,bad=negative", test=rows)
    assert result.metrics.accuracy == 1


def test_a_relation_needs_a_job_and_may_name_its_column():
    def scored(rows, relation):
        options = {"test": rows, "answers": CITIES, "relation": relation}
        return ps.evaluate(Simulated(SKILLS), "[X] seed [Y]", **options).rows.scored

    rows = [row | {"prop": "capital" if number < 2 else "twin"} for number, row in enumerate(facts(6))]
    with pytest.raises(ps.InputError, match="relation='prop=capital'"):
        scored(rows, "capital")
    with pytest.raises(ps.InputError, match="`relation` has no effect here"):
        scored(facts(6), "capital")
    assert (scored(rows, "prop=capital"), scored(write_jsonl(Path("P36.jsonl"), facts(6)), "P36")) == (2, 6)


def test_classes_that_are_named_by_digits_go_by_their_names():
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["1", "2"])}
    )
    rows = datasets.Dataset.from_dict({"text": ["lovely", "dull"], "label": [1, 0]}, features)
    result = ps.evaluate(READER, "[X] [Y]", labels="1=negative,2=positive", test=rows)
    assert (result.metrics.accuracy, result.rows.skipped) == (1, 0)
