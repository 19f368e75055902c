"""A sweep's winner against the default search on P131, over five random seeds and 500 test facts."""

import tempfile
import tomllib
from pathlib import Path

import numpy as np
from common import record
from reliable_ranking import P131, SEEDS, compared, load

import promptsearch as ps

TRIALS = 8
SPACE = {"sweep": tomllib.loads(Path("recipes/facts.toml").read_text())["sweep"]}
sides, kept = [[], []], 0
for seed in SEEDS:
    options = P131 | {"model": load(P131["model"]), "seed": seed, "controls": "none", "limit": 10}
    with tempfile.TemporaryDirectory() as folder:
        swept = ps.sweep(SPACE, TRIALS, out=folder, **options)
        winner = ps.Predictor.load(Path(folder, f"trial-{swept.best}"), options["model"])
    kept += not swept.trials[swept.best].params
    for side, predictor in zip(sides, (ps.search(**options).predictor, winner), strict=True):
        rows = ps.evaluate(predictor, test=P131["test"], limit=500, controls="none").predictions
        side.append([[row["correct"] for row in rows]])
    print(seed, np.mean(sides, axis=(2, 3))[:, -1], swept.trials[swept.best].params, flush=True)
accuracy = compared(np.array(sides, float), lambda lines: lines[0].mean())
record({"trials": TRIALS, "own_settings_kept": kept, "accuracy": accuracy})
