"""What a search has found so far. Each stage reads it and changes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from promptsearch.ensemblers.base import Ensembler
from promptsearch.optimize.pool import Pool
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.opening import Problem
from promptsearch.problem.splits import TrainingRows
from promptsearch.rankers.base import Ranker
from promptsearch.records import Floats, Ranked
from promptsearch.runs.record import StageRun
from promptsearch.scoring.calibration import in_force
from promptsearch.scoring.confidence import Confidence
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.replies import open_table
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template

Kind = TypeVar("Kind")


@dataclass
class Search:
    """The search on one model. It never holds a test row's score."""

    problem: Problem
    stages: Sequence[object]
    scorer: Scorer
    ranker: Ranker
    ensembler: Ensembler
    rows: TrainingRows
    table: ScoreTable
    """The scores of the rows that rank templates, computed only where they are read."""
    baseline: Template
    candidates: list[Template]
    """The templates that may be chosen. `generate` fills it, and `race` ranks it."""
    ensemble: Ensemble
    """The result so far: members with weights that sum to 1. Until `combine`, it is the baseline."""
    pool: Pool = field(init=False)
    """From `generate` on: where each template came from."""
    ranking: list[Ranked] = field(default_factory=list)
    """Best first. It stays empty where there was no choice to make."""
    biases: dict[Template, Floats] = field(default_factory=dict)
    """What calibration subtracts. Where there are any, each member needs its own."""
    calibration_rows: int = 0
    validated_on: ScoreTable | None = None
    prior: Floats | None = None
    compared_with: Template | None = None
    """The bare pair that the gain is measured over, where the search had to find its own `baseline`."""
    best_prompt: Template | None = None
    """Where a stage has named it. Otherwise it is the best member."""
    ladder: dict[str, System] = field(default_factory=dict)
    """The result after each stage that has a `rung`, and changed it."""
    confidence: Confidence = field(default_factory=Confidence)
    others: list["Search"] = field(default_factory=list)
    """The searches on further models, whose members have joined the ensemble."""
    by_model: list[Ensemble] = field(default_factory=list)
    """Each model's own prompts, once the ensemble holds more than the first's."""
    vectors: dict[tuple[str, ...], Floats] = field(default_factory=dict)
    """Of the training texts that a refit has read, each under its row's `unit`."""
    chosen_on: set[str] = field(default_factory=set)
    """The digests of the labelled rows that had a say, which a later test must skip."""
    findings: dict[str, Any] = field(default_factory=dict)
    """Fields of the result, such as `validation`."""
    log: list[StageRun] = field(default_factory=list)

    def stage(self, kind: type[Kind]) -> Kind:
        """Give the plan's stage of this class, to read its settings. One that it lacks is switched off."""
        return next((stage for stage in self.stages if isinstance(stage, kind)), None) or kind()

    @property
    def predictor(self) -> Predictor:
        method = self.table.calibrate
        return Predictor(
            self.scorer.backend,
            self.ensemble,
            self.table.space,
            self.compared_with or self.baseline,
            frozenset(self.chosen_on if self.problem.rows.labelled else ()),
            # Without biases, as when the budget stopped their fit, only debiasing is in force.
            method if isinstance(method, str) and (self.biases or method == "debias") else "none",
            self.biases,
            self.scorer.shown,
            self.prior,
            self.confidence,
            self.problem.reader.named,
            self.problem.variables,
        )

    @property
    def prompts_by_model(self) -> list[Ensemble]:
        return self.by_model or [self.ensemble]

    @property
    def texts_per_row(self) -> int:
        """The most that one row takes under the largest ensemble there may be, and the baseline."""
        if "embed" in self.scorer.backend.abilities:  # One vector of a text serves all templates.
            return 1
        prices = sorted(map(self.table.price, {self.baseline, *self.candidates}))
        if not any(entry.stage == "combine" for entry in self.log):  # Templates may yet fill the ensemble.
            prices += prices[-1:] * self.ensembler.top_k
        return sum(prices[-self.ensembler.top_k - 1 :])

    def calibrated(self, rows: GradedRows) -> ScoreTable:
        """Open a table of other rows, with the biases that were fitted."""
        return open_table(self.scorer, self.table.space, rows, in_force(self.table.calibrate, self.biases))
