"""A template's bias towards each answer, estimated without labels, to be subtracted from its scores."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.special import log_softmax, logsumexp

from promptsearch.choices import Calibrate
from promptsearch.records import Example, Floats
from promptsearch.scoring.background import BACKGROUND
from promptsearch.template import Template, columns_of

CONTENT_FREE = ("N/A", "")
ON_INPUTS = ("batch", "balanced")
OWN_INPUTS = {"null": CONTENT_FREE, "background": BACKGROUND}
"""The methods that read none of the user's inputs, with those that they read instead."""
_BALANCING_ROUNDS = 30


def as_rows(texts: Iterable[str], templates: Iterable[Template]) -> list[Example]:
    """Give rows that have each text in every column that the templates name."""
    columns = columns_of(templates)
    return [Example(text, columns=dict.fromkeys(columns, text)) for text in texts]


def content_free(templates: Iterable[Template]) -> list[Example]:
    return as_rows(CONTENT_FREE, templates)


def null_bias(rows: Iterable[Floats]) -> Floats:
    """The mean prediction on content-free inputs (Zhao et al. 2021)."""
    stacked = log_softmax(np.stack(list(rows)), axis=-1)
    bias: Floats = logsumexp(stacked, axis=0) - np.log(len(stacked))
    return bias


def balanced_bias(rows: Iterable[Floats]) -> Floats:
    """As `batch_bias`, but each predicted label counts equally, however many inputs it has."""
    scores = log_softmax(np.stack(list(rows)).astype(float), axis=-1)
    bias = scores.mean(axis=0)
    for _ in range(_BALANCING_ROUNDS):
        chosen = np.eye(scores.shape[-1])[(scores - bias).argmax(axis=-1)]
        weights = (chosen / chosen.sum(axis=0).clip(min=1)).sum(axis=-1, keepdims=True)
        bias = (weights * scores).sum(axis=0) / weights.sum(axis=0)
    balanced: Floats = bias.astype(np.float32)
    return balanced


def batch_bias(rows: Iterable[Floats]) -> Floats:
    """The mean log score on real inputs (Zhou et al. 2024)."""
    total, count = np.zeros(()), 0
    for scores in rows:
        total, count = total + log_softmax(scores, axis=-1), count + 1
    return (total / count).astype(np.float32)


def in_force(method: object, biases: Mapping[Template, Floats]) -> Calibrate | Mapping[Template, Floats]:
    """Give what calibrates other rows: the biases that were fitted, or debiasing, which fits none."""
    return "debias" if method == "debias" else biases or "none"
