"""Figures, methods, BibTeX and provenance; and results as they print and open again."""

import hashlib
import pickle
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

import promptsearch as ps
from promptsearch.calls import typing_in
from promptsearch.report.cells import Table, percent, with_spread
from promptsearch.report.exports import as_latex
from promptsearch.report.references import PAPERS, bibtex
from promptsearch.runs.provenance import path_digest, provenance
from tests.conftest import need
from tests.support import CITIES, SKILLS, Simulated, facts, search, tagged, write_jsonl


def study_of(name="a_$b$ & <c>"):
    model = Simulated(SKILLS)
    model.name = name
    recipes = {"manual": {}, "raced": {"prompts": tagged("good"), "top_k": 1}}
    rows = {"births": {"train": facts(60), "test": facts(40, 100)}}
    return ps.probe(rows, model, template="[X] seed [Y]", answers=CITIES, recipes=recipes, seeds=[0, 1])


@pytest.mark.parametrize(("suffix", "mark"), [("pdf", b"%PDF"), ("SVG", b"<?xml"), ("png", b"\x89PNG")])
def test_a_chart_is_saved_as_its_file_s_name_says(cli, suffix, mark):
    search().save("run")
    assert cli("report", "run", "--chart", "race", "--out", f"figure.{suffix}").exit_code == 0
    content = Path(f"figure.{suffix}").read_bytes()
    assert (content.startswith(mark), b"/Type3" in content) == (True, False)
    assert "Choose from controls, race" in cli("report", "run", "--chart", "x", "--out", "a.pdf").stderr


def test_a_figure_draws_the_study_s_own_numbers_under_its_own_names():
    study = study_of()
    [axes] = ps.figure(study).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "a_$b$ & <c>, manual",
        "a_$b$ & <c>, raced",
    ]
    for line, summary in zip(axes.lines, study.summaries, strict=False):
        assert list(line.get_xdata()) == [
            100 * each for each in (summary.low, summary.accuracy, summary.high)
        ]
    assert ps.figure(study, "differences").axes[0].lines[0].get_xdata()[1] == 100 * study.differences[0].value
    ps.figure(study).savefig("own.pdf")
    assert b"/Type3" not in Path("own.pdf").read_bytes()
    assert "a_$b$ &amp; &lt;c&gt;, raced</text>" in ps.compare(study)


def test_a_character_that_the_font_lacks_is_not_lost_in_silence(cli):
    study_of("東京").save("study")
    assert "font lacks" in cli("report", "study", "--out", "a.png").stderr
    assert "Warning" not in cli("report", "study", "--out", "a.svg").stderr


@pytest.mark.slow
def test_every_table_and_reference_compiles():
    need(shutil.which("pdflatex") and shutil.which("bibtex"), "pdflatex and bibtex, with booktabs")
    study, result = (
        study_of(),
        search(prompts=tagged("good ⟨ ± ~")),
    )
    tables = [ps.compare(study, format="latex", table=each.name) for each in study.exported_tables()]
    tables += [ps.compare(result, format="latex", table=name) for name in ("runs", "prompts", "controls")]
    Path("refs.bib").write_text(bibtex(f"[@{'; @'.join(PAPERS)}]"))
    Path("paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
        + "\n".join(tables)
        + "\\nocite{*}\\bibliographystyle{plain}\\bibliography{refs}\\end{document}"
    )
    for command in (latex := ["pdflatex", "-halt-on-error", "paper"], ["bibtex", "paper"], latex):
        ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
        assert (ran.returncode, "Warning--" in ran.stdout) == (0, False), ran.stdout
    assert Path("paper.bbl").read_text().count("\\bibitem") == len(PAPERS)
    manual, raced = (f"{100 * summary.score:.1f}" for summary in study.summaries)
    assert f"& {manual} & \\textbf{{{raced}" in tables[0]


def test_the_methods_name_and_cite_only_what_the_run_used():
    def cited(result):
        return re.findall(r"@\w+\{(\w+),", ps.compare(result, format="bibtex"))

    result = search(calibrate="null")
    assert cited(result) == ["bonett2012", "jiang2020", "zhao2021"]
    assert cited(search(ensemble="top-1")) == ["bonett2012"]
    assert "Scores were adjusted by contextual calibration (Zhao et al. 2021)." in ps.compare(result)


