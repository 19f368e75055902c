"""The main job on real data, from a cold cache: the default search for P131, against LAMA's manual template."""

import tempfile

from common import DATA, MODEL, VOCABULARY, facts, manual_template, peak_megabytes, record

import promptsearch as ps

SEEDS = range(3)
runs = []
with tempfile.TemporaryDirectory() as cache:
    for seed in SEEDS:
        result = ps.search(
            MODEL,
            manual_template("P131"),
            train=facts("lpaqa/trex_train", "P131"),
            test=facts("lama/trex", "P131"),
            corpus=DATA / "corpora",
            relation="P131",
            answers=VOCABULARY,
            seed=seed,
            cache_dir=cache,
        )
        if not runs:
            first = result.to_dict() | {
                "prompts": result.predictor.prompts,
                "peak_megabytes": peak_megabytes(),
            }
            # These hold paths of the machine that ran it.
            del first["recipe"], first["warnings"]
        runs.append({"seed": seed, "accuracy": result.metrics.accuracy, "gain": result.gain.model_dump()})
record({"seed_0": first, "by_seed": runs})
