"""Label names alone on public texts whose labels are far from equally common, beside the bare names."""

import numpy as np
import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer

import promptsearch as ps

pytestmark = pytest.mark.real

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = 150


def drawn(table, shares):
    """The labels that `shares` does not name divide what it leaves."""
    left = (1 - sum(shares.values())) / (table.label.nunique() - len(shares))
    counts = table.label.map(lambda label: round(TEXTS * shares.get(label, left)))
    return table[table.groupby("label").cumcount() < counts]


def lead_over_bare_names(folder, shares):
    table = pd.read_csv(folder / "train.csv").sample(frac=1, random_state=0)
    rows, labels = drawn(table, shares), sorted(set(table.label))
    result = ps.search(MINILM, labels=labels, train=list(rows.text))
    assert result.warnings == []
    predicted = [row["prediction"] for row in result.predictor.predict(list(rows.text))]
    embedder = SentenceTransformer(MINILM)
    cosines = embedder.similarity(embedder.encode(list(rows.text)), embedder.encode(labels))
    by_bare_names = np.array(labels)[cosines.argmax(dim=1)]
    return np.mean(predicted == rows.label) - np.mean(by_bare_names == rows.label)


@pytest.mark.parametrize(
    "shares", [{"add to playlist": 0.85}, {"get weather": 0.8}, {"get weather": 0.5, "book restaurant": 0.5}]
)
def test_common_intents_are_not_spread_over_the_rare_ones(shared, shares):
    assert lead_over_bare_names(shared / "data/classification/snips", shares) >= -0.02


def test_a_weak_model_gains_in_the_mean_of_a_skew_and_its_opposite(shared):
    """The bare names lean to one label, and so win by luck where that label is the common one."""
    folder = shared / "data/classification/sst2"
    leads = [lead_over_bare_names(folder, {label: 0.9}) for label in ("positive", "negative")]
    assert np.mean(leads) >= 0.03
