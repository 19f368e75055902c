"""Giving new members a share of the ensemble, as far as the validation rows support."""

from collections.abc import Sequence

from promptsearch.optimize.evidence import leads, merit_of
from promptsearch.optimize.state import Search
from promptsearch.runs.record import Addition
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template

_SHARES = (0.25, 0.5, 0.75, 1)


def mix_in(search: Search, members: Sequence[Template], held: ScoreTable, standard_errors: float) -> Addition:
    """Try each share on the `held` rows, and keep the best if it leads the ensemble as it is."""
    before = search.ensemble
    biases = search.biases | search.table.fit_biases(members, search.calibration_rows)
    table = held.of(held.first(), biases)
    proposal = Ensemble(dict.fromkeys(members, 1 / len(members)), before.combine)
    shares = _SHARES if search.ensembler.top_k > 1 else (1,)
    plain, *mixes = table.answers_of(
        [System(before), *(System(before.towards(proposal, share)) for share in shares)]
    )
    share, mixed = max(zip(shares, mixes, strict=True), key=lambda pair: merit_of(pair[1]).value)
    trial = Addition(rows=len(table), share=0, accuracy=mixed.ratio.value, accuracy_without=plain.ratio.value)
    if leads(mixed, plain, table.examples, standard_errors):
        trial.share, search.ensemble, search.biases = share, before.towards(proposal, share), biases
        if search.validated_on is not None:
            search.validated_on = search.calibrated(search.validated_on.first())
    return trial
