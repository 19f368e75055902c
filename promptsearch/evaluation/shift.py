"""Whether the training rows were unlike the test rows, so that what they chose may not carry over."""

import numpy as np

from promptsearch.errors import warn
from promptsearch.records import Floats, Ints
from promptsearch.tasks.base import Space
from promptsearch.tasks.grading import GradedRows, holds_its_answer
from promptsearch.tasks.labels import LabelSpace

_SHUFFLES = 199
_LEAST_EXCESS = 0.15


def warn_if_unlike(train: GradedRows, test: GradedRows, space: Space) -> None:
    if not (train.right and space.answers) or space.task.multi_label:
        return
    signs = []
    answers = [np.array([right[0] for right in rows.right if right[0] >= 0]) for rows in (train, test)]
    if _differ(*answers):
        shares = [np.bincount(side, minlength=len(space.answers)) / len(side) for side in answers]
        widest = int(np.abs(shares[0] - shares[1]).argmax())
        signs.append(f"the answer is {space.answers[widest]} {_shares(shares[0][widest], shares[1][widest])}")
    copies = [np.array(list(map(holds_its_answer, rows.examples)), int) for rows in (train, test)]
    if not isinstance(space, LabelSpace) and _differ(*copies):
        signs.append(f"the input holds its answer {_shares(copies[0].mean(), copies[1].mean())}")
    if signs:
        warn(
            f"The training rows are unlike the test rows: {'; '.join(signs)}. "
            "What the search chose may suit the training rows better. Give rows like those that it is for."
        )


def _shares(of_training: float, of_test: float) -> str:
    return f"in {of_training:.0%} of them and {of_test:.0%} of the test rows"


def _differ(one: Ints, other: Ints) -> bool:
    """Whether the total variation distance exceeds that of every shuffle, and their mean by a margin."""
    both = np.unique(np.concatenate([one, other]), return_inverse=True)[1]

    def distance(values: Ints) -> float:
        parts = np.split(values, [len(one)])
        first, second = (np.bincount(part, minlength=both.max() + 1) / len(part) for part in parts)
        return float(np.abs(first - second).sum() / 2)

    draws = np.random.default_rng(0)
    by_chance: Floats = np.array([distance(draws.permutation(both)) for _ in range(_SHUFFLES)])
    return bool(distance(both) > max(by_chance.max(), by_chance.mean() + _LEAST_EXCESS))
