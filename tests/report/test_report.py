"""The page in a real browser, and the exported tables, with hostile text in the rows."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import promptsearch as ps
from promptsearch.report.cells import Table, printable
from promptsearch.report.exports import as_csv, as_latex, as_markdown
from tests.conftest import need
from tests.support import CITIES, SKILLS, Simulated, facts, search, tagged, write_jsonl

HOSTILE = [
    "<script>document.title='run'</script>",
    "<img src=missing.png onerror=\"document.title='run'\">",
    "</td></table></title></svg><h1>run</h1>",
    "{{ 7 * 7 }} &amp; <!--",
    "a\u202eb\x00c",
    "x" * 400,
]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    need(program, "Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    def visit(path, width=1100):
        page, events = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("request", lambda request: events.append(request.url))
        for problem in ("console", "pageerror", "dialog"):
            page.on(problem, events.append)
        page.goto(address := Path(path).resolve().as_uri())
        assert events == [address]
        return page

    return visit


@pytest.fixture
def hostile():
    test = [
        row | {"subject": f"{row['subject']} poor {HOSTILE[number % 6]}"}
        for number, row in enumerate(facts(60, 600))
    ]
    test.append({"subject": "s1 b", "object": HOSTILE[0]})
    result = search(test=test, prompts=[f"[X] good [Y] {each}" for each in HOSTILE[:3]])
    result.save("<b>run")
    return result


def cells(page, table):
    return page.eval_on_selector_all(
        f"[data-table={table}] tbody tr:not([hidden])",
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))",
    )


@pytest.mark.slow
def test_hostile_text_stays_text_and_the_page_loads_nothing(visit, hostile):
    page = visit("<b>run/report.html")
    assert (page.title(), page.locator("h1").all_inner_texts()) == ("<b>run · promptsearch", ["<b>run"])
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    wrong = [printable(row["input"]) for row in hostile.predictions if not row.get("correct")]
    assert [row[0] for row in cells(page, "errors")] == wrong
    assert {row[0] for row in cells(page, "prompts")} == {each.template for each in hostile.prompts}
    assert hostile.verdict in page.inner_text(".verdict")


@pytest.mark.slow
def test_errors_can_be_filtered_and_tables_downloaded(visit, hostile):
    page = visit("<b>run/report.html")
    everything = cells(page, "errors")
    page.fill("[data-table=errors] input", "<IMG")
    assert cells(page, "errors") == [row for row in everything if "<img" in row[0]] != []
    with page.expect_download() as download:
        page.click("[data-table=errors] a:text('CSV')")
    [header, *rows] = csv.reader(download.value.path().open(encoding="utf-8-sig"))
    assert (header[-1], [row[:-1] for row in rows]) == ("Caveats", everything)


@pytest.mark.slow
def test_the_charts_draw_the_figures_and_fit_a_phone(visit, hostile):
    page = visit("<b>run/report.html", width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    chart = page.locator("svg[aria-label=Controls]")
    labels = [each for each in chart.locator("text").all() if each.text_content().isdigit()]
    ticks = {float(each.text_content()): float(each.get_attribute("x")) for each in labels}
    dot = float(chart.locator(".result use").get_attribute("x"))
    assert (dot - ticks[0]) / (ticks[max(ticks)] - ticks[0]) * max(ticks) == pytest.approx(
        100 * hostile.metrics.accuracy, abs=0.1
    )
    assert page.locator("svg[aria-label='The race'] .series").count() == len(hostile.prompts)


@pytest.mark.slow
def test_the_command_compares_runs_by_relation(cli, visit):
    results = [
        search(
            Simulated(SKILLS, seed=number),
            test=[row | {"relation": name} for row in facts(200, 1000)],
            relation=name,
        )
        for number, name in enumerate(["P19", "P131"])
    ]
    for number, result in enumerate(results):
        result.save(f"{number}/run")
    assert "comparison.html" in cli("report", "0/run", "1/run").stdout
    page = visit("comparison.html")
    accuracies = [each.metrics.accuracy for each in results]
    assert [(row[0], row[4]) for row in cells(page, "relations")] == [
        (name, f"{100 * each:.1f}")
        for name, each in zip(["P19", "P131", "Mean"], [*accuracies, sum(accuracies) / 2], strict=True)
    ]
    assert (page.locator(".caution").count(), page.locator("details .verdict").first.is_visible()) == (
        0,
        False,
    )
    page.click("summary")
    assert page.locator("details .verdict").first.is_visible()


def test_runs_on_other_rows_or_answers_are_not_compared_silently():
    page = ps.compare([search(), search(limit=50, answers=[*CITIES, "Lima"])])
    assert "tested on different rows" in page
    assert "chose among different answers" in page


def test_a_stress_test_s_page_has_a_heat_map_curves_and_flips_that_stay_text(visit):
    rows = [{"text": f"{each} movie", "label": 1} for each in HOSTILE]
    ps.stress(
        lambda texts: [int("movie" in each) for each in texts], rows, "formal,ocr", severity=[1, 5]
    ).save("s")
    page = visit("s/report.html")
    assert cells(page, "by-severity")[0][::2] == ["formal", "100.0"]
    colour = "cell => getComputedStyle(cell).backgroundColor"
    assert page.eval_on_selector(".shade-5", colour) != page.eval_on_selector("td", colour)
    assert page.locator("svg").count() == 3
    assert f"{HOSTILE[0]} film" in [row[2] for row in cells(page, "flips")]
    assert page.title() != "run"


def test_a_stored_run_gives_the_page_that_it_wrote(hostile):
    assert ps.compare("<b>run") == Path("<b>run/report.html").read_text()


def test_a_study_has_a_page_and_tables(cli, visit, tmp_path):
    write_jsonl(tmp_path / "data/bear/P19.jsonl", facts(12))
    metadata = {"P19": {"templates": tagged("good", HOSTILE[0]), "answer_space_labels": CITIES}}
    (tmp_path / "data/bear/metadata_relations.json").write_text(json.dumps(metadata))
    ps.probe("bear", Simulated({"good": 1})).save("study")
    shown = cells(visit("study/report.html"), "relations")
    assert [(row[2], row[5]) for row in shown] == list(
        zip(metadata["P19"]["templates"], ["100.0", "0.0"], strict=True)
    )
    assert (
        list(
            csv.reader(io.StringIO(cli("report", "study", "--table", "relations", "--format", "csv").stdout))
        )[1:]
        == shown
    )


TEXTS = st.lists(st.text("=+-@ \t\n\\`*_[]()<>|&~$#!\"',;aé1", min_size=1), min_size=2, max_size=2)


@given(TEXTS)
def test_a_csv_cell_is_never_a_formula(texts):
    [_, row] = csv.reader(io.StringIO(as_csv(Table("", "", ["a", "b"], [texts]))))
    for cell, text in zip(row, texts, strict=True):
        assert printable(text) in (cell, cell[1:])
        assert not cell.lstrip().startswith(tuple("=+-@")) or cell[1:].isdigit()


@given(TEXTS)
def test_a_markdown_cell_reads_back_as_its_text(texts):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(Table("", "", ["a", "b"], [texts])))
    )
    found = [token.children for token in tokens if token.type == "inline"][2:]
    assert {child.type for each in found for child in each} <= {"text"}
    assert ["".join(child.content for child in each) for each in found] == [
        printable(each).strip() for each in texts
    ]


def test_latex_on_a_worked_example():
    table = Table("", "", ["Template", "%"], [[r"[X] \input{a_b} & $~", "3.1"]])
    assert as_latex(table).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Template & \% \\",
        r"\midrule",
        r"{[}X] \textbackslash{}input\{a\_b\} \& \$\textasciitilde{} & 3.1 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_format_follows_the_file_s_name(cli):
    search().save("run")
    cli("report", "run", "--table", "controls", "--out", "controls.TEX")
    assert Path("controls.TEX").read_text() == ps.compare("run", format="latex", table="controls")


@pytest.mark.parametrize(
    ("file", "content", "flags", "problem"),
    [
        ("result.json", '{"format": 4}', [], "Upgrade promptsearch"),
        ("result.json", "[]", [], "not a result"),
        ("predictions.jsonl", '{"row": 1}', [], "line 1 is not a prediction"),
        ("predictions.jsonl", "", [], "0 of the run's 200 test rows"),
        ("other", "", ["--table", "prompt"], "Did you mean prompts"),
        ("other", "", ["--out", "run/to_label.csv"], "a run's own file"),
        ("other", "", ["missing"], "not a finished run"),
    ],
)
def test_what_cannot_be_reported_is_refused(cli, file, content, flags, problem):
    search().save("run")
    Path("run", file).write_text(content)
    ran = cli("report", "run", *flags)
    assert (ran.exit_code, problem in ran.stderr) == (2, True)
