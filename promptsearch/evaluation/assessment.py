"""From the outcomes on the test rows to a result's figures: a predictor beside its baselines and controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from promptsearch.data.groups import groups_of
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.evaluation.controls import Blanks, blind_controls, constant, rival, uniform_answers
from promptsearch.evaluation.judging import judge_agreement, other_metrics
from promptsearch.evaluation.metrics import lead_of, metrics_of
from promptsearch.evaluation.outcomes import Outcomes, outcomes_of
from promptsearch.evaluation.prices import price_of
from promptsearch.evaluation.references import constant_answer, references_of
from promptsearch.evaluation.result import Result
from promptsearch.evaluation.row_counts import count_test_rows, prediction_record, row_record
from promptsearch.evaluation.verdict import verdict
from promptsearch.metrics.intervals import Estimate
from promptsearch.metrics.ranks import macro_accuracy
from promptsearch.prediction.losses import require_an_answer
from promptsearch.prediction.predictor import Predictor
from promptsearch.report.changes import changes_from
from promptsearch.runs.estimates import Measured, difference, measured
from promptsearch.runs.record import Baselines, Majority, Prior, Rung
from promptsearch.scoring.answers import Answers
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.tasks.labels import LabelSpace
from promptsearch.tasks.task import Task
from promptsearch.template import Template

_MOST_K = 10


@dataclass(frozen=True)
class Assessment:
    """Empty if there are no test rows."""

    figures: dict[str, Any] = field(default_factory=dict)
    """Fields of the result."""
    outcomes: Outcomes | None = None

    def score_of(self, template: Template) -> float | None:
        """Give a template's test score alone, if it was tested."""
        answers = self.outcomes and self.outcomes.alone.get(template)
        return answers.ratio.value if answers else None

    def result(self, **parts: Any) -> Result:
        predictor: Predictor = parts.pop("predictor")
        result = Result(**self.figures, open_predictor=partial(_itself, predictor), **parts)
        baseline, [best, *others] = predictor.seed_template, predictor.ensemble.templates
        if baseline and best != baseline and not others and (best.is_chat or predictor.space.task.writes):
            result.changes = changes_from(baseline, best)
        if prior_gain := ((result.baselines and result.baselines.leads) or {}).get("without_prior"):
            whole = result.gain and result.gain.value > 0 and result.gain.value
            shown = {"gain": prior_gain, "share": prior_gain.value / whole if whole else None}
            result.prior = (result.prior or Prior(kept=True, rows=0)).model_copy(update=shown)
        result.verdict = verdict(result)
        return result


def _itself(predictor: Predictor) -> Predictor:
    return predictor


