"""The typed record of a run, which is also the layout of `result.json`."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from promptsearch.choices import Meaning
from promptsearch.config.recorded import RecordedRecipe
from promptsearch.errors import counted
from promptsearch.metrics.intervals import Estimate
from promptsearch.records import Answer
from promptsearch.runs.estimates import Measured
from promptsearch.runs.provenance import Provenance

RESULT_FORMAT = 3
Fault = Literal["other_meaning", "narrower", "ungrammatical"]


def first_answer(prediction: Mapping[str, Any]) -> Any:
    """Give the true answer that a predicted row goes by. One with a list of labels may have none."""
    return next(iter(prediction["answers"]), "")


class RowCounts(BaseModel):
    """`scored` is every metric's denominator. It includes rows truncated or with unknown tokens."""

    scored: int
    skipped: int
    truncated: int
    with_unknown_tokens: int
    bounded: int | None = None
    """Rows in which a server gave only an upper bound for some answer."""
    undecided: int | None = None
    """Those of them in which that was the best score. They have no prediction, and count as wrong."""
    unlisted: int | None = None
    """In runs of release 0.1, which scored them: training rows whose answer is outside the list."""
    unparsed: int | None = None
    """Rows in which no reply could be read. They count as wrong."""
    filtered: int | None = None
    """Rows whose reply a server's content filter withheld. They count as wrong, but make no gain."""
    effective: float | None = None
    """Where inputs repeat: the number of independent rows that would tell as much."""
    outside: int | None = None
    """Rows whose answer has a label that is not listed, or text that the input lacks."""
    unfinished: int | None = None
    """Rows in which a reply ran into its limit of tokens."""
    lenient: int | None = None
    """Rows whose reply is not just a label as it is spelled, or not just JSON, though it was read as one."""
    ungraded: int | None = None
    """Rows on which the judge's verdict could not be read. They are left out of the score."""
    dropped_shots: int | None = None
    """Rows that got fewer demonstrations than were asked for, to fit the model."""
    skip_reasons: dict[str, int]


class Confusion(BaseModel):
    labels: list[Answer]
    counts: list[list[int]]
    """A line for each true label, and a column for each predicted one."""


class LabelScores(BaseModel):
    """Precision is absent for a label that is never predicted, and recall for one that never occurs."""

    label: Answer
    rows: int
    predicted: int
    precision: float | None = None
    recall: float | None = None
    f1: float


class Metrics(BaseModel):
    accuracy: float
    macro_accuracy: float | None = None
    score: float | None = None
    """Of a task that has its own `score`."""
    f1: float | None = None
    exact_match: float | None = None
    calibration_error: float | None = None
    bias_gap: float | None = None
    """Like the last, only where the ranker has that penalty."""
    macro_f1: float | None = None
    by_label: list[LabelScores] | None = None
    in_scope_accuracy: float | None = None
    out_of_scope_recall: float | None = None
    """Like the last, only where there is a label for the texts that fit no other, and such rows."""
    confusion: Confusion | None = None
    precision_at_5: float | None = None
    precision_at_10: float | None = None
    mrr: float | None = None
    oracle_accuracy: float | None = None
    """The share of rows that any of the ensemble's templates gets right; on request, any candidate."""
    oracle_templates: int | None = None


class Majority(BaseModel):
    """Always giving one answer."""

    answer: Answer
    accuracy: float
    macro_accuracy: float


class Price(BaseModel):
    """What a thousand predictions take, by the mean over the test rows."""

    prompt_tokens: int
    completion_tokens: int
    money: float | None = None
    """Of a server, at the prices that were given."""
    estimated: bool | None = None
    """Whether characters were counted, since the model tells no tokens."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class OtherMetric(BaseModel):
    score: float
    baseline: float | None = None
    gain: Estimate | None = None


class Agreement(BaseModel):
    """Of a judge with the grades that the rows bring."""

    rows: int
    share: Estimate
    kappa: float | None = None
    """Cohen's. It is absent where both gave one grade throughout."""
    passed_wrongly: int
    failed_wrongly: int


class Changes(BaseModel):
    """From the baseline to the best prompt: its sentences, and the number of its demonstrations."""

    added: list[str]
    removed: list[str]
    moved: dict[str, str]
    """Those that are now in the message of another role, with that role."""
    demonstrations_added: int
    demonstrations_removed: int


class Check(BaseModel):
    """One part of a gate."""

    outcome: Literal["passed", "failed", "undecided"]
    reason: str


class Baselines(BaseModel):
    seed: Metrics | None = None
    seed_adjusted: Metrics | None = None
    """The baseline with the result's calibration, label words and prior."""
    best_prompt: Metrics | None = None
    """The ensemble's best member alone, with no prior."""
    without_prior: Metrics | None = None
    without_refit: Metrics | None = None
    """The prompts alone, calibrated."""
    majority: Majority | None = None
    test_majority: Majority | None = None
    constant_reply: Metrics | None = None
    """For a task with a metric of its own, always giving the commonest test answer."""
    leads: dict[str, Estimate] | None = None
    """Of the result over each of these but the baseline."""
    per_thousand: Price | None = None
    """Of the baseline."""


