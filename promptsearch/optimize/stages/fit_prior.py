"""The stage that tries a bonus for common answers."""

from collections.abc import Sequence

import numpy as np

from promptsearch.data.sampling import row_digest
from promptsearch.ensemblers.prior import fit_prior
from promptsearch.metrics.ranks import mean_reciprocal_rank
from promptsearch.optimize.evidence import leads
from promptsearch.optimize.stages.base import Need, Stage
from promptsearch.optimize.stages.validate import fitting_rows
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_VALIDATION_ROWS
from promptsearch.records import Floats
from promptsearch.runs.record import Prior, Record
from promptsearch.tasks.grading import GradedRows


class FitPrior(Stage):
    """Keep it if it leads on the validation rows, and then fit it again with those."""

    prior: bool = False
    rung = "prior"

    @property
    def is_on(self) -> bool:
        return self.prior

    @property
    def needs(self) -> Sequence[Need]:
        return "labels", "scores"

    def run(self, search: Search) -> None:
        table, rows = search.validated_on, search.rows
        # These rows come first, since the fit takes all that the budget has left.
        plain = None if table is None else table.answers(search.ensemble)
        fitting = fitting_rows(search)
        if table is None or plain is None or len(fitting.examples) < FEWEST_VALIDATION_ROWS:
            search.findings["prior"] = Prior(kept=False, rows=0)
            return
        prior = _prior_for(search, fitting, rows.ranking)
        helped = table.answers(search.ensemble, prior=prior)
        search.findings["prior"] = trial = Prior(
            kept=helped.ratio.value >= plain.ratio.value and leads(helped, plain, table.examples, 1),
            rows=len(table),
            accuracy=helped.correct.mean(),
            accuracy_without=plain.correct.mean(),
            mrr=mean_reciprocal_rank(helped.ranks),
            mrr_without=mean_reciprocal_rank(plain.ranks),
        )
        search.chosen_on.update(
            map(row_digest, search.problem.train.examples if trial.kept else table.examples)
        )
        if trial.kept:
            search.prior = _prior_for(search, fitting + table.first(), rows.ranking + rows.validation)

    def describe(self, record: Record) -> str:
        if not (record.prior and record.prior.rows):
            return ""
        return f"A prior over the answers was tried, and {'kept' if record.prior.kept else 'not kept'}."


def _prior_for(search: Search, scored: GradedRows, counted: GradedRows) -> Floats:
    """Fit it on the `scored` rows. The answers of rows that were not scored count too, at no cost."""
    table, ensemble = search.calibrated(scored), search.ensemble
    counts = np.bincount([right[0] for right in counted.right], minlength=len(table.space.answers))
    merged = map(ensemble.merge, table.scores(ensemble.templates, len(table)))
    return fit_prior(merged, [right[0] for right in table.right], counts.astype(float))
