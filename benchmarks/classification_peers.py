"""What people use today, on the rows of classification_sets.py. Nothing here calls promptsearch's methods.

    python benchmarks/classification_peers.py [PEER[:SET,...] ...]

`setfit` needs SetFit, and an environment of its own.
"""

import sys
import tempfile
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from classification_sets import (
    FIELD,
    MIXES,
    MULTILINGUAL,
    PIPELINE_ROWS,
    SEEDS,
    SUITE,
    WITH_LISTS,
    few_rows,
    held_out,
    label_names,
    mixed_rows,
    score_of,
    texts_of,
)
from common import record, recorded

MINILM, MPNET = "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"


def in_words(name: str) -> dict[str, str]:
    return {label.replace("_", " "): label for label in label_names(name)}


def tested(name: str, predicted: list[Any]) -> float:
    return score_of(name, held_out(name).head(len(predicted)), list(predicted))


def small_or_base(name: str) -> str:
    return MINILM if name in SUITE else MPNET


@cache
def embedder(model: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(model)


def pipeline(name: str) -> float:
    import transformers

    model = "facebook/bart-large-mnli" if name in SUITE else "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
    # DeBERTa is stored in float16, which most processors run far more slowly.
    classify = transformers.pipeline("zero-shot-classification", model, dtype="float32")
    labels = in_words(name)
    is_slow = name in (*SUITE, "github_issues") or len(labels) > 20
    rows = held_out(name).head(PIPELINE_ROWS) if is_slow else held_out(name)
    size = min(len(labels), 24)  # The pairs of one text are as long, and so need no padding.
    replies = classify(texts_of(name, rows), list(labels), multi_label=name in WITH_LISTS, batch_size=size)
    if name not in WITH_LISTS:
        return tested(name, [labels[reply["labels"][0]] for reply in replies])
    scored = (zip(reply["labels"], reply["scores"], strict=True) for reply in replies)
    return tested(name, [[labels[label] for label, score in row if score > 0.5] for row in scored])


def nearest_names(name: str, rows: pd.DataFrame) -> list[str]:
    model, labels = embedder(MULTILINGUAL if name == "sib200_de" else MPNET), in_words(name)
    cosines = model.similarity(model.encode(texts_of(name, rows)), model.encode(list(labels)))
    return list(np.array(list(labels.values()))[cosines.argmax(dim=1)])


def bare_names(name: str) -> dict[str, float]:
    predicted = nearest_names(name, held_out(name))
    return {"all": tested(name, predicted), "pipeline_rows": tested(name, predicted[:PIPELINE_ROWS])}


def bare_names_in_mixes(name: str) -> dict[str, list[float]]:
    drawn = {mix: [mixed_rows(name, "test", mix, seed, 300) for seed in SEEDS] for mix in MIXES}
    distinct = pd.concat(rows for draws in drawn.values() for rows in draws).groupby(level=0).head(1)
    predicted = pd.Series(nearest_names(name, distinct), distinct.index)
    return {
        mix: [score_of(name, rows, list(predicted[rows.index])) for rows in draws]
        for mix, draws in drawn.items()
    }


def naive_bayes(name: str) -> list[float]:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    fitted = (
        make_pipeline(CountVectorizer(), MultinomialNB()).fit(rows.text, rows.label)
        for rows in (few_rows(name, seed) for seed in SEEDS)
    )
    return [tested(name, model.predict(held_out(name).text)) for model in fitted]


def logistic_regression(name: str) -> list[float]:
    from sklearn.linear_model import LogisticRegression

    encode = embedder(small_or_base(name)).encode
    vectors = encode(texts_of(name, held_out(name)))
    fitted = (
        LogisticRegression().fit(encode(texts_of(name, rows)), rows.label)
        for rows in (few_rows(name, seed) for seed in SEEDS)
    )
    return [tested(name, head.predict(vectors)) for head in fitted]


def setfit(name: str) -> list[float]:
    """With the paper's 20 pairs a row and at most 200 steps. It is slow, so it gets the first seed only."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    scores = []
    for seed in SEEDS[:1]:
        few = few_rows(name, seed)
        rows = Dataset.from_dict({"text": texts_of(name, few), "label": list(few.label)})
        model = SetFitModel.from_pretrained(small_or_base(name))
        steps = min(200, len(rows) * 2 * 20 // 16)
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder, num_iterations=20, max_steps=steps, seed=seed, save_strategy="no", report_to="none"
            )
            Trainer(model, settings, train_dataset=rows).train()
        scores.append(tested(name, model.predict(texts_of(name, held_out(name)))))
    return scores


SETS: dict[Any, tuple[str, ...]] = {
    pipeline: (*SUITE[:-1], *FIELD, *WITH_LISTS),
    bare_names: (*SUITE, "sib200_de"),
    bare_names_in_mixes: SUITE,
    naive_bayes: SUITE,
    logistic_regression: (*SUITE, *FIELD),
    setfit: (*SUITE, *FIELD),
}
PEERS = {peer.__name__: peer for peer in SETS}

if __name__ == "__main__":
    for argument in sys.argv[1:] or PEERS:
        peer, _, names = argument.partition(":")
        for name in names.split(",") if names else SETS[PEERS[peer]]:
            if name not in recorded().get("peers", {}).get(peer, {}):
                found, peers = PEERS[peer](name), recorded().get("peers", {})
                peers.setdefault(peer, {})[name] = found
                record({"peers": peers})
