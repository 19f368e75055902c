"""The rows that every classifier gets: the same test rows throughout, and training rows by random seed."""

import pandas as pd
from common import DATA

SUITE = ("sst2", "cr", "subj", "trec", "agnews", "dbpedia", "snips", "emotion", "phrasebank", "banking77")
SEEDS = (0, 1, 2)
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PIPELINE_ROWS = 100
"""The zero-shot pipeline is slow, so it gets the first so many test rows."""


def shuffled_rows(name: str, split: str, seed: int) -> pd.DataFrame:
    if name == "mr":
        path = next((DATA / "sentiment/mr").glob(f"{split}.csv*"))
        rows = pd.read_csv(path, names=["label", "text"]).replace({"label": {0: "negative", 1: "positive"}})
        return rows.sample(frac=1, random_state=seed)
    path = next((DATA / "classification" / name).glob(f"{split}.csv*"))
    return pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=seed)


def label_names(name: str) -> list[str]:
    return sorted(set(shuffled_rows(name, "train", 0).label))


def held_out(name: str) -> pd.DataFrame:
    return shuffled_rows(name, "test", 0).head(300)


def training_texts(name: str, seed: int) -> list[str]:
    return list(shuffled_rows(name, "train", seed).text.head(600))


def few_rows(name: str, seed: int) -> pd.DataFrame:
    return shuffled_rows(name, "train", seed).groupby("label").head(8)
