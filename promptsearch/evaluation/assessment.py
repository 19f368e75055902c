"""The one look at the test rows: a predictor beside its seed and the controls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from promptsearch.evaluation.controls import Blanks, blind_controls, rival, uniform_answers
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.row_counts import count_rows, row_record
from promptsearch.evaluation.tally import Tally, gain_of
from promptsearch.evaluation.task_assessment import assess_task
from promptsearch.evaluation.verdict import verdict
from promptsearch.metrics.ranks import NO_RANK, best_rank, macro_accuracy, precision_at
from promptsearch.prediction.losses import require_an_answer
from promptsearch.prediction.predictor import Predictor
from promptsearch.prediction.stream import top_answer
from promptsearch.records import Bools, Floats
from promptsearch.runs.record import Baselines, Control, Cost, Gain, Majority, Prior
from promptsearch.scoring.ensemble import with_prior
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.base import Space, has_own_metric
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template
from promptsearch.usage import used

_MOST_K = 10


@dataclass(frozen=True)
class Assessment:
    """Empty if there are no test rows."""

    figures: dict[str, Any] = field(default_factory=dict)
    """Fields of the result."""
    accuracies: dict[Template, float] = field(default_factory=dict)
    """Of each template that was tested, alone, under the predictor's label words and calibration."""
    correct: Bools | None = None
    prior_gain: Gain | None = None

    def result(self, scorer: Scorer, started: float, choosing: int, **parts: Any) -> Result:
        result = Result(cost=Cost.since(started, scorer.spent, choosing), **self.figures, **parts)
        if self.prior_gain:
            real = result.gain and result.gain.value > 0 and result.gain.value
            shown = {"gain": self.prior_gain, "share": self.prior_gain.value / real if real else None}
            result.prior = (result.prior or Prior(kept=True, rows=0)).model_copy(update=shown)
        result.verdict = verdict(result)
        return result


class _Pass:
    """All that is read off the test rows' scores, in one pass."""

    def __init__(self, predictor: Predictor, table: ScoreTable, templates: list[Template]) -> None:
        self._predictor, self._table, self._templates = predictor, table, templates
        members, seed = predictor.ensemble.templates, predictor.seed_template
        self.together, self.without_prior = Tally(table, members), Tally(table, members)
        self.alone = {each: Tally(table, [each]) for each in templates}
        self.seed_adjusted = Tally(table, [seed]) if seed in self.alone else None
        self._smaller = {k: predictor.ensemble.heaviest(k) for k in range(1, min(len(members), _MOST_K + 1))}
        self._right_by_k = dict.fromkeys(self._smaller, 0)
        self.predictions: list[dict[str, Any]] = []

    def add(self, row: int, scores: Floats) -> None:
        predictor, table = self._predictor, self._table
        members = scores[: len(predictor.ensemble.weights)]
        self.without_prior.add(plain := predictor.ensemble.merge(members))
        self.together.add(merged := with_prior(plain, predictor.prior))
        for (template, tally), own in zip(self.alone.items(), scores, strict=True):
            tally.add(own)
            if self.seed_adjusted and template == predictor.seed_template:
                self.seed_adjusted.add(with_prior(own, predictor.prior))
        for k, smaller in self._smaller.items():
            few = smaller.merge(members)
            decided = not table.is_undecided(row, [each for each, own in smaller.weights.items() if own], few)
            self._right_by_k[k] += decided and best_rank(few, table.right[row]) == 1
        rank = self.together.ranks[-1]
        answer = top_answer(merged, predictor.answers, predictor.confidence, undecided=rank == NO_RANK)
        outcome = {"correct": rank == 1, "rank": None if rank == NO_RANK else rank}
        self.predictions.append(
            row_record(table.examples[row]) | answer | outcome | {"truncated": row in table.truncated}
        )

    def require_an_answer(self) -> None:
        if set(self.together.ranks) == {NO_RANK}:
            predictor = self._predictor
            require_an_answer("test row", self._table.answers(predictor.ensemble, prior=predictor.prior))

    def accuracy_by_k(self) -> dict[int, float] | None:
        whole = {len(self._predictor.ensemble.weights): float(self.without_prior.correct.mean())}
        return (
            {k: right / len(self._table) for k, right in self._right_by_k.items()} | whole
            if self._smaller
            else None
        )


