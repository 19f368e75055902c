"""What the benchmarks of robustness share of SST-2."""

from common import DATA

import promptsearch as ps

TRAIN, TEST = (next(DATA.glob(f"sentiment/sst2/{split}.tsv*")) for split in ("train", "test"))
TEST_ROWS = 300
SEED = {
    "model": "google-bert/bert-base-uncased",
    "template": "[X] . It was [Y] .",
    "labels": "0=terrible,1=great",
}
SEARCH = {**SEED, "train": TRAIN}


def classifier() -> ps.Predictor:
    return ps.Predictor.from_prompts(**SEED).calibrated("balanced", TRAIN)
