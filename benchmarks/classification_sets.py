"""The rows that every classifier gets: the same test rows throughout, and training rows by random seed."""

import numpy as np
import pandas as pd
from common import DATA
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

SUITE = ("sst2", "cr", "subj", "trec", "agnews", "dbpedia", "snips", "emotion", "phrasebank", "banking77")
FIELD = ("github_issues", "stance", "hwu64", "youtube_spam")
WITH_STRAYS, NONE_LABEL = ("clinc150", "mattress_bot"), "out of scope"
WITH_LISTS = ("nlupp_banking", "unfair_tos")
COLUMNS = {"github_issues": "title,body", "stance": "target_topic,tweet"}
MIXES = ("zipf", "mostly_one", "half_absent")
SEEDS = (0, 1, 2)
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PIPELINE_ROWS = 100
"""Where the zero-shot pipeline is slow, it gets the first so many test rows."""


def shuffled_rows(name: str, split: str, seed: int) -> pd.DataFrame:
    if name == "mr":
        path = next((DATA / "sentiment/mr").glob(f"{split}.csv*"))
        rows = pd.read_csv(path, names=["label", "text"]).replace({"label": {0: "negative", 1: "positive"}})
        return rows.sample(frac=1, random_state=seed)
    path = next(DATA.glob(f"[cf]*/{name}/{split}.*"))
    if name in WITH_LISTS:
        return pd.read_json(path, lines=True).sample(frac=1, random_state=seed)
    return pd.read_csv(path, dtype=str, keep_default_na=False).sample(frac=1, random_state=seed)


def label_names(name: str) -> list[str]:
    rows = shuffled_rows(name, "train", 0)
    return sorted(set(rows.labels.explode().dropna() if name in WITH_LISTS else rows.label))


def texts_of(name: str, rows: pd.DataFrame) -> list[str]:
    """For a rival that takes one text."""
    return list(rows[COLUMNS.get(name, "text").split(",")].agg("\n".join, axis=1))


def mixed_rows(name: str, split: str, mix: str, seed: int, most: int) -> pd.DataFrame:
    """Draw rows in these shares, fewer if a label's rows run out. The seed also chooses the common labels."""
    labels = np.roll(np.random.default_rng(0).permutation(label_names(name)), -seed)
    ranks = np.arange(1, len(labels) + 1)
    weights = {
        "zipf": 1 / ranks,
        "mostly_one": np.where(ranks == 1, 0.85, 0.15 / (len(labels) - 1)),
        "half_absent": ranks <= (len(labels) + 1) // 2,
    }[mix]
    rows = shuffled_rows(name, split, 0)
    waiting, drawn = {label: list(rows.index[rows.label == label]) for label in labels}, []
    for label in np.random.default_rng(seed).choice(labels, most, p=weights / weights.sum()):
        if waiting[label]:
            drawn.append(waiting[label].pop(0))
        elif mix != "half_absent" and label == labels[0]:
            break
    return rows.loc[drawn]


def held_out(name: str) -> pd.DataFrame:
    return shuffled_rows(name, "test", 0).head(300)


def training_texts(name: str, seed: int) -> pd.DataFrame:
    return shuffled_rows(name, "train", seed).head(600).drop(columns=["label", "labels"], errors="ignore")


def few_rows(name: str, seed: int) -> pd.DataFrame:
    return shuffled_rows(name, "train", seed).groupby("label").head(8)


def score_of(name: str, rows: pd.DataFrame, predicted: list) -> float:
    """Micro-F1 where rows have lists of labels, macro-F1 on the field sets, and accuracy elsewhere."""
    if name in WITH_LISTS:
        as_flags = MultiLabelBinarizer().fit([label_names(name)]).transform
        return f1_score(as_flags(rows.labels), as_flags(predicted), average="micro")
    if name in FIELD:
        return f1_score(rows.label, predicted, average="macro")
    return float(np.mean(rows.label == predicted))
