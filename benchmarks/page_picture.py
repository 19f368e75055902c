"""The picture in the README: the top of the page of `mine_p131.py`'s first search. It needs Chromium."""

import shutil
import tempfile
from pathlib import Path

from common import DATA, MODEL, VOCABULARY, facts, manual_template
from playwright.sync_api import sync_playwright

import promptsearch as ps

result = ps.search(
    MODEL,
    manual_template("P131"),
    train=facts("lpaqa/trex_train", "P131"),
    test=facts("lama/trex", "P131"),
    corpus=DATA / "corpora",
    relation="P131",
    answers=VOCABULARY,
)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    result.save(run := Path(folder, "P131"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 535})
    page.goto((run / "report.html").as_uri())
    page.screenshot(path=Path(__file__).parents[1] / "results/page.png")
