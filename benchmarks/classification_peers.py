"""What people use today, on the rows of classification_sets.py. Nothing here calls promptsearch's methods.

    python benchmarks/classification_peers.py [PEER ...]

`bare_names` and `logistic_regression` need sentence-transformers, and `setfit` needs SetFit. Give them an
environment of their own.
"""

import sys
import tempfile
from typing import Any

from classification_sets import MULTILINGUAL, PIPELINE_ROWS, SEEDS, SUITE, few_rows, held_out, label_names
from common import record, recorded

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def in_words(name: str) -> list[str]:
    return [label.replace("_", " ") for label in label_names(name)]


def accuracy(name: str, predicted: list[str]) -> float:
    labels = held_out(name).label.str.replace("_", " ").head(len(predicted))
    return float((labels == [label.replace("_", " ") for label in predicted]).mean())


def pipeline(name: str) -> float:
    import transformers

    classify = transformers.pipeline("zero-shot-classification", "facebook/bart-large-mnli")
    replies = classify(list(held_out(name).text.head(PIPELINE_ROWS)), in_words(name))
    return accuracy(name, [reply["labels"][0] for reply in replies])


def bare_names(name: str) -> dict[str, float]:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("sentence-transformers/all-mpnet-base-v2" if name in SUITE else MULTILINGUAL)
    cosines = model.similarity(model.encode(list(held_out(name).text)), model.encode(in_words(name)))
    predicted = [in_words(name)[place] for place in cosines.argmax(dim=1)]
    return {"all": accuracy(name, predicted), "pipeline_rows": accuracy(name, predicted[:PIPELINE_ROWS])}


def naive_bayes(name: str) -> list[float]:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    fitted = (
        make_pipeline(CountVectorizer(), MultinomialNB()).fit(rows.text, rows.label)
        for rows in (few_rows(name, seed) for seed in SEEDS)
    )
    return [accuracy(name, list(model.predict(held_out(name).text))) for model in fitted]


def logistic_regression(name: str) -> list[float]:
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    model = SentenceTransformer(MINILM)
    tested = model.encode(list(held_out(name).text))
    fitted = (
        LogisticRegression().fit(model.encode(list(rows.text)), rows.label)
        for rows in (few_rows(name, seed) for seed in SEEDS)
    )
    return [accuracy(name, list(head.predict(tested))) for head in fitted]


def setfit(name: str) -> list[float]:
    """With the paper's 20 pairs a row and at most 200 steps. It is slow, so it gets the first seed only."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    accuracies = []
    for seed in SEEDS[:1]:
        rows = Dataset.from_pandas(few_rows(name, seed), preserve_index=False)
        model = SetFitModel.from_pretrained(MINILM)
        steps = min(200, len(rows) * 2 * 20 // 16)
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder, num_iterations=20, max_steps=steps, seed=seed, save_strategy="no", report_to="none"
            )
            Trainer(model, settings, train_dataset=rows).train()
        accuracies.append(accuracy(name, list(model.predict(list(held_out(name).text)))))
    return accuracies


SETS: dict[Any, tuple[str, ...]] = {
    pipeline: SUITE[:-1],
    bare_names: (*SUITE, "sib200_de"),
    naive_bayes: SUITE,
    logistic_regression: SUITE,
    setfit: SUITE,
}
for peer in [peer for peer in SETS if peer.__name__ in sys.argv] or SETS:
    for name in SETS[peer]:
        if name not in recorded().get("peers", {}).get(peer.__name__, {}):
            found, peers = peer(name), recorded().get("peers", {})
            peers.setdefault(peer.__name__, {})[name] = found
            record({"peers": peers})
