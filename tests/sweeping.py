"""A small sweep on a simulated model. As a program, it is a worker that can be made to hang in a trial."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

import promptsearch as ps
from tests.support import CITIES, SKILLS, Lenient, Simulated, facts, tagged, write_jsonl

SPACE = """
ensemble = ["learned", "top-k"]
top_k = { low = 1, high = 4 }
learned.balance = { low = 0.0, high = 1.0 }
"""


def write_recipe(space=SPACE, rows=200):
    write_jsonl(Path("train.jsonl"), facts(rows))
    write_jsonl(Path("test.jsonl"), facts(100, 1000))
    settings = {"template": "[X] seed [Y]", "prompts": tagged("poor", "fair", "good"), "answers": CITIES}
    settings |= {"train": "train.jsonl", "test": "test.jsonl"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    Path("r.toml").write_text("\n".join([*lines, "[sweep]", space]))


def sweep(trials, model=None, **options):
    return ps.sweep("r.toml", trials, model=model or Simulated(SKILLS), **options)


def hanging_in(trial):
    """Give a listener to the progress that hangs in this trial of its own process."""
    begun = set()

    def progress(stage, done, total):
        if stage.startswith("Trial "):
            begun.add(stage)
            if len(begun) == trial:
                Path("hanging").touch()
                time.sleep(600)

    return progress


if __name__ == "__main__":
    trials, hang_in, options = json.loads(sys.argv[1])
    with (
        patch("promptsearch.report.drawing.as_svg", lambda chart: "<svg/>"),
        patch("promptsearch.optimize.meaning.load_judge", Lenient),
    ):
        sweep(trials, progress=hanging_in(hang_in), **options)