class Prompt(BaseModel):
    template: str
    source: str
    score: float | None = None
    """The ranker's score in a search, or None if it was not ranked; its accuracy alone in an evaluation."""
    rows: int = 0
    """How many rows `score` rests on."""
    weight: float = 0
    test_accuracy: float | None = None
    round: int = 1
    race: list[tuple[int, float]] = []
    """Its rows and score at each stage."""
    role: Literal["best", "corrector"] | None = None
    """Of a member: the best prompt alone, or one that helps only beside others."""
    meaning: Meaning | None = None
    """Of a member or the best prompt for facts: how it stands to the baseline, by an entailment model."""
    gain: Estimate | None = None
    """Where each prompt is compared: its own over the baseline. The intervals hold together at 95%."""
    unparsed: int | None = None
    """There too: the test rows in which it gave no answer."""
    per_thousand: Price | None = None
    name: str | None = None
    """Of its file, where the prompts were a folder."""


class Dropped(BaseModel):
    """A generated template that the check of wording kept out of the race."""

    template: str
    source: str
    reason: Fault


class Rung(BaseModel):
    """The result as it stood after one step of a search, on the test rows."""

    name: str
    accuracy: float
    macro_accuracy: float | None = None
    gain: Estimate | None = None
    calibrated_gain: Estimate | None = None
    """With both sides under contextual calibration among the test answers, and with no prior."""


class Addition(BaseModel):
    """Members that were tried beside the ensemble. The accuracies are on the training `rows` that judged."""

    rows: int
    share: float
    """Of the ensemble's weight. Zero if they were not kept."""
    accuracy: float
    accuracy_without: float


class Cost(BaseModel):
    queries: int
    cached: int
    choosing: int
    """The distinct texts asked about before the test rows, cached or not: what the budget limits."""
    seconds: float
    # Of a server, as it counts them.
    requests: int | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    money: float | None = None
    """At the prices that were given."""


class Control(BaseModel):
    """The test accuracy of a rival that lacks a part of the result, or of the result in other conditions."""

    accuracy: float
    macro_accuracy: float
    rows: int
    lead: Estimate | None = None
    """Of the result over this rival."""
    gain: Estimate | None = None
    """Of the result over the baseline, with both in these conditions."""
    template: str | None = None


class Validation(BaseModel):
    """What was found against the baseline, on training rows that chose neither, unless not `held_out`."""

    rows: int
    held_out: bool
    accuracy: float
    """Or the task's own metric, less any penalty, which then decides in place of the MRR."""
    mrr: float | None = None
    seed_accuracy: float
    seed_mrr: float | None = None
    beats_seed: bool
    share: float | None = None
    """Of the weight, that what was found has earned. The rest stays where it was."""


class Prior(BaseModel):
    """The accuracies and MRRs are on the validation rows, and absent if there were too few to try a prior."""

    kept: bool
    rows: int
    accuracy: float | None = None
    accuracy_without: float | None = None
    mrr: float | None = None
    mrr_without: float | None = None
    gain: Estimate | None = None
    """What it adds on the test rows."""
    share: float | None = None
    """That, as a share of the gain over the baseline."""


class SoftPrompt(BaseModel):
    """The accuracies are on the validation rows, and absent if no epoch of tuning helped there."""

    rows: int
    epochs: int
    share: float
    """Of the ensemble's weight. Zero if it was not kept."""
    accuracy: float | None = None
    accuracy_without: float | None = None


class Refit(BaseModel):
    """The accuracies are on the labelled training rows, each left out of the heads in turn."""

    rows: int
    labelled: int
    shares: list[float]
    """Of each label, among its predictions for the training rows."""
    accuracy: float | None = None
    accuracy_without: float | None = None
    naive_bayes: float | None = None
    """Only where it won, and so joined the result."""


class StageRun(BaseModel):
    """One stage of a search's plan, as it ran."""

    stage: str
    model: str | None = None
    """Unless it ran on the first."""
    settings: str = ""
    share: float = 0
    texts: int = 0
    """Those that it was the first to ask about, cached or not. In a dry run, those that it would."""
    left_out: str | None = None
    """Why it did not run, or not to its end."""


class Forecast(BaseModel):
    """What a search would take from a cold cache, if its ensemble is as large as it may be."""

    queries: int
    choosing: int
    seconds: float
    queries_per_second: float
    test_rows: int | None = None
    detectable_gain: float | None = None
    """The smallest that so many rows would show four times in five."""
    # Of a server.
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    money: float | None = None


class Taught(BaseModel):
    """A run beside its teacher."""

    rows: int
    """Those that the teacher answered."""
    teacher_accuracy: float | None = None
    lead: Estimate | None = None
    """The result's over the teacher. Like the last, it is known only where the test rows have true labels."""
    milliseconds: float | None = None
    teacher_milliseconds: float | None = None
    """For one text, where both are local classifiers."""


