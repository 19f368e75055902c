"""The texts whose labels would help a classifier most: some to teach it, and some to test it."""

from typing import Any

import numpy as np

from promptsearch.data.labelling import TO_TEACH, TO_TEST, as_rows_to_label, is_kept_for_tests
from promptsearch.data.sampling import shuffled
from promptsearch.optimize.state import Search
from promptsearch.records import Example
from promptsearch.tasks.labels import Classification

ROWS_TO_LABEL = 48
_ROWS_TO_TEST = ROWS_TO_LABEL // 3


def offer_rows(search: Search) -> dict[str, Any]:
    """Give, as fields of the result, the next texts to label and after them the rows that have a label."""
    problem, rows = search.problem, search.problem.rows
    if not isinstance(problem.task, Classification):
        return {}
    texts = rows.unlabelled if rows.labelled else rows.train
    distinct = list({row.unit: row for row in texts if row.input}.values())
    if not distinct:
        return {"rows_to_label": 0}
    # No text that could be drawn for a test is ever taken to teach, or the draw would lack the hard ones.
    to_test = shuffled(list(filter(is_kept_for_tests, distinct)), None)[:_ROWS_TO_TEST]
    known = [*(rows.train if rows.labelled else ()), *to_test]
    others = [row for row in distinct if not is_kept_for_tests(row)]
    purposes = {row.unit: TO_TEACH for row in _covering(search, others, known, ROWS_TO_LABEL - len(to_test))}
    purposes |= {row.unit: TO_TEST for row in to_test}
    chosen = [(row, purposes[row.unit]) for row in shuffled(distinct, None) if row.unit in purposes]
    held_out = (rows.test or []) if problem.recipe.test is None else []
    done = sorted([*rows.train, *held_out], key=lambda row: row.row) if rows.labelled else []
    return {"rows_to_label": len(chosen), "to_label": as_rows_to_label(chosen, done, problem.reader)}


def _covering(search: Search, texts: list[Example], known: list[Example], count: int) -> list[Example]:
    """Pick one text after another, each the most like the texts that no labelled or picked one is like.

    This is greedy facility location. Texts that have no vector come last, in their random order.
    """
    candidates = [row for row in texts if row.unit in search.vectors]
    if len(candidates) <= count:
        return [*candidates, *(row for row in texts if row.unit not in search.vectors)][:count]
    place = {unit: place for place, unit in enumerate(search.vectors)}
    vectors = np.stack(list(search.vectors.values()))
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
    likeness = vectors[[place[row.unit] for row in candidates]] @ vectors.T
    covered = (vectors[[place[row.unit] for row in known if row.unit in place]] @ vectors.T).max(
        axis=0, initial=0
    )
    picked: list[int] = []
    for _ in range(count):
        # Rounding keeps the noise of batching from deciding between equal texts.
        gains = (likeness - covered).clip(min=0).sum(axis=1).round(3)
        gains[picked] = -1
        picked.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[picked[-1]])
    return [candidates[place] for place in picked]
