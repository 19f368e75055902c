"""The lines of a probing study's `result.json`."""

from pydantic import BaseModel

from promptsearch.runs.pairing import Difference

MANUAL = "manual"
SCORE, UNCHANGED, DIVERGENCE = "Score", "Same answer", "Divergence"


class Score(BaseModel):
    """One cell: a model and a recipe on one relation or data set, with one template, random seed and fold."""

    model: str
    relation: str
    template: str
    """The one that was tested, or a search's baseline."""
    facts: int
    """All that the relation has, of which `scored` and `skipped` may be a sample."""
    answers: int
    scored: int
    skipped: int
    truncated: int
    with_unknown_tokens: int
    undecided: int
    """Rows with no answer, which count as wrong."""
    accuracy: float
    macro_accuracy: float | None = None
    precision_at_10: float | None = None
    mrr: float | None = None
    recipe: str = MANUAL
    seed: int = 0
    fold: int | None = None
    score: float | None = None
    """Under the task's own metric, which for facts and labels is the accuracy."""
    # Of a search.
    baseline: float | None = None
    gain: float | None = None
    low: float | None = None
    high: float | None = None
    best_prompt: str | None = None
    choosing: int | None = None
    folder: str | None = None
    """Its run folder, within the study's."""

    def model_post_init(self, context: object) -> None:
        self.score = self.accuracy if self.score is None else self.score


class Pair(BaseModel):
    """Two templates of one relation, under one model."""

    model: str
    relation: str
    template: str
    other: str
    edit_distance: float
    consistency: float
    divergence: float
    recipe: str = MANUAL


class Band(BaseModel):
    """The pairs whose edit distance is at most `up_to`, and above that of the band before."""

    up_to: float
    pairs: int
    divergence: float


class Summary(BaseModel):
    """One model and recipe. Scores are means over a relation's cells, and then over relations."""

    model: str
    settings: dict[str, str]
    fingerprint: str
    scored: int
    skipped: int
    accuracy: float
    macro_accuracy: float | None = None
    recipe: str = MANUAL
    score: float | None = None
    low: float | None = None
    high: float | None = None
    """The score's 95% interval, for the luck of the test rows of these relations."""
    spread: float | None = None
    """Its standard deviation over random seeds."""
    baseline: float | None = None
    # These need relations with several templates.
    worst_template: float | None = None
    best_template: float | None = None
    consistency: float | None = None
    consistent_accuracy: float | None = None
    """The share of facts that every template gets right."""
    divergence_by_distance: list[Band] | None = None
    divergence_correlation: float | None = None
    """Pearson's, of a pair's divergence with its edit distance."""

    def model_post_init(self, context: object) -> None:
        self.score = self.accuracy if self.score is None else self.score


class Compared(Difference):
    """A recipe against the first on its model; or where there is one recipe, a model against the first."""

    model: str
    recipe: str
    against: str
    holm_p: float
