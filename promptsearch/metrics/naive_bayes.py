"""Answers guessed from the input's words alone, with no language model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

_COLUMNS = 2**14


def naive_bayes(texts: Sequence[str], answers: Sequence[int], asked: Sequence[str]) -> list[int]:
    """Multinomial, on lower-cased words, with add-one smoothing.

    Every search has this control, and scikit-learn takes over a second to import.
    """
    classes, places, sizes = np.unique(answers, return_inverse=True, return_counts=True)
    seen: dict[str, Counter[int]] = defaultdict(Counter)
    totals = np.zeros(len(classes))
    for text, place in zip(texts, places.tolist(), strict=True):
        for word in _words(text):
            seen[word][place] += 1
            totals[place] += 1
    priors, of_unseen = np.log(sizes), -np.log(totals + len(seen))

    def guess(text: str) -> int:
        known = [seen[word] for word in _words(text) if word in seen]
        scores = priors + len(known) * of_unseen
        for counts in known:
            scores[list(counts)] += np.log1p(list(counts.values()))
        # Rounding lets the first answer win a tie.
        return int(classes[scores.round(9).argmax()])

    return list(map(guess, asked))


def _words(text: str) -> list[str]:
    """A text of punctuation alone has one word, the empty one."""
    return re.findall(r"\w+", text.lower()) or [""]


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
