"""Giving new members a share of the ensemble, as far as rows that did not make them support."""

from collections.abc import Sequence

import numpy as np

from promptsearch.optimize.evidence import leads
from promptsearch.optimize.stages.combine import Combine
from promptsearch.optimize.state import Search
from promptsearch.records import Floats
from promptsearch.runs.record import Addition
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.likelihood import linear_loss, log_linear_loss, stack
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_PULL = 1.0
# Every member costs a query per prediction, which a smaller share cannot repay.
_LEAST_SHARE = 0.05


def mix_in(search: Search, members: Sequence[Template], held: ScoreTable, standard_errors: float) -> Addition:
    """Fit their share on the `held` rows, and keep them if the mix leads the ensemble as it is.

    Where the ensemble has no room for more members, they can only take its place.
    """
    before = search.ensemble
    biases = search.biases | search.table.fit_biases(members, search.calibration_rows)
    table = held.of(held.first(), biases)
    proposal = Ensemble(dict.fromkeys(members, 1 / len(members)), before.combine)
    has_room = search.stage(Combine).affords(search, [*before.templates, *members])
    share = _likeliest_share(table, before, proposal) if has_room and search.ensembler.top_k > 1 else 1
    after = before.towards(proposal, share)
    plain, mixed = table.answers_of([System(before), System(after)])
    trial = Addition(rows=len(table), share=0, accuracy=mixed.ratio.value, accuracy_without=plain.ratio.value)
    if share >= _LEAST_SHARE and leads(mixed, plain, table.examples, standard_errors):
        trial.share, search.ensemble, search.biases = share, after, biases
        if search.validated_on is not None:
            search.validated_on = search.calibrated(search.validated_on.first())
    return trial


def _likeliest_share(table: ScoreTable, ensemble: Ensemble, proposal: Ensemble) -> float:
    """Weigh the two as wholes by the stacking fit, pulled towards the ensemble alone."""
    templates, is_linear = [*ensemble.templates, *proposal.templates], ensemble.combine == "linear"
    parts = np.array([[part.weights.get(one, 0) for one in templates] for part in (ensemble, proposal)])
    of_members = (linear_loss if is_linear else log_linear_loss)(table, templates, np.ones(len(table)))

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = of_members(weights @ parts)
        return value, parts @ gradient

    weights = stack(loss, np.array([1.0, 0]), _PULL, sum_to_one=is_linear)
    share = round(float(weights[1] / weights.sum()), 2)
    return 1 if share > 1 - _LEAST_SHARE else share
