"""The bibliography is fit for a paper, and holds whatever the package cites."""

import re
from pathlib import Path

import pytest

import promptsearch
from promptsearch.report.references import PAPERS, _fields, bibtex, with_citations

PACKAGE = Path(promptsearch.__file__).parent
REQUIRED = {"article": {"journal", "volume", "pages"}, "inproceedings": {"booktitle"}, "misc": {"url"}}
PSEUDONYMS = {"nostalgebraist"}
every_entry = pytest.mark.parametrize("key", PAPERS)


def test_the_file_is_read_whole_and_is_plain_ascii():
    source = (PACKAGE / "report" / "references.bib").read_text(encoding="ascii")
    assert bibtex(f"[@{'; @'.join(PAPERS)}]") == source


@every_entry
def test_an_entry_has_the_fields_of_its_type(key):
    kind, fields = PAPERS[key][1:].partition("{")[0], _fields(key)
    assert list(fields) == re.findall(r"(\w+) += ", PAPERS[key])
    assert all(value and value.count("{") == value.count("}") for value in fields.values())
    assert fields.keys() >= {"author", "title", "year"} | REQUIRED[kind]
    assert fields.keys() & {"doi", "url"}
    assert key.endswith(fields["year"])
    if kind == "inproceedings":
        assert len(fields["booktitle"].split()) > 4
        assert "openreview.net" in fields.get("url", "") or fields.keys() >= {"pages", "publisher"}
    if "pages" in fields:
        assert re.fullmatch(r"\d+--\d+", fields["pages"])
    if "arxiv" in PAPERS[key].lower():
        assert (kind, fields["archivePrefix"]) == ("misc", "arXiv")
        assert fields["url"].startswith(f"https://arxiv.org/abs/{fields['eprint']}")


@every_entry
def test_every_author_is_named_in_full(key):
    for author in set(_fields(key)["author"].split(" and ")) - PSEUDONYMS:
        assert author != "others"
        assert re.search(r"[A-Z][a-z]", author.partition(", ")[2]), author


@every_entry
def test_a_title_keeps_its_capitals_in_a_style_that_lowers_them(key):
    unprotected = re.sub(r"\{.*?\}", "{}", _fields(key)["title"])
    assert not re.search(r"\w[A-Z]|[?!] [A-Z]|\bI\b", unprotected)


@every_entry
def test_an_entry_holds_nothing_that_latex_takes_for_markup(key):
    """Without the url package, natbib's styles set a DOI as text, where an underscore is an error."""
    assert not re.search(r"(?<!\\)[_&%#$^]", PAPERS[key])


@every_entry
def test_a_citation_shows_no_latex(key):
    assert re.fullmatch(r"\([\w .'-]+ \d{4}\)", with_citations(f"[@{key}]"))


def test_every_key_that_the_package_cites_has_an_entry():
    sources = [path for path in PACKAGE.rglob("*") if path.suffix in {".py", ".html"}]
    text = "\n".join(path.read_text(encoding="utf-8") for path in sources)
    cited = {key for keys in re.findall(r"\[@([\w;@ ]+)\]", text) for key in re.findall(r"\w+", keys)}
    assert "holm1979" in cited
    assert cited - PAPERS.keys() == set()


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("[@holm1979]", "(Holm 1979)"),
        ("[@nostalgebraist2020]", "(nostalgebraist 2020)"),
        ("[@kassner2020; @fierro2022]", "(Kassner and Schütze 2020; Fierro and Søgaard 2022)"),
        ("[@alain2016; @hewitt2019]", "(Alain and Bengio 2016; Hewitt and Liang 2019)"),
        ("[@poerner2019] and [@nobody2020]", "(Poerner et al. 2019) and [@nobody2020]"),
    ],
)
def test_citations_are_written_out_and_unknown_keys_are_left_alone(text, written):
    assert with_citations(text) == written


def test_bibtex_gives_each_cited_entry_once_and_in_order():
    text = "[@zhao2021; @holm1979], [@nobody2020] and [@zhao2021]"
    assert bibtex(text) == f"{PAPERS['holm1979']}\n{PAPERS['zhao2021']}"
    assert bibtex("[@nobody2020]") == ""
