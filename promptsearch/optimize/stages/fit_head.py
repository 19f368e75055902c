"""The stage that fits a head for facts, on the vectors that scoring has cached."""

from collections.abc import Sequence

from pydantic import PositiveInt

from promptsearch.data.sampling import row_digest
from promptsearch.ensemblers.answer_head import FEWEST_ROWS_OF_AN_ANSWER, fit_answer_head
from promptsearch.errors import warn
from promptsearch.optimize.mixing import mix_in
from promptsearch.optimize.roles import by_merit
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_TRAINING_ROWS
from promptsearch.runs.record import Record
from promptsearch.scoring.members import AnswerHead
from promptsearch.scoring.table import ScoreTable
from promptsearch.template import Template


class FitHead(Stage):
    """Fit it under the best template on up to `rows`, and mix it in as far as the validation rows support."""

    share: Share = 0.3
    refit: bool = False
    rows: PositiveInt = 1000
    depends_on_scores = True
    rung = "head"

    @property
    def is_on(self) -> bool:
        return self.refit

    @property
    def needs(self) -> Sequence[Need]:
        return "labels", "scores", "vectors"

    def estimate(self, search: Search) -> float:
        return min(self.rows, len(search.problem.train.examples)) * search.table.price(search.baseline)

    def run(self, search: Search) -> None:
        if search.problem.recipe.dry_run:
            return
        held, validation = search.validated_on, search.rows.validation
        parent = next((one for one in by_merit(search) if search.pool.may_be_varied(one)), search.baseline)
        unread = validation.part(range(len(held or ()), len(validation.examples)))
        table = ScoreTable(search.scorer, search.table.space, search.rows.ranking + unread)
        price = table.price(parent)
        rows = min(self.rows, table.affordable(price, table.meter.left - search.calibration_rows * price))
        if held is None or rows < FEWEST_TRAINING_ROWS:
            warn("No head was fitted: that takes 40 usable training rows or more, and budget for them.")
            return
        with table.stage("Fitting a head", rows * price):
            head = _fitted(search, table.of(table.first(rows)), parent)
        if head is None:
            warn(f"No head was fitted, since no answer has {FEWEST_ROWS_OF_AN_ANSWER} training rows.")
            return
        search.findings["head"] = mix_in(search, [head], held, 0)
        search.chosen_on.update(map(row_digest, [*table.examples[:rows], *held.examples]))

    def describe(self, record: Record) -> str:
        if not record.head:
            return ""
        kept = "kept" if record.head.share else "not kept"
        return f"A linear head on the slot's vector was fitted for the common answers, and {kept}."


def _fitted(search: Search, table: ScoreTable, parent: Template) -> AnswerHead | None:
    scores = (row[0] for row in table.scores([parent], len(table)))
    vectors = search.scorer.vectors(parent, table.examples, table.space)
    weights = fit_answer_head(vectors, scores, [right[0] for right in table.right])
    return None if weights is None else AnswerHead(parent.text, weights)