def assess(
    predictor: Predictor,
    scorer: Scorer,
    test: GradedRows,
    train: GradedRows | None,
    others: Sequence[Template] = (),
    *,
    controls: bool,
    drawn: Template | None = None,
    untrained: Bools | None = None,
) -> Assessment:
    """`others` are tested alone too, and join the members in the oracle. `drawn` is a random candidate."""
    space, biases = predictor.space, predictor.biases
    if space.task and has_own_metric(space):
        return Assessment(*assess_task(space.task, predictor, scorer, test, others))
    used("controls", "train")
    members, seed = predictor.ensemble.templates, predictor.seed_template
    # A baseline that came after the calibration has no bias of its own.
    baseline = [seed] if seed and (seed in biases or not biases) else []
    templates = list(dict.fromkeys([*members, *baseline, *others, *([drawn] if drawn else [])]))
    table = ScoreTable(scorer, space, test, biases or "none")
    read = _Pass(predictor, table, templates)
    blanks = Blanks(predictor, scorer, test, templates, baseline) if controls else None
    with table.reading("Testing", templates):
        for row, scores in enumerate(table.scores(templates, len(table))):
            read.add(row, scores)
            if blanks:
                blanks.watch(scores)

    read.require_an_answer()
    correct, metrics = read.together.correct, read.together.metrics()
    if len(oracle := {*members, *others}) > 1:
        metrics.oracle_accuracy = precision_at(np.min([read.alone[each].ranks for each in oracle], axis=0), 1)
        metrics.oracle_templates = len(oracle)
    train = train if train and train.right else None
    has_prior = predictor.prior is not None
    baselines = Baselines(
        without_prior=read.without_prior.metrics() if has_prior else None,
        majority=_majority(train, test, space) if train else None,
        test_majority=_majority(test, test, space),
    )
    majorities = {"majority": train, "test_majority": test}
    rivals = {name: test.right_if(rows.commonest_answer()) for name, rows in majorities.items() if rows}
    rivals |= {"without_prior": read.without_prior.correct} if has_prior else {}
    gain, seed_correct = None, None
    if seed is not None:
        rescored = bool(biases) or space.as_given() != space
        plain = _unadjusted(seed, scorer, space, test) if rescored else read.alone[seed]
        adjusted = read.seed_adjusted if rescored or has_prior else None
        baselines.seed, baselines.seed_adjusted = plain.metrics(), adjusted.metrics() if adjusted else None
        rivals |= {"seed_adjusted": adjusted.correct} if adjusted and members != [seed] else {}
        # The seed cannot differ from itself on any other rows either.
        is_seed = members == [seed] and not (rescored or has_prior)
        gain = Gain(value=0, low=0, high=0) if is_seed else gain_of(correct, plain.correct)
        seed_correct = None if is_seed else plain.correct
        for record, right in zip(read.predictions, plain.correct.tolist(), strict=True):
            record["seed_correct"] = right

    baselines.leads = {name: gain_of(correct, own) for name, own in rivals.items()}
    found: dict[str, Control] = {}
    if blanks:
        found = blind_controls(train, test, correct) | blanks.controls(correct, table)
        found |= uniform_answers(test, correct, seed_correct, classifies=predictor.classifies)
    if drawn:
        found["random_candidate"] = rival(read.alone[drawn].correct, test, correct, drawn.text)
    if untrained is not None:
        found["untrained_model"] = rival(untrained, test, correct)
    skipped = [row_record(example) | {"skipped": reason} for example, reason in test.skipped]
    figures = {
        "rows": count_rows(test, [table], "test", read.together.ranks.count(NO_RANK)),
        "metrics": metrics,
        "baselines": baselines,
        "gain": gain,
        "controls": found or None,
        "accuracy_by_k": read.accuracy_by_k(),
        "predictions": sorted(skipped + read.predictions, key=lambda record: record["row"]),
    }
    accuracies = {template: float(tally.correct.mean()) for template, tally in read.alone.items()}
    return Assessment(figures, accuracies, correct, baselines.leads.get("without_prior"))


def _unadjusted(template: Template, scorer: Scorer, space: Space, test: GradedRows) -> Tally:
    table = ScoreTable(scorer, space.as_given(), test)
    tally = Tally(table, [template])
    for scores in table.scores([template], len(table)):
        tally.add(scores[0])
    return tally


def _majority(counted_on: GradedRows, test: GradedRows, space: Space) -> Majority:
    answer = counted_on.commonest_answer()
    correct = test.right_if(answer)
    macro = macro_accuracy(correct, [right[0] for right in test.right])
    return Majority(answer=space.answers[answer], accuracy=float(correct.mean()), macro_accuracy=macro)
