"""The steps that gradient searches share, whether for a template's words or for a trigger's."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from promptsearch.records import Example, Floats
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace
from promptsearch.template import Template
from promptsearch.text.matching import name_key
from promptsearch.text.words import FUNCTION_WORDS

# Each is different, since a word's gradient is summed over its places.
PADDING = ("also", "then", "now", "just", "still", "even", "here", "again", "so", "too")


def usable_words(vocabulary: Sequence[str], answers: Iterable[str], rows: Iterable[Example]) -> Floats:
    """Zero for a word that is no answer and no name, and else minus infinity.

    An uncased vocabulary does not show its names, so the capitalised words of the rows are barred too.
    """
    names = [word for row in rows for word in row.input.split() if word[0].isupper()]
    barred = set(name_key(" ".join([*answers, *names])).split()) - FUNCTION_WORDS
    usable = [word.isalpha() and word.islower() and name_key(word) not in barred for word in vocabulary]
    return np.where(usable, 0.0, -np.inf)


def batches(rows: GradedRows, size: int) -> Iterator[GradedRows]:
    total = len(rows.examples)
    for start in count(0, size):
        yield rows.part(place % total for place in range(start, start + min(size, total)))


def gains_of_right_answers(
    scorer: Scorer, space: Space, template: Template, batch: GradedRows, words: Sequence[str]
) -> Floats:
    """A line for each of `words`, and a column for each word of the vocabulary that might replace it."""

    def gains(answers: Sequence[str]) -> Floats:
        clozes = (template.fill(row.input, row.columns) for row in batch.examples)
        return scorer.helpers.gains(list(zip(clozes, answers, strict=True)), words)

    truths = [right[0] for right in batch.right]
    if not isinstance(space, LabelSpace):
        return gains([space.words[truth] for truth in truths])
    # Against another label, or it would only raise all label words together.
    written = [space.written(str(answer)) or "" for answer in space.answers]
    others = [(truth + 1 + row % (len(written) - 1)) % len(written) for row, truth in enumerate(truths)]
    return gains([written[truth] for truth in truths]) - gains([written[other] for other in others])


def best_swaps(
    estimates: Floats, words: Sequence[str], vocabulary: Sequence[str], tries: int
) -> list[tuple[int, str]]:
    """Places in `words`, with new words. Each offers its best in turn: one gradient may dwarf the others."""
    estimates = np.where(np.isin(vocabulary, words), -np.inf, estimates)
    ranked = np.argsort(-estimates, axis=1, kind="stable")
    by_promise = np.argsort(-estimates.max(axis=1), kind="stable").tolist()
    picks = [(line, ranked[line, rank]) for rank in range(min(tries, len(vocabulary))) for line in by_promise]
    return [(line, vocabulary[word]) for line, word in picks[:tries] if np.isfinite(estimates[line, word])]
