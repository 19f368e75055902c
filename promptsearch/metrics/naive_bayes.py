"""Answers guessed from the input's words alone, with no language model."""

from collections.abc import Sequence

import numpy as np

# The model holds a count for every pair of an answer and a word.
_MOST_PAIRS = 20_000_000
_ROWS_AT_ONCE = 2000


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
