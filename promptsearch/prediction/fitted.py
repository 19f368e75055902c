"""All that a predictor is made of, and how it answers rows that have been read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash
from scipy.special import expit, softmax

from promptsearch.backends.base import Backend
from promptsearch.choices import Calibrate
from promptsearch.config.recorded import AnswerSummary, LabelRecord, data_record
from promptsearch.errors import warn
from promptsearch.prediction.losses import warn_of_losses
from promptsearch.records import Answer, Example, Floats
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.calibration import in_force
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.members import SoftTemplate, as_member
from promptsearch.scoring.replies import Calibration, open_table
from promptsearch.scoring.scorer import RowScores, Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space
from promptsearch.tasks.demonstrations import Demonstrations
from promptsearch.tasks.grading import GradedRows, ungraded
from promptsearch.tasks.labels import LabelSpace
from promptsearch.tasks.task import Task
from promptsearch.template import Template
from promptsearch.variables import Variables


@dataclass(frozen=True, eq=False, repr=False)
class FittedPrompts:
    backend: Backend
    ensemble: Ensemble
    space: Space
    seed_template: Template | None = None
    """The baseline template."""
    chosen_on: frozenset[str] = frozenset()
    calibrate: Calibrate = "none"
    biases: Mapping[Template, Floats] = field(default_factory=dict)
    """What calibration subtracts from the scores of each member, and of the baseline."""
    shown: Demonstrations | None = None
    prior: Floats | None = None
    """What is added to the ensemble's score for each answer."""
    confidence: Confidence = field(default_factory=Confidence)
    named_columns: Mapping[str, str] = field(default_factory=dict)
    variables: Variables = "f-string"
    """The style in which its prompt came, and is exported."""

    @property
    def prompts(self) -> dict[str, float]:
        """Each template's weight."""
        return {str(template): weight for template, weight in self.ensemble.weights.items()}

    @property
    def answers(self) -> tuple[Answer, ...]:
        """The answers or labels that it chooses among."""
        return self.space.answers

    # The rest is not public.

    @property
    def system(self) -> System:
        return System(self.ensemble, self.prior)

    @property
    def without_shots(self) -> dict[str, float]:
        """Each template's weight, with that of any member that only adds demonstrations to it."""
        weights: dict[str, float] = defaultdict(float)
        for member, weight in self.ensemble.weights.items():
            weights[member.text if as_member(member).shown else str(member)] += weight
        return weights

    @property
    def soft_prompts(self) -> list[SoftTemplate]:
        return [template for template in self.ensemble.templates if isinstance(template, SoftTemplate)]

    @property
    def heads(self) -> list[Template]:
        return [member for member in self.ensemble.templates if as_member(member).is_head]

    @property
    def prompts_alone(self) -> Ensemble | None:
        """The members that have no head, if there are any."""
        weights = {
            member: weight for member, weight in self.ensemble.weights.items() if member not in self.heads
        }
        total = sum(weights.values())
        return (
            Ensemble({member: weight / total for member, weight in weights.items()}, self.ensemble.combine)
            if total
            else None
        )

    @property
    def calibration(self) -> Calibration:
        return in_force(self.calibrate, self.biases)

    @property
    def rescores(self) -> bool:
        """Whether calibration or found label words change a template's own scores."""
        return self.calibration != "none" or self.space.as_given() != self.space

    def table(self, scorer: Scorer, rows: GradedRows) -> ScoreTable:
        table = open_table(scorer, self.space, rows, self.calibration)
        table.confidence = self.confidence
        return table

    def uncalibrated_rows(
        self, scorer: Scorer, templates: Sequence[Template], examples: Sequence[Example]
    ) -> Iterator[RowScores]:
        """Give the scores before any fitted bias. Debiasing is in them, since the back end does it."""
        return scorer.rows(templates, examples, self.space, debias=self.calibrate == "debias")

    def answer(self, scorer: Scorer, rows: GradedRows) -> Answers:
        return self.table(scorer, rows).answers_of([self.system])[0]

    def probabilities(self, scorer: Scorer, examples: Sequence[Example]) -> Floats:
        """Give each answer's, with a line for each row."""
        table = self.table(scorer, ungraded(examples))
        merged = list(map(self.system.merge, table.scores(self.ensemble.templates, len(table))))
        warn_of_losses("row", truncated=len(table.truncated), bounded=table.rows_with_bounds)
        if table.voted:
            warn("The answers are read from replies, so these probabilities tell only which one won.")
        scores = np.array(merged, float).reshape(len(table), len(self.answers))
        if self.space.task.multi_label and self.prior is not None:
            return expit(scores / self.confidence.temperature)  # type: ignore[no-any-return]
        return softmax(scores / self.confidence.temperature, axis=1)  # type: ignore[no-any-return]

    def label_records(self) -> list[LabelRecord] | None:
        labels = self.space.labels if isinstance(self.space, LabelSpace) else ()
        return [
            LabelRecord(label=label.value, words=label.as_written, found=list(label.found))
            for label in labels
        ] or None

    def findings(self, answer_source: str | None = None) -> dict[str, Any]:
        """Describe it for a run's recorded recipe."""
        task, settings, shots = self.space.task, self.backend.settings(), self.shown and self.shown.shots
        digest = xxhash.xxh3_64_hexdigest("\n".join(sorted(self.space.words)).encode())
        source = answer_source or task.answer_source
        return {
            "task": task.name,
            "metric": task.scored_by,
            "metric_name": str(task.metric) if task.marker else None,
            **_of_a_judge(task),
            "answers": AnswerSummary(source=source, size=len(self.answers), digest=digest)
            if self.answers
            else None,
            "labels": self.label_records(),
            "none_label": task.none_label,
            "multi_label": task.multi_label,
            "shots": shots and vars(shots) | {"rows": data_record(shots.rows)},
            "calibrate": self.calibrate,
            "prior": self.prior is not None and not task.multi_label,
            "model": self.backend.name,
            "scoring": settings.get("scoring", "slot"),
            "model_settings": {key: value for key, value in settings.items() if key != "scoring"},
            "model_fingerprint": self.backend.fingerprint(),
        }


def _of_a_judge(task: Task) -> dict[str, Any]:
    judge = task.model_judge
    return {"rubric": judge.rubric, "judge": judge.name} if judge else {}