class Record(BaseModel):
    """Accuracies are fractions."""

    format: int = RESULT_FORMAT
    recipe: RecordedRecipe
    stages: list[StageRun] | None = None
    rows: RowCounts | None = None
    """Like the metrics and baselines, None after a label-free search with no test rows."""
    train_rows: RowCounts | None = None
    metrics: Metrics | None = None
    baselines: Baselines | None = None
    gain: Estimate | None = None
    verdict: str | None = None
    per_thousand: Price | None = None
    """Only where the model writes, takes messages or is served."""
    other_metrics: dict[str, OtherMetric] | None = None
    judge_agreement: Agreement | None = None
    taught: Taught | None = None
    changes: Changes | None = None
    gate: dict[Literal["baseline", "floor"], Check] | None = None
    """Of an evaluation that has a baseline, or a least score."""
    controls: dict[str, Control] | None = None
    ladder: list[Rung] | None = None
    estimates: list[Measured] | None = None
    """For each group of the test rows, where a column parts them."""
    accuracy_by_k: dict[int, float] | None = None
    queries_by_k: dict[int, int] | None = None
    """Of the ensemble's K heaviest members, with no prior."""
    validation: Validation | None = None
    prior: Prior | None = None
    demonstrations: dict[str, Addition] | None = None
    """By the member that was tried."""
    head: Addition | None = None
    soft_prompt: SoftPrompt | None = None
    refit: Refit | None = None
    rows_to_label: int | None = None
    """Of a classifier's search: how many texts it offers to be labelled next."""
    estimate: Forecast | None = None
    """Only of a dry run."""
    prompts: list[Prompt]
    starting_template: str | None = None
    """Where none was given: the one that the search found, and checked the others' meaning against."""
    dropped: list[Dropped] | None = None
    meaning_unchecked: str | None = None
    """Why the templates' meaning could not be checked."""
    generation: dict[str, dict[str, int]] | None = None
    ranking: dict[str, int] | None = None
    cost: Cost
    warnings: list[str]
    provenance: Provenance | None = None
    predictions: list[dict[str, Any]] = Field(default=[], exclude=True, repr=False)
    """One for each test row, the skipped ones too."""
    to_label: list[dict[str, str]] = Field(default=[], exclude=True, repr=False)
    """Of a classifier: the next texts to label, and then the rows that have a label."""

    @property
    def had_a_race(self) -> bool:
        """Whether at least two prompts were scored, so that there was a choice to make."""
        return sum(bool(prompt.rows) for prompt in self.prompts) >= 2

    def __str__(self) -> str:
        return "\n".join([self._headline(), *filter(None, [self.verdict])])

    def __repr__(self) -> str:
        return f"<Result: {self._headline()}>"

    def _headline(self) -> str:
        if self.estimate:
            found = (
                f"a dry run, with about {self.estimate.queries:,} queries in {self.estimate.seconds:.0f} s"
            )
        elif self.rows and (score := self.score_of(self.metrics)) is not None:
            found = f"{self.recipe.metric} {100 * score:.1f} on {counted(self.rows.scored, 'test row')}"
        else:
            found = "not tested"
        if gain := self.gain:
            found += f", gain {100 * gain.value:+z.1f} ({100 * gain.low:+z.1f} to {100 * gain.high:+z.1f})"
        return f"{self.recipe.model}, {found}" + f", {counted(len(self.warnings), 'warning')}" * bool(
            self.warnings
        )

    @property
    def best_prompt(self) -> Prompt | None:
        """The one to print or export. For facts it means what the baseline means, and may be no member."""
        return next((prompt for prompt in self.prompts if prompt.role == "best"), None)

    @property
    def compared(self) -> list[Prompt]:
        """The prompts that were each compared with the baseline."""
        return [prompt for prompt in self.prompts if prompt.gain]

    @property
    def is_worse(self) -> bool:
        """Whether the gain's interval lies below zero; where each prompt is compared, whether any's does."""
        gains = [prompt.gain for prompt in self.compared] or [self.gain]
        return any(gain is not None and gain.high < 0 for gain in gains)

    @property
    def calibration(self) -> str | None:
        """The method that the result's scores went through. The budget may have stopped the planned one."""
        was_stopped = any(entry.stage == "calibrate" and entry.left_out for entry in self.stages or ())
        is_in_force = self.recipe.calibrate == "debias" or not was_stopped  # Debiasing needs no fit.
        return self.recipe.calibrate if is_in_force and self.recipe.calibrate != "none" else None

    def adjustments(self) -> str:
        """Name what the result has that the plain baseline template lacks, besides its own templates."""
        has = {
            "words": any(label.found for label in self.recipe.labels or ()),
            "calibration": self.calibration is not None,
            "prior": bool(self.prior and self.prior.kept),
        }
        return " and ".join(name for name, present in has.items() if present)

    def score_of(self, metrics: Metrics | None) -> float | None:
        """Under the metric that the gain is in."""
        return getattr(metrics, self.recipe.metric, None)

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`. A part that does not apply is absent."""
        record = self.model_dump(mode="json", exclude_none=True)
        return record | self.model_dump(mode="json", include={"recipe", "prompts"})
