"""The manual agrees with the product: its examples run, its links lead somewhere, its flags exist."""

import os
import re
import shlex
from pathlib import Path

import pytest
import typer.main

import promptsearch as ps
from promptsearch.cli import app
from promptsearch.problem import models
from promptsearch.tasks import judge
from tests import tiny
from tests.chat_servers import Assistant

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "corpora/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
STAND_INS = {
    "google-bert/bert-base-cased": "bert",
    "google-bert/bert-base-uncased": "bert",
    "FacebookAI/roberta-base": "bert",
    "sentence-transformers/all-MiniLM-L6-v2": "bert",
    "EleutherAI/pythia-160m": "bert",  # The tiny GPT-2 spells no town as one token.
    "openai-community/gpt2": "gpt2",
    "google/flan-t5-base": "t5",
    "Helsinki-NLP/opus-mt-en-de": "t5",
    "Helsinki-NLP/opus-mt-de-en": "t5",
}


def place(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


def has_our_examples(page):
    return any(kind == "python" or re.search("(?m)^promptsearch ", text) for kind, text in examples(page))


def run_line(cli, line):
    program, *words = map(os.path.expandvars, shlex.split(line, comments=True))
    if program in ("pip", "make", "python"):
        return
    words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
    # With --help last, the flags are parsed and nothing is run.
    is_remote = words[:2] == ["data", "get"] or any("://" in each for each in words)
    ran = cli(*words, *["--help"] * is_remote)
    assert (program, ran.exit_code) == ("promptsearch", 0), f"{line}\n{ran.stderr}"
    assert "has no effect" not in ran.stderr, line
    if target:
        assert ran.stdout
        Path(target).write_text(ran.stdout)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A folder in which the names of the real models are the paths of tiny ones."""
    folder = tmp_path_factory.mktemp("stand-ins")
    answers = [
        word for each in ROOT.glob("corpora/P*/t*.tsv") for word in re.findall(r"\t(\w+)\n", each.read_text())
    ]
    texts = "".join(each.read_text() for each in ROOT.glob("corpora/reviews/*.tsv"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny, "WORDS", sorted({*tiny.WORDS, *answers, *re.findall("[a-z]{2,}", texts)}))
        patch.setattr(tiny, "MOST_TOKENS", 1024)
        for name, family in STAND_INS.items():
            tiny.save(folder / name, family)
        tiny.save_embedder(folder / "sentence-transformers/all-mpnet-base-v2")
        tiny.save_entailment(folder / "MoritzLaurer/deberta-v3-base-zeroshot-v2.0")
    return folder


@pytest.fixture
def _newcomer(cli, stand_ins, tmp_path, parser, has_wordnet):
    for each in stand_ins.iterdir():
        (tmp_path / each.name).symlink_to(each)
    assert cli("data", "starter").exit_code == 0


@pytest.mark.usefixtures("_newcomer")
@pytest.mark.parametrize("page", list(filter(has_our_examples, PAGES)), ids=place)
@pytest.mark.slow
@pytest.mark.filterwarnings("error:.*has no effect")
def test_a_page_can_be_followed_from_top_to_bottom(page, cli, request, monkeypatch):
    if page.name == "probing.md":
        monkeypatch.setenv("PROMPTSEARCH_DATA", str(request.getfixturevalue("shared") / "data"))
    if page.name == "study.md":  # One relation and random seed stand for its 135 cells.
        data, probe = request.getfixturevalue("shared") / "data", ps.probe
        for name in ("lama", "lpaqa", "corpora/rebel"):
            Path("data", name).parent.mkdir(exist_ok=True)
            Path("data", name).symlink_to(data / name)

        def smaller(data, models, **options):
            if "recipes" in options:
                models, options = models[:2], options | {"seeds": [0], "budget": 200}
            return probe(data, models, **options | {"relations": ["P19"]})

        monkeypatch.setenv("PROMPTSEARCH_DATA", "data")
        monkeypatch.setattr(ps, "probe", smaller)
    if page.name == "chat.md":  # A random model would name no label.
        writer = Assistant(lambda messages: "pass" if "You grade" in messages[0]["content"] else "positive")
        for module in (models, judge):
            monkeypatch.setattr(module, "load_model", lambda *given, **options: writer)
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                run_line(cli, line)


@pytest.mark.parametrize("page", PAGES, ids=place)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_documented_flags_are_the_real_ones():
    found = typer.main.get_command(app).commands.values()
    real = {
        name
        for each in found
        for flag in each.params
        for name in flag.opts + flag.secondary_opts
        if name[0] == "-"
    }
    assert (
        set(re.findall(r"--[a-z][a-z-]+", " ".join(map(Path.read_text, PAGES))))
        - {"--help", "--gres", "--skip-unlisted"}
        == real
    )


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/reference/python.md").read_text()
    assert [name for name in ps.__all__ if not re.search(rf"\b{name}\b", manual)] == []


def test_the_back_end_of_the_guide_has_at_most_40_lines():
    [code] = [text for _, text in examples(ROOT / "docs/guide/extending.md") if "(ps.Backend)" in text]
    assert "testing.check_backend(model)" in code
    assert len(code.splitlines()) <= 40
