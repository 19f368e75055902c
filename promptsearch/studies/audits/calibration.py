"""Whether confidences can be trusted; a temperature that mends them, and a threshold to abstain below."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from promptsearch.backends.completions import Decoding
from promptsearch.data.sampling import row_digest, sample
from promptsearch.errors import InputError, counted, some, warn
from promptsearch.metrics.calibration import (
    brier,
    ece,
    lowest_threshold,
    reliability,
    selective_accuracy,
)
from promptsearch.metrics.ratios import Ratio
from promptsearch.metrics.units import resampled
from promptsearch.prediction.losses import require_an_answer
from promptsearch.prediction.predictor import Predictor
from promptsearch.problem.scored_rows import reported
from promptsearch.records import Bools, Floats
from promptsearch.report.cells import percent
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.confidence import FEWEST_ROWS_FOR_A_TEMPERATURE, Confidence
from promptsearch.scoring.flaws import confidences, fitted_confidence
from promptsearch.scoring.replies import judged
from promptsearch.studies.audits.record import Figure
from promptsearch.studies.audits.recorded import CONFIDENCE, Recorded, cell
from promptsearch.studies.audits.settings import Calibration
from promptsearch.studies.audits.subject import Findings, Subject
from promptsearch.tasks.demonstrations import Demonstrations
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.tasks.layout import field_named
from promptsearch.tasks.task import vote_key

AS_GIVEN, SCALED = "As given", "With the temperature"
_SAMPLING_TEMPERATURE = 0.7
_MOST_ROWS_TO_FIT, _FEWEST_ROWS_ANSWERED = 1000, 10


def of_recorded(settings: Calibration) -> tuple[Recorded, Findings]:
    recorded = Recorded(settings, CONFIDENCE)
    cell(recorded.rows[0], CONFIDENCE)
    if len(conditions := {str(field_named(row.fields, "condition")) for row in recorded.rows}) > 1:
        warn(f"The conditions {some(sorted(conditions))} are scored together.")
    return recorded, _findings({AS_GIVEN: Answers(filter(None, map(recorded.judged, recorded.rows)))})


def of_subject(subject: Subject, settings: Calibration) -> Findings:
    rows = subject.rows(settings.test[0])
    train = subject.training_rows(subject.read(settings.test[0]))
    shown = subject.drawn(train)
    if settings.min_accuracy and not train:
        raise InputError("A threshold is fitted on the probabilities of --train rows. Give some.")
    if settings.confidence == "consistency":
        return _findings({AS_GIVEN: _by_consistency(subject, rows, shown, settings)})
    conditions = {AS_GIVEN: subject.answer(rows, AS_GIVEN, shown)}
    if not train:
        return _findings(conditions)
    fitting = sample(train, min(settings.limit or _MOST_ROWS_TO_FIT, _MOST_ROWS_TO_FIT), settings.seed)
    graded = grade(fitting, subject.predictor.space, settings.match, train)
    reported(graded, subject.predictor.space, "training")
    fitted = _fitted(subject, graded, shown, settings.min_accuracy)
    scaled = conditions[SCALED] = subject.answer(rows, None, shown, fitted)
    found = replace(_findings(conditions), predictor=fitted)
    found.metrics["temperature"] = fitted.confidence.temperature
    if (threshold := fitted.confidence.threshold) is not None:
        found.metrics["threshold"] = threshold
        kept = np.array(
            [answer.confidence is not None and answer.confidence >= threshold for answer in scaled]
        )
        shares = {
            "Coverage": Ratio.of_rows(kept, scaled.units),
            "Accuracy": scaled.part(np.flatnonzero(kept)).accuracy,
        }
        found.figures += [
            Figure.of("With the threshold", name, share)
            for name, share in shares.items()
            if len(share.gained)
        ]
    return found


def _findings(answers: dict[str, Answers]) -> Findings:
    """Only the accuracy counts the rows that have no answer, since those have no confidence either."""
    conditions, given = {name: _answered(answered) for name, answered in answers.items()}, answers[AS_GIVEN]
    units = [answer.unit for answer in given if answer.output is not None]
    overall = Figure.of(AS_GIVEN, "Accuracy", given.accuracy)
    accuracy = Figure.of(AS_GIVEN, "Accuracy where answered", Ratio.of_rows(conditions[AS_GIVEN][1], units))
    figures = [figure for name, judged in conditions.items() for figure in _figures(name, *judged, units)]
    confidence, error, squared = figures[:3]
    figures[:0] = [overall, *[accuracy] * bool(given.unanswered)]
    way = (
        "overconfident"
        if confidence.value > accuracy.high
        else "underconfident"
        if confidence.value < accuracy.low
        else None
    )
    verdict = (
        f"The ECE is {error}. The mean confidence is {percent(confidence.value)} and the accuracy "
        f"{percent(accuracy.value)}{f', so the system is {way}' if way else ''}."
    )
    metrics = {"accuracy": overall.value, "ece": error.value, "brier": squared.value}
    if SCALED in conditions:
        metrics |= {"scaled_ece": ece(*conditions[SCALED]), "scaled_brier": brier(*conditions[SCALED])}
    return Findings(
        verdict,
        figures,
        metrics,
        {
            name: [(bin_.confidence, bin_.accuracy) for bin_ in reliability(*judged)]
            for name, judged in conditions.items()
        },
        {
            AS_GIVEN: [
                (tenths / 10, selective_accuracy(*conditions[AS_GIVEN], tenths / 10))
                for tenths in range(1, 11)
            ]
        },
    )


def _answered(answers: Answers) -> tuple[Floats, Bools]:
    if any(answer.reply is not None or answer.cause for answer in answers):
        require_an_answer("row", answers)
    if answers.unanswered == len(answers):
        raise InputError(
            "No row has both an answer and a truth to judge it by, so there is nothing to audit."
        )
    return confidences(answers)


def _figures(section: str, confidence: Floats, correct: Bools, units: Sequence[Hashable]) -> list[Figure]:
    figures = []
    for name, measure in {
        "Mean confidence": lambda sample, _: float(sample.mean()),
        "ECE": ece,
        "Brier score": brier,
    }.items():
        estimate = resampled(lambda rows, measure=measure: measure(confidence[rows], correct[rows]), units)
        figures.append(Figure(section=section, name=name, rows=len(correct), **dict(estimate)))
    return figures


def _fitted(
    subject: Subject, train: GradedRows, shown: Demonstrations | None, accuracy: float | None
) -> Predictor:
    if len(train.examples) < FEWEST_ROWS_FOR_A_TEMPERATURE:
        rows, fewest = counted(len(train.examples), "usable training row"), FEWEST_ROWS_FOR_A_TEMPERATURE
        raise InputError(f"{rows} cannot fit a temperature. Give {fewest}, and a --limit of as many.")
    chosen_on = subject.predictor.chosen_on | set(map(row_digest, train.examples))
    plain = replace(subject.predictor, confidence=Confidence(), shown=shown, chosen_on=chosen_on)
    _answered(subject.answer(train, None, shown, plain))  # Counts the losses.
    scaled = replace(plain, confidence=fitted_confidence(plain.table(subject.scorer, train), plain.system))
    temperature = scaled.confidence.checked().temperature
    if accuracy is None:
        if subject.predictor.confidence.threshold is not None:
            warn("The run's threshold was for another temperature, and is dropped. --min-accuracy fits one.")
        return scaled
    threshold = lowest_threshold(
        *confidences(subject.answer(train, None, shown, scaled)), accuracy, _FEWEST_ROWS_ANSWERED
    )
    if threshold is None:
        warn(f"No threshold gives {_FEWEST_ROWS_ANSWERED} training rows that accuracy, so none is set.")
    return replace(plain, confidence=Confidence(temperature, threshold))


def _by_consistency(
    subject: Subject, rows: GradedRows, shown: Demonstrations | None, settings: Calibration
) -> Answers:
    """The commonest of the sampled answers, with its share. An ensemble's members take turns."""
    task, scorer, members = subject.task, subject.scorer, subject.predictor.ensemble.templates
    if not task.writes:
        raise InputError("Consistency is for answers that are written. Labels have exact probabilities.")
    scorer.shown, most = shown, max(map(task.tokens_for, rows.examples))
    with scorer.meter.stage("Sampling", settings.samples * len(rows.examples)):
        samples = [
            scorer.complete(
                members[number % len(members)],
                rows.examples,
                Decoding(
                    most,
                    _SAMPLING_TEMPERATURE,
                    stop=tuple(task.stop),
                    seed=settings.seed * settings.samples + number,
                ),
                task.written,
                task.form_for,
            )
            for number in range(settings.samples)
        ]

    def commonest(drawn: list[Judged]) -> Judged:
        votes = Counter(vote_key(answer.output) for answer in drawn if answer.output is not None)
        best = max(drawn, key=lambda answer: votes[vote_key(answer.output)])
        return best._replace(confidence=votes[vote_key(best.output)] / len(drawn))

    answers = Answers(
        commonest([judged(task, row, [reply], [1.0]) for reply in replies])
        for row, *replies in zip(rows.examples, *samples, strict=True)
    )
    subject.note(rows.examples, answers, AS_GIVEN)
    return answers
