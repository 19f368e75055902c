"""A row past the limits of size or depth is refused, and never read whole."""

import gzip
import tracemalloc
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import promptsearch as ps
from promptsearch.data.corpus import Corpus
from promptsearch.data.examples import ExampleReader
from promptsearch.data.files import MOST_CHARACTERS_PER_ROW
from promptsearch.tasks.registry import TASKS
from promptsearch.tasks.rows import TaskReader
from tests.data.test_text_files import workbook

PAST_THE_LIMIT = "which is the limit|past the limit|nested too deeply"
WORDS = "a" * 98


def endless(start, unit):
    """Five gigabytes once unpacked. A gzip file may be many members, so it takes no time to make."""
    member = gzip.compress(unit.encode() * (2**22 // len(unit)))
    Path("bomb.gz").write_bytes(gzip.compress(start.encode()) + member * 1200)
    return "bomb.gz"


@pytest.mark.parametrize(
    ("start", "unit", "task"),
    [
        ('[{"subject": "', "a", None),
        ('[{"subject": [', f'"{WORDS}",\n', None),
        ('[{"subject": ', "[", None),
        ("[", "[", None),
        ('[{"subject": "a", "object": "b"}', " ", None),
        ('{"subject": {"0": "', "a", None),
        ('{"subject": [', f'"{WORDS}",', None),
        ("subject,object\n", "a", None),
        ("subject,object\n", "\n", None),
        ('subject,object\n"a\n', f'","{WORDS}\n', None),
        ('{"data": [{"paragraphs": [{"qas": [], "context": "', "a", "reading"),
        ('{"mnli": [{"premise": "', "a", "inference"),
        ('{"1": {"term": "', "a", "aspect"),
        ("<sentences><sentence><text>", "a", "aspect"),
        ("<sentences><sentence>", "<a>", "aspect"),
        ("Ann B-PER\n\n", f"{WORDS} O\n", "entities"),
    ],
)
def test_rows(start, unit, task):
    with pytest.raises(ps.InputError, match=PAST_THE_LIMIT):
        (TaskReader(task=TASKS[task]) if task else ExampleReader()).labelled(endless(start, unit))


@pytest.mark.parametrize(
    ("start", "unit"),
    [
        ("", "["),
        ('[{"text": ', "["),
        ('["', "a"),
        ('{"P17": [{"tokens": "', "a"),
        ("", f"1\t{WORDS}" + "\t_" * 8 + "\n"),
    ],
)
def test_corpora(start, unit):
    with pytest.raises(ps.InputError, match=PAST_THE_LIMIT):
        list(Corpus([endless(start, unit)]))


@pytest.mark.parametrize("size", [1, 5])
def test_parquet(size):
    rows = {"subject": ["a" * (size * MOST_CHARACTERS_PER_ROW + 1)], "object": ["b"]}
    pyarrow.parquet.write_table(pyarrow.table(rows), "a.parquet", write_statistics=False)
    with pytest.raises(ps.InputError, match=PAST_THE_LIMIT):
        ExampleReader().labelled("a.parquet")


def test_workbooks(tmp_path):
    source = zipfile.ZipFile(workbook(tmp_path / "a.xlsx", [("subject", "object"), ("Reno", "b")]))
    with source, zipfile.ZipFile("b.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"Reno", b"a" * 2 * MOST_CHARACTERS_PER_ROW))
    with pytest.raises(ps.InputError, match=PAST_THE_LIMIT):
        ExampleReader().labelled("b.xlsx")


def test_a_list_streams_and_a_limit_holds_only_its_sample():
    rows = (f'{{"subject": "{number} {WORDS * 20}", "object": "b"}}' for number in range(5000))
    Path("a.json").write_text(f"[{','.join(rows)}]")
    tracemalloc.start()
    try:
        assert len(ExampleReader().sampled("a.json", 10, 0)) == 10
        assert tracemalloc.get_traced_memory()[1] < Path("a.json").stat().st_size / 4
    finally:
        tracemalloc.stop()
