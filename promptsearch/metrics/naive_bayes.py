"""Answers guessed from the input's words alone, with no language model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# The model holds a count for every pair of an answer and a word.
_MOST_PAIRS = 20_000_000
_ROWS_AT_ONCE = 2000
_COLUMNS = 2**14


def naive_bayes(texts: Sequence[str], answers: Sequence[int], asked: Sequence[str]) -> list[int]:
    """Multinomial, on lower-cased words, with add-one smoothing."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    # Every text gets one word, since texts of punctuation alone would leave no vocabulary.
    words = CountVectorizer(
        token_pattern=r"\w+|^(?=\W*$)", max_features=max(1, _MOST_PAIRS // len(set(answers)))
    )
    counts = words.fit_transform(texts)
    model, classes = MultinomialNB(), np.unique(answers)
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        model.partial_fit(counts[rows], answers[rows], classes)
    chunks = (asked[start : start + _ROWS_AT_ONCE] for start in range(0, len(asked), _ROWS_AT_ONCE))
    return [int(guess) for chunk in chunks for guess in model.predict(words.transform(chunk))]


def word_counts(texts: Sequence[str]) -> Any:
    """Count lower-cased words in a fixed number of columns, so that a predictor stores no vocabulary."""
    from sklearn.feature_extraction.text import HashingVectorizer

    counter = HashingVectorizer(token_pattern=r"\w+", n_features=_COLUMNS, alternate_sign=False, norm=None)
    return counter.transform(texts)


def fit_word_counts(texts: Sequence[str], answers: Any, labels: int) -> tuple[Any, Any]:
    """Give each label's logprobs of the words with no bias, and each text's scores with it left out."""
    counts = word_counts(texts)
    totals = (counts.T @ np.eye(labels)[answers]).T
    is_seen = totals.any(axis=0)
    sizes, scores = totals.sum(axis=1) + max(is_seen.sum(), 1), []
    for row, answer in zip(counts, answers, strict=True):
        others, left = totals[:, row.indices].copy(), sizes.copy()
        others[answer] -= row.data
        left[answer] -= row.data.sum()
        scores.append(np.log((others + 1) / left[:, None]) @ (row.data * others.any(axis=0)))
    logprobs = np.log((totals + 1) / sizes[:, None]) * is_seen
    return np.column_stack([logprobs, np.zeros(labels)]).astype(np.float32), np.array(scores)
