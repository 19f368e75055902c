"""The stage that learns which texts fit no label, with no example of one (Larson et al. 2019)."""

import numpy as np
from pydantic import Field
from scipy.special import softmax

from promptsearch.data.sampling import row_digest
from promptsearch.errors import InputError, warn
from promptsearch.optimize.stages.base import Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.optimize.texts import MOST_TEXTS, affordable, parent_of_a_head, training_texts
from promptsearch.records import Example, Floats
from promptsearch.runs.record import Record
from promptsearch.scoring.ensemble import Ensemble
from promptsearch.scoring.members import Scope, as_member
from promptsearch.tasks.labels import label_space

_FEWEST_ROWS = 10
_ROWS_THAT_A_NAME_IS_WORTH = 2
# From cosines to log-odds: of the label that a text without one is given, and of being in scope.
_SHARPNESS = 30


class FitScope(Stage):
    """Reject a text that is further from every class's centre than nearly all the training texts are."""

    share: Share = 0.05
    rejected: float = Field(default=0.07, gt=0, lt=1)
    """The share of the training texts that would be rejected. It doubles without labels, as some fit none."""
    depends_on_scores = True

    def estimate(self, search: Search) -> float:
        return len(search.table.space.answers)  # A refit has read the texts.

    def run(self, search: Search) -> None:
        if (parent := parent_of_a_head(search, has_labels=False)) is None:
            raise InputError("The stage fit-scope needs an embedding model. Give one, or drop the stage.")
        if search.problem.recipe.dry_run:
            return
        space, (train, rows) = search.table.space, training_texts(search)
        names = [Example(name) for name in label_space(search.problem.task).names[:-1]]
        named = search.scorer.vectors(parent, names, space)
        rows = rows[: max(len(search.vectors), affordable(search, [parent], MOST_TEXTS, 1))]
        truths = np.array([right[0] for right in train.right[: len(rows)]], int)
        in_scope = np.flatnonzero(truths < len(names))
        # Rows that are known to be in scope set the threshold, if there are enough of them.
        is_known = len(in_scope) >= _FEWEST_ROWS
        setting = in_scope if is_known else np.append(in_scope, np.arange(len(truths), len(rows)))
        if len(setting) < _FEWEST_ROWS:
            warn(
                f"No text is rejected for being unlike the others: that takes {_FEWEST_ROWS} training texts."
            )
            return
        vectors = search.scorer.vectors(parent, rows, space).astype(float)
        members = softmax(_SHARPNESS * vectors @ named.T, axis=1)
        members[: len(truths)] = np.eye(len(space.answers))[truths, :-1]
        counted = setting if is_known and len(set(truths[in_scope])) == len(names) else np.arange(len(rows))
        centres, nearness = _centres(
            vectors, members * np.isin(np.arange(len(rows)), counted)[:, None], named
        )
        least = np.quantile(nearness[setting], self.rejected if is_known else min(0.5, 2 * self.rejected))
        lines = np.column_stack([centres, np.full(len(centres), -least)])
        # The other members' scores are divided by the temperature, so these are to be as well.
        lines = (_SHARPNESS * search.confidence.temperature * lines).astype(np.float32)
        scope = Scope(parent.text, lines, as_member(parent).backend)
        search.by_model = search.prompts_by_model
        search.ensemble = Ensemble({**search.ensemble.weights, scope: 0.0}, search.ensemble.combine)
        if search.biases:
            search.biases[scope] = np.zeros(len(space.answers), np.float32)
        search.chosen_on.update(map(row_digest, train.examples))

    def describe(self, record: Record) -> str:
        return "A text was rejected if its embedding was far from every class's centre."


def _centres(vectors: Floats, members: Floats, named: Floats) -> tuple[Floats, Floats]:
    """Give each class's unit centre, and each row's highest cosine with the centres of the other rows."""
    sums = members.T @ vectors + _ROWS_THAT_A_NAME_IS_WORTH * named
    dots, lengths = vectors @ sums.T, (sums**2).sum(axis=1)
    left_out = (dots - members) / np.sqrt(lengths - 2 * members * dots + members**2)
    return sums / np.sqrt(lengths)[:, None], left_out.max(axis=1)
