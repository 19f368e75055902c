"""The classifier that the benchmarks of triggers and certificates share."""

from common import DATA

import promptsearch as ps

TRAIN, TEST = (next(DATA.glob(f"sentiment/sst2/{split}.tsv*")) for split in ("train", "test"))


def classifier() -> ps.Predictor:
    plain = ps.Predictor.from_prompts(
        "google-bert/bert-base-uncased", "[X] . It was [Y] .", labels="0=terrible,1=great"
    )
    return plain.calibrated("balanced", TRAIN)