def assess(
    predictor: Predictor,
    scorer: Scorer,
    test: GradedRows,
    train: GradedRows | None,
    others: Sequence[Template] = (),
    *,
    controls: bool,
    drawn: Template | None = None,
    needs_an_answer: bool = True,
    among: int = 1,
    ladder: Mapping[str, System] | None = None,
    stored_baseline: Answers | None = None,
    by: str | None = None,
) -> Assessment:
    """`others` are tested alone too, and join the members in the oracle. `drawn` is a random candidate.

    `among` is the number of rivals of the baseline from which the test rows chose the predictor. The
    `ladder` has the result as it stood after each step of a search. A `stored_baseline` is an earlier run's.
    """
    space, members = predictor.space, predictor.ensemble.voting
    by_rank, train = space.task.judged_by_rank, train if train and train.right else None
    _require_whole_answers(space.task, test)
    baseline = predictor.comparable_baseline
    ladder = ladder or {}
    blanks = Blanks(predictor, scorer, test, baseline, ladder) if controls and by_rank else None
    variants = _variants(predictor, baseline) | (blanks.calibrated_systems() if blanks else {})
    variants |= {("rung", name): system for name, system in ladder.items()}
    alone = [*members, *baseline, *others, *filter(None, [drawn])]
    outcomes = outcomes_of(predictor, scorer, test, alone, variants)
    outcomes = replace(outcomes, baseline=stored_baseline or outcomes.baseline)
    if (
        (result := outcomes.result).unanswered < len(result)
        or needs_an_answer
        or any(row.reply for row in result)
    ):
        require_an_answer("test row", result)

    if outcomes.baseline:
        _warn_of_the_baseline(outcomes.baseline, result)
    is_baseline = _is_the_baseline(predictor.system, predictor)
    rivalled = None if is_baseline else outcomes.baseline
    figures: dict[str, Any] = {
        "rows": count_test_rows(test, outcomes.table, result),
        "metrics": metrics_of(result, test, space),
        "baselines": _baselines(predictor, outcomes, test, train),
        "gain": _no_gain() if is_baseline else rivalled and lead_of(result, rivalled, among),
        "predictions": _predictions(outcomes, test),
        "estimates": _by_group(by, test, outcomes, rivalled) if by else None,
        "per_thousand": price_of(outcomes.table, predictor.ensemble),
        "other_metrics": other_metrics(predictor, outcomes),
        "judge_agreement": judge_agreement(predictor, scorer, outcomes, train),
    }
    if by_rank:
        if len(oracle := {*members, *others}) > 1:
            any_right = np.any([outcomes.alone[template].correct for template in oracle], axis=0)
            figures["metrics"].oracle_accuracy, figures["metrics"].oracle_templates = (
                float(any_right.mean()),
                len(oracle),
            )
        by_k = {k: answers.ratio.value for k, answers in outcomes.variants.items() if isinstance(k, int)}
        heaviest = sorted(predictor.ensemble.weights, key=lambda member: -predictor.ensemble.weights[member])
        figures["accuracy_by_k"] = by_k or None
        figures["queries_by_k"] = {k: outcomes.table.cost(heaviest[:k]) for k in by_k} or None
    if ladder and outcomes.baseline:
        figures["ladder"] = _rungs(ladder, outcomes, outcomes.baseline, test, predictor)
    if blanks:
        figures["controls"] = (
            blind_controls(train, test, result)
            | blanks.controls(outcomes)
            | uniform_answers(test, result, rivalled, classifies=isinstance(space, LabelSpace))
            | ({"random_candidate": rival(outcomes.alone[drawn], test, result, drawn.text)} if drawn else {})
        ) or None
    return Assessment(figures, outcomes)


def _is_the_baseline(system: System, predictor: Predictor) -> bool:
    is_alone = system.ensemble.templates == [predictor.seed_template]
    return is_alone and system.prior is None and not predictor.rescores


def _no_gain() -> Estimate:
    """The baseline cannot differ from itself on any other rows either."""
    return Estimate(value=0, low=0, high=0)


def _rungs(
    ladder: Mapping[str, System],
    outcomes: Outcomes,
    baseline: Answers,
    test: GradedRows,
    predictor: Predictor,
) -> list[Rung]:
    def rung(name: str, answers: Answers, **gains: Estimate | None) -> Rung:
        metrics = metrics_of(answers, test, predictor.space)
        return Rung(name=name, accuracy=metrics.accuracy, macro_accuracy=metrics.macro_accuracy, **gains)

    rungs = [rung("baseline", baseline)]
    calibrated_baseline = (
        None if outcomes.table.bounded else outcomes.variants.get(("calibrated", "baseline"))
    )
    for name, system in ladder.items():
        answers, calibrated = outcomes.variants["rung", name], outcomes.variants.get(("calibrated", name))
        left = lead_of(calibrated, calibrated_baseline) if calibrated and calibrated_baseline else None
        if _is_the_baseline(system, predictor):
            rungs.append(rung(name, answers, gain=_no_gain(), calibrated_gain=left and _no_gain()))
        else:
            rungs.append(rung(name, answers, gain=lead_of(answers, baseline), calibrated_gain=left))
    return rungs


def _warn_of_the_baseline(baseline: Answers, result: Answers) -> None:
    withheld = sum(bool(answer.withheld) for answer in baseline)
    if withheld:
        warn(
            f"A filter or an endless thought withheld the baseline's answer in "
            f"{counted(withheld, 'test row')}. The gain's interval allows that those would have been right."
        )
    if ungraded := baseline.count_of("ungraded"):
        warn(f"The judge's verdict on the baseline could not be read in {counted(ungraded, 'test row')}.")
    if (unread := baseline.unanswered - withheld) > result.unanswered:
        warn(f"The baseline template has no answer in {counted(unread, 'test row')}, which adds to the gain.")


