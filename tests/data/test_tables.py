"""Files as people save them give the clean file's rows, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import unicodedata

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptsearch as ps
from promptsearch.data import files
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.prompts import read_prompts
from promptsearch.data.relations import RELATIONS
from promptsearch.template import Template

FACTS = [("Mokotów", "Warsaw"), ("Washington, D.C.", "NA"), ('"Weird Al" Yankovic', "null"), ("007", "1962")]
DICTS = [{"subject": subject, "object": each} for subject, each in FACTS]


def table(separator=",", header=("subject", "object"), rows=FACTS, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options).writerows([header, *rows])
    return text.getvalue()


def read(tmp_path, content, name="facts.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (example.input, *example.answers) for example in ExampleReader(**options).labelled(tmp_path / name)
    ]


SAVED_AS = {
    "csv": table(),
    "semicolons": table(";"),
    "bars": table("|"),
    "tabs from a spreadsheet": table("\t"),
    "tabs without quoting": "subject\tobject\n" + "".join(f"{a}\t{b}\n" for a, b in FACTS),
    "all quoted": table("\t", quoting=csv.QUOTE_ALL),
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "bom": table().encode("utf-8-sig"),
    "utf-16": table("\t").encode("utf-16"),
    "utf-16 without a mark": table().encode("utf-16-be"),
    "windows-1252": table().encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", table()),
    "header case and spaces": table(header=(" SUB Label ", "Obj-Label")),
    "title rows": "Facts, by subject\n\nExported today,\n" + table(),
    "excel's separator line": "sep=;\n" + table(";"),
    "empty rows": "\n\n" + table().replace("\n", "\n,\n\n"),
    "empty columns": table(header=("", "subject", "object", ""), rows=[("", *fact, "") for fact in FACTS]),
    "padded cells": table(rows=[(f" {a}\u00a0", f" {b} ") for a, b in FACTS]),
    "no-break spaces": table().replace(" ", "\u00a0"),
    "two files joined": table(rows=FACTS[:2]) + "\ufeff" + table(rows=FACTS[2:]),
    "gzip": gzip.compress(table().encode()),
    "bzip2": bz2.compress(table().encode()),
    "json lines": "\n\n".join(map(json.dumps, DICTS)),
    "json list": json.dumps(DICTS, indent=2),
    "json numbers": json.dumps(DICTS).replace('"1962"', "1962.0"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_any_saved_form_gives_the_same_rows(tmp_path, form):
    assert read(tmp_path, SAVED_AS[form]) == FACTS


def test_a_guessed_encoding_is_announced(tmp_path):
    with pytest.warns(ps.PromptsearchWarning, match="read as Windows-1252"):
        read(tmp_path, SAVED_AS["windows-1252"])


@pytest.mark.parametrize("wrap", [list, iter, pd.DataFrame, datasets.Dataset.from_list])
def test_tables_in_memory(wrap):
    assert [(example.input, *example.answers) for example in ExampleReader().labelled(wrap(DICTS))] == FACTS


def test_a_missing_value_in_a_frame_is_empty_and_not_nan():
    frame = pd.DataFrame({"subject": ["a", None], "object": [None, 1941]})
    assert [(each.input, each.answers) for each in ExampleReader().labelled(frame)] == [
        ("a", ()),
        ("", ("1941",)),
    ]


cells = st.text("ab,;|\"'\t\né ", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;|"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path, rows, separator):
    assert read(tmp_path, table(separator, rows=rows)) == rows


@given(
    st.binary(max_size=60),
    st.sampled_from([b"", b"subject,object\n", b"x\ty\n", b'{"x": ', b'[{"x":', b"\x1f\x8b"]),
)
def test_any_bytes_give_rows_or_a_message_that_names_the_file(tmp_path, noise, start):
    try:
        outcome = bool(read(tmp_path, start + noise))
    except ps.InputError as error:
        outcome = "facts.csv" in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "has no rows"),
        ("subject,object\n", "has no rows"),
        (
            "Title\nsubject,state\nReno,Nevada\n",
            "line 2: no answer column among 'subject', 'state'.*answer_column",
        ),
        ("Reno,Nevada\n", "line 1: no input column.*no header"),
        ("subject,object,Object\na,b,c\n", "two columns are named 'object'"),
        ("subject,object\na,b\nWashington, D.C.,c\n", "line 3: 3 cells under a header of 2"),
        ("subject,object\na,b\nc\n", "line 3: 1 cell under a header of 2"),
        ('subject,object\n"a,b\nc,d\n', "line 2: a stray or unclosed double quote"),
        ('{"x": "a", "y": "b"}\n{"x": "a", "y"\n', "line 2: not valid JSON"),
        (
            '{"sub_label": "a", "y": "b"}\n{"sub": "/m/0", "y": "b"}\n',
            "line 2: the field 'sub_label' is missing",
        ),
        ('# Exported today\n{"x": "a", "y": "b"}\n', "line 2: JSON Lines begin here"),
        ('{"x": "a", "y": "b"}\n[1]\n', "line 2: a row needs named fields"),
        ('{"x": {"name": "a"}, "y": "b"}', "line 1: expected text"),
        ('{"x": "\\ud800", "y": "b"}', "line 1: half of a Unicode surrogate"),
        pytest.param('{"x": ' + "[" * 200_000, "nested too deeply", id="deep"),
        (gzip.compress(table().encode(), mtime=0)[:-12], "cannot be read"),
        (b"PK\x03\x04\x14\x00\x00\x00", "not a text file"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, content, problem):
    with pytest.raises(ps.InputError, match=f"facts.csv.*{problem}"):
        read(tmp_path, content)


def test_too_long_a_line_is_refused(tmp_path):
    with pytest.raises(ps.InputError, match="line 2: a row of over 10,000,000 characters"):
        read(tmp_path, table(rows=[("a" * files.MOST_CHARACTERS_PER_ROW, "b")]))


def test_columns_can_be_named(tmp_path):
    content = table(header=("text", "Town", "State"), rows=[("no", "Reno", "Nevada")])
    assert read(tmp_path, content, input_column="town", answer_column="state") == [("Reno", "Nevada")]


def test_a_relation_is_picked_out_by_identifier_or_name(tmp_path):
    content = table(
        header=("x", "y", "relation"),
        rows=[("a", "b", "P19"), ("c", "d", "P20"), ("e", "f", "Place of birth")],
    )
    assert read(tmp_path, content, relation="p19") == [("a", "b"), ("e", "f")]
    with pytest.raises(ps.InputError, match="no row of the relation P36"):
        read(tmp_path, content, relation="P36")
    with pytest.warns(ps.PromptsearchWarning, match="mixes the relations"):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Washington, D.C.\n\ntext\n"),
        ("a.csv", 'Subject\n"Washington, D.C."\ntext\n'),
        ("a.json", '["Washington, D.C.", "text"]'),
    ],
)
def test_unlabelled_inputs_may_be_a_bare_list(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert [example.input for example in ExampleReader().unlabelled(tmp_path / name)] == [
        "Washington, D.C.",
        "text",
    ]


@pytest.mark.parametrize(
    "lines", [["Reno", "Lyon", "Head, Kentucky", "Graz, Styria"], ["Twitter, X", "Reno"]]
)
def test_an_input_that_reads_like_a_header_stays_in_a_bare_list(tmp_path, lines):
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert [example.input for example in ExampleReader().unlabelled(tmp_path / "a.txt")] == lines


@pytest.mark.parametrize("cell", ['["Paris", "L\'Aquila"]', "['Paris', \"L'Aquila\"]"])
def test_a_cell_may_hold_a_list_of_answers(tmp_path, cell):
    assert read(tmp_path, table(rows=[("a", cell), ("b", "[sic]")])) == [
        ("a", "Paris", "L'Aquila"),
        ("b", "[sic]"),
    ]


def test_a_table_with_unknown_columns_is_not_taken_for_a_bare_list(tmp_path):
    (tmp_path / "a.csv").write_text("town,state\nReno,Nevada\n")
    with pytest.raises(ps.InputError, match="no input column"):
        list(ExampleReader().unlabelled(tmp_path / "a.csv"))


def test_an_answer_list_keeps_its_text(tmp_path):
    (tmp_path / "answers.txt").write_bytes("NA\r\n\r\n New York \r\n007".encode("utf-16"))
    assert read_answers(tmp_path / "answers.txt") == ["NA", "New York", "007"]


@pytest.mark.parametrize(
    ("content", "weights"),
    [
        ("[X] a [Y]\n\n[Y] b, [X]\n[X] a [MASK]\n", [0.5, 0.5]),
        (
            '{"template": "[X] a [Y]", "weight": 1}\n{"template": "[Y] b, [X]", "weight": 2}\n'
            '{"template": "[X] a [Y]", "weight": 5}',
            [0.75, 0.25],
        ),
        ("Template;Weight\n[X] a [Y];0.1\n[Y] b, [X];0.4\n", [0.2, 0.8]),
        ("template;weight\n[X] a [Y];0,100\n[Y] b, [X];0,4\n", [0.2, 0.8]),
    ],
)
def test_prompt_files(tmp_path, content, weights):
    (tmp_path / "prompts").write_text(content)
    assert read_prompts(tmp_path / "prompts") == dict(
        zip(map(Template, ["[X] a [Y]", "[Y] b, [X]"]), weights, strict=True)
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("[X] a [Y]\n[X] b\n", "line 2: The template '.X. b' has no answer slot"),
        ("template;weight\n[X] a [Y];-1\n", "line 2: the weight '-1'"),
        ("template;weight\n[X] a [Y];1,250\n", "line 2: the weight '1,250'"),
        ('{"template": "[X] a [Y]", "weight": 0}', "no template with a weight above zero"),
        ('{"template": "[X] a [Y]", "weight": 1}\n{"template": "[X] b [Y]"}', "line 2: no weight column"),
        ("[X] a [Y]\t0.5\n", "no template column"),
        ("relation,template\nP19,[X] a [Y]\nP20,[X] b [Y]\n", "Choose one with `relation`"),
    ],
)
def test_a_broken_prompt_file_is_explained(tmp_path, content, problem):
    (tmp_path / "prompts").write_text(content)
    with pytest.raises(ps.InputError, match=problem):
        read_prompts(tmp_path / "prompts")


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("lama/trex/P131.jsonl", 881, ("A605 road", "Northamptonshire")),
        ("lama/trex/P19.jsonl.gz", 944, ("Allan Peiper", "Alexandra")),
        ("lama/trex_pairs/P131.jsonl", 881, ("A605 road", "Northamptonshire")),
        ("lama/google_re/date_of_birth_test.jsonl.gz", 1825, ("Peter F. Martin", "1941")),
        ("lpaqa/trex_train/P108.jsonl", 215, None),
        ("bear/P131.jsonl", 150, ("Takhar", "Afghanistan")),
    ],
)
def test_the_public_fact_files(shared, name, count, first):
    examples = ExampleReader().labelled(shared / "data" / name)
    assert len(examples) == count
    assert first in (None, (examples[0].input, *examples[0].answers))


def test_every_relation_of_t_rex_has_its_name_a_seed_and_readable_prompt_files(shared):
    data = shared / "data"
    assert set(RELATIONS) == {path.name.partition(".")[0] for path in (data / "lama/trex").iterdir()}
    names = json.loads((data / "corpora/fewrel/pid2name.json").read_text())
    for identifier, (name, seed) in RELATIONS.items():
        assert name == names[identifier][0]
        assert Template(seed) not in read_prompts(data / "lama/relations.jsonl", identifier)
    prompt_files = list(data.glob("lpaqa/prompts/*/P*"))
    assert [sum(read_prompts(path).values()) for path in prompt_files] == pytest.approx([1] * 123)
