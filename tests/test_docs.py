"""The manual agrees with the product: its examples run, its links lead somewhere, its flags exist."""

import re
from pathlib import Path

import pytest
import typer.main

import promptsearch as ps
from promptsearch.cli import app
from tests import tiny

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "corpora/README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "corpora").symlink_to(ROOT / "corpora")
    places = re.findall(r"\t(\w+)\n", (ROOT / "corpora/P131/train.tsv").read_text())
    monkeypatch.setattr(tiny, "WORDS", [*tiny.WORDS, *places])
    code = re.sub(r"google-bert/[\w-]+", str(tiny.save(tmp_path / "model")), "\n".join(examples(page)))
    exec(code.replace("openai-community/gpt2", str(tiny.save(tmp_path / "causal", "gpt2"))), {})
    assert (tmp_path / "cache").is_dir()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_documented_flags_are_the_real_ones():
    commands = typer.main.get_command(app).commands.values()
    real = {name for each in commands for flag in each.params for name in flag.opts if name[0] == "-"}
    assert set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/cli.md").read_text())) == real


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/library.md").read_text()
    assert [name for name in ps.__all__ if not re.search(rf"\b{name}\b", manual)] == []
