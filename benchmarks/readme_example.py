"""The README's example and its picture: the default search for P20, on which no method was settled.

The picture is the top of the run's page, and needs Chromium.
"""

import shutil
import tempfile
from pathlib import Path

from common import MODEL, RESULTS, VOCABULARY, facts, manual_template, record
from playwright.sync_api import sync_playwright
from trex_search import AUTOPROMPT, training_rows

import promptsearch as ps

with tempfile.TemporaryDirectory() as folder:
    result = ps.search(
        MODEL,
        manual_template("P20"),
        train=training_rows(AUTOPROMPT, "P20"),
        test=facts("lama/trex", "P20"),
        answers=VOCABULARY,
        limit=200,
    )
    figures = result.to_dict() | {"prompts": result.predictor.prompts, "best": result.best_prompt.template}
    # These hold paths of the machine that ran it.
    del (
        figures["recipe"],
        figures["cost"],
        figures["warnings"],
        figures["provenance"]["data"],
        figures["provenance"]["columns"],
    )
    record(figures)
    result.save(run := Path(folder, "P20"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 604})
        page.goto((run / "report.html").as_uri())
        page.screenshot(path=RESULTS / "page.png")
