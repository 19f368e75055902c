"""Where the rows' own answers compete, those of the test rows join only once everything is chosen."""

import copy

import numpy as np

from promptsearch.optimize.state import Search
from promptsearch.records import Floats
from promptsearch.scoring.replies import open_table


def with_test_answers(search: Search) -> Search:
    """Give the same result among more answers. Those come last, are calibrated alike, and get no prior."""
    if not search.problem.answers_are_open:
        return search
    space, wider = search.problem.test_space, copy.copy(search)

    def padded(prior: Floats | None) -> Floats | None:
        return None if prior is None else np.pad(prior, (0, len(space.answers) - len(prior)))

    wider.table = open_table(search.scorer, space, search.table.first(), search.table.calibrate)
    wider.biases = wider.table.fit_biases(list(search.biases), search.calibration_rows)
    wider.prior = padded(search.prior)
    wider.ladder = {name: rung._replace(prior=padded(rung.prior)) for name, rung in search.ladder.items()}
    return wider