def test_a_page_states_the_versions_the_model_the_data_and_the_command(cli, tiny_folder):
    file = write_jsonl(Path("my facts.jsonl"), facts(5))
    cli("evaluate", "--test", file, "--template", "[X] in [Y]", "--model", tiny_folder, "--out", "run")
    page = Path("run/report.html").read_text()
    assert f"SHA-256 of {file.absolute()}: {hashlib.sha256(file.read_bytes()).hexdigest()}" in page
    assert f"transformers {version('transformers')}" in page
    assert f"fingerprint {ps.load_model(tiny_folder).fingerprint()}" in page
    assert "Command: promptsearch evaluate --test &#39;my facts.jsonl&#39;" in page
    one, other = (search(test=facts(9, start)).provenance for start in (500, 600))
    assert (one.command, len(set(one.data.values()) ^ set(other.data.values()))) == (None, 2)


def test_a_folder_s_digest_follows_the_files_that_a_corpus_reads():
    for name in ("corpus", "linked"):
        Path(name).mkdir()
    Path("corpus/link").symlink_to("../linked")
    digests = set()
    for text in ("One.", "Another."):
        Path("linked/a.txt").write_text(text)
        digests.add(path_digest(Path("corpus")))
    assert len(digests) == 2


def test_a_command_keeps_no_password():
    with typing_in(["sweep", "--storage=postgresql://me:s3@cret@host/db?sslpassword=s3cret"]):
        assert "cret" not in provenance({}).command


def test_a_stored_run_opens_whole_and_loads_its_model_only_to_predict(tmp_path, tiny_folder):
    model = shutil.copytree(tiny_folder, tmp_path / "model")
    result = ps.search(model, "[X] in [Y]", prompts=tagged("of"), train=facts(60), test=facts(9, 100))
    result.save("run")
    opened = pickle.loads(pickle.dumps(ps.Result.load("run")))
    assert (opened.to_dict(), opened.predictions) == (result.to_dict(), result.predictions)
    assert opened.predictor.predict(["s1"]) == result.predictor.predict(["s1"])
    shutil.rmtree(model)
    assert ps.Result.load("run/result.json").gain == result.gain


def test_results_print_short_and_escaped_in_a_notebook():
    result, study = search(), study_of()
    assert repr(result).startswith(
        f"<Result: simulated, accuracy {100 * result.metrics.accuracy:.1f} on 200 test"
    )
    assert all(len(show(each)) < 600 for each in (result, study, result.predictor) for show in (repr, str))
    assert ("<table>" in result._repr_html_(), "&lt;c&gt;" in study._repr_html_()) == (True, True)


def test_a_caveat_cannot_leave_its_latex_comment():
    table = Table("t", "T", ["a"], [["b"]], note="Accuracy.").noting(["Two\nlines^^M."])
    below = as_latex(table).partition("\\end{tabular}\n")[2].splitlines()
    assert below == ["% Two\\nlines^ ^M.", "% Accuracy."]


def test_a_latex_table_holds_only_the_table():
    runs = {
        name: ps.evaluate(
            Simulated(SKILLS), f"[X] {name} [Y]", test=facts(80), answers=CITIES, limit=90, seed=1
        )
        for name in ("good", "poor")
    }
    table, _, rest = ps.compare(runs, format="latex", table="differences").partition("\\end{tabular}\n")
    assert re.search(r"& \$-\$\d+\.\d \(\$-\$\d+\.\d to \$-\$\d+\.\d\)\$\^\{\*\}\$ &", table)
    assert "Holm's correction" in rest
    assert all(line.startswith("% ") for line in rest.splitlines())
    assert (percent(-0.0001), with_spread(0.5, 0.0001), with_spread(0.5, 0.01)) == (
        "0.0",
        "50.0",
        "50.0 ± 1.0",
    )


def test_two_runs_give_their_scores_and_what_changed_between_them():
    old, new = (
        ps.evaluate(Simulated(SKILLS), f"[X] {name} [Y]", test=facts(40), answers=CITIES)
        for name in ("poor", "good")
    )
    runs = {"old": old, "new": new}
    bars = ps.figure(runs).axes[0].lines[:2]
    assert [bar.get_xdata()[1] for bar in bars] == [100 * run.metrics.accuracy for run in (old, new)]
    changed = ps.compare(runs, format="markdown", table="changed-rows")
    assert changed.count("| mended |") - changed.count("| broken |") == round(
        40 * ps.difference(new, old).value
    )
    prompts = ps.compare(runs, format="csv", table="changed-prompts")
    assert re.findall(r'"(added|removed)","([^"]*)"', prompts) == [
        ("removed", "[X] poor [Y]"),
        ("added", "[X] good [Y]"),
    ]
    assert 'data-table="changed-rows"' in ps.compare(runs)