def _variants(predictor: Predictor, baseline: Sequence[Template]) -> dict[object, System]:
    """Give the predictor without its prior or refit, the adjusted baseline, and the K heaviest members."""
    ensemble, variants = predictor.ensemble, dict[object, System]()
    # A refit's prior is part of it, and so are the thresholds of several labels.
    prior = None if predictor.heads or predictor.space.task.multi_label else predictor.prior
    if predictor.heads and (prompts := predictor.prompts_alone):
        variants["without_refit"] = System(prompts)
    if prior is not None:
        variants["without_prior"] = System(ensemble)
    if baseline and (predictor.rescores or prior is not None):
        variants["seed_adjusted"] = System.of(baseline[0], prior)
    if (size := len(ensemble.weights)) > 1 and predictor.space.task.judged_by_rank:
        variants |= {k: System(ensemble.heaviest(k)) for k in range(1, min(size, _MOST_K + 1))}
        variants[size] = System(ensemble)
    return variants


def _baselines(
    predictor: Predictor, outcomes: Outcomes, test: GradedRows, train: GradedRows | None
) -> Baselines:
    space, baseline = predictor.space, predictor.seed_template
    rivals = {
        name: outcomes.variants[name]
        for name in ("without_prior", "without_refit", "seed_adjusted")
        if name in outcomes.variants
    }
    shown: dict[str, Any] = {name: metrics_of(answers, test, space) for name, answers in rivals.items()}
    if predictor.ensemble.templates == [predictor.seed_template]:
        rivals.pop("seed_adjusted", None)  # That is the result itself.
    if space.task.judged_by_rank:
        for name, rows in {"majority": train, "test_majority": test}.items():
            if rows:
                rivals[name] = constant(test, answer := rows.commonest_answer())
                macro = macro_accuracy(rivals[name].correct, [right[0] for right in test.right])
                shown[name] = Majority(
                    answer=space.answers[answer], accuracy=rivals[name].ratio.value, macro_accuracy=macro
                )
    elif reply := constant_answer(test, outcomes):
        rivals["test_majority"], shown["constant_reply"] = reply, metrics_of(reply, test, space)
    leads = {name: lead_of(outcomes.result, answers) for name, answers in rivals.items()}
    return Baselines(
        seed=metrics_of(outcomes.baseline, test, space) if outcomes.baseline else None,
        leads=leads or None,
        per_thousand=price_of(outcomes.baseline_table, Ensemble({baseline: 1.0})) if baseline else None,
        **shown,
    )


def _by_group(column: str, test: GradedRows, outcomes: Outcomes, rival: Answers | None) -> list[Measured]:
    """Give the result's figures on each group of the rows, with its gain over any `rival`."""
    references, lines = references_of(test, outcomes), []
    for name, places in groups_of([row.fields for row in test.examples], column).items():
        result = outcomes.result.part(places)
        if not result.ratio.possible.any():  # Such as rows without an entity, or without a verdict.
            continue
        values: dict[str, Any] = {"Result": result.ratio}
        if rival:
            values["Baseline"] = rival.part(places).ratio.value
            values["Gain"] = difference(**dict(lead_of(result, rival.part(places))))
        values |= {reference: own.part(places).ratio.value for reference, own in references.items()}
        lines += measured({"group": name}, values, rows=len(places))
    return lines


def _predictions(outcomes: Outcomes, test: GradedRows) -> list[Mapping[str, Any]]:
    answered = [
        prediction_record(example, answer, outcomes.table.space.task)
        | ({"seed_correct": outcomes.baseline[row].correct} if outcomes.baseline else {})
        for row, (example, answer) in enumerate(zip(test.examples, outcomes.result, strict=True))
    ]
    skipped = [row_record(example) | {"skipped": reason} for example, reason in test.skipped]
    return sorted([*skipped, *answered], key=lambda record: record["row"])


def _require_whole_answers(task: Task, test: GradedRows) -> None:
    """A reply that is cut at a stop may still be read, and would then pass for a wrong one."""
    if task.writes and not type(task).__module__.startswith("promptsearch.tasks.builtin"):
        answers = ([task.written(answer) for answer in row.answers] for row in test.examples)
        if count := sum(all(any(stop in answer for stop in task.stop) for answer in own) for own in answers):
            raise InputError(
                f"In {counted(count, 'test row')} the true answer holds the task's stop, {some(task.stop)}, "
                "where every reply is cut. Give the task another stop, or stop=[] for none."
            )
