"""The stage that adds members which show training rows before the row that is asked about."""

from collections.abc import Sequence
from itertools import product
from typing import Annotated

from pydantic import Field, PositiveInt

from promptsearch.choices import ShotChoice
from promptsearch.data.sampling import row_digest
from promptsearch.optimize.mixing import mix_in
from promptsearch.optimize.roles import by_merit
from promptsearch.optimize.stages.base import Need, Share, Stage
from promptsearch.optimize.stages.validate import fitting_rows
from promptsearch.optimize.state import Search
from promptsearch.problem.splits import FEWEST_TRAINING_ROWS
from promptsearch.runs.record import Record
from promptsearch.scoring.members import FewShot
from promptsearch.tasks.demonstrations import MOST_SHOTS, Demonstrations, Shots
from promptsearch.template import Template
from promptsearch.text.matching import question_key

# All of them are stored with the predictor, and searched for each prediction.
_MOST_ROWS_TO_SHOW = 5000


class AddDemonstrations(Stage):
    """Put so many `demonstrations` before some `templates`, in each of the `choices`, and mix those in.

    A row is never shown to itself, so every training row can both be shown and judge the member.
    """

    share: Share = 0.15
    demonstrations: Annotated[int, Field(ge=0, le=MOST_SHOTS)] = 0
    choices: Sequence[ShotChoice] = ("similar",)
    templates: PositiveInt = 1
    """The baseline, and then the best other members."""
    rows: PositiveInt = 100
    """That judge each member: the validation rows, and then those that ranked."""
    depends_on_scores = True
    rung = "demonstrations"

    @property
    def is_on(self) -> bool:
        return self.demonstrations > 0

    @property
    def needs(self) -> Sequence[Need]:
        return "labels", "scores", "logprobs", "no other demonstrations"

    @property
    def members(self) -> int:
        """The most that it adds."""
        return self.templates * len(self.choices) if self.is_on else 0

    def estimate(self, search: Search) -> float:
        rows = min(self.rows, len(search.problem.train.examples)) + search.table.calibration_rows
        return self.members * rows * search.table.price(search.baseline)

    def run(self, search: Search) -> None:
        pool, space = search.problem.train.examples[:_MOST_ROWS_TO_SHOW], search.table.space
        if len(set(map(question_key, pool))) <= max(self.demonstrations, FEWEST_TRAINING_ROWS):
            return
        judging = fitting_rows(search)
        if search.validated_on is not None:
            judging = search.validated_on.first() + judging
        trials = list(product(_parents(search)[: self.templates], self.choices))
        for left, (parent, choice) in zip(range(len(trials), 0, -1), trials, strict=True):
            shots = Shots(self.demonstrations, choice=choice)
            shown = Demonstrations.drawn(shots, pool, space.written, search.problem.recipe.seed)
            member = FewShot(parent.text, shown=shown)
            texts = search.scorer.meter.left / left - search.calibration_rows * search.table.price(member)
            rows = min(self.rows, search.table.of(judging).affordable(search.table.price(member), texts))
            if rows < FEWEST_TRAINING_ROWS:
                return
            table = search.calibrated(judging.part(range(rows)))
            with table.stage("Trying demonstrations", rows * table.price(member)):
                trial = mix_in(search, [member], table, 0)
            search.findings.setdefault("demonstrations", {})[str(member)] = trial
            search.chosen_on.update(map(row_digest, pool if trial.share else table.examples))

    def describe(self, record: Record) -> str:
        if not record.demonstrations:
            return ""
        ways = [
            "with the most similar inputs" if choice == "similar" else "drawn once" for choice in self.choices
        ]
        kept = sum(trial.share > 0 for trial in record.demonstrations.values())
        return (
            f"Templates were tried again after {self.demonstrations} training rows, {' or '.join(ways)}; "
            f"{kept} of these {len(record.demonstrations)} joined."
        )


def _parents(search: Search) -> list[Template]:
    """Give the baseline first. Demonstrations cannot mend a poor one, so the best members follow."""
    members = [one for one in by_merit(search) if search.pool.may_be_varied(one)]
    if search.baseline in search.candidates or not members:
        return list(dict.fromkeys([search.baseline, *members]))
    return members
