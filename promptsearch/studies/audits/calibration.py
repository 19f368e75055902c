"""Whether confidences can be trusted; a temperature that mends them, and a threshold to abstain below."""

from collections import Counter
from dataclasses import replace

import numpy as np

from promptsearch.backends.completions import Decoding
from promptsearch.data.sampling import row_digest, sample
from promptsearch.errors import InputError, counted, warn
from promptsearch.metrics.calibration import (
    brier,
    ece,
    lowest_threshold,
    reliability,
    resampled,
    selective_accuracy,
)
from promptsearch.metrics.ratios import Ratio
from promptsearch.pages.cells import percent
from promptsearch.pipeline.predictor import Predictor
from promptsearch.records import Bools, Floats
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.confidence import Confidence, temperature_among, temperature_of_replies
from promptsearch.scoring.ensemble import with_prior
from promptsearch.scoring.flaws import confidences
from promptsearch.scoring.replies import judged, open_table
from promptsearch.studies.audits.record import Figure
from promptsearch.studies.audits.recorded import CONFIDENCE, Recorded, confidence_in
from promptsearch.studies.audits.settings import Calibration
from promptsearch.studies.audits.subject import Findings, Subject
from promptsearch.tasks.demonstrations import Demonstrations
from promptsearch.tasks.grading import GradedRows, grade
from promptsearch.tasks.task import vote_key

AS_GIVEN, SCALED = "As given", "With the temperature"
_SAMPLING_TEMPERATURE = 0.7
_FEWEST_ROWS_TO_FIT, _MOST_ROWS_TO_FIT, _FEWEST_ROWS_ANSWERED = 20, 1000, 10


def of_recorded(settings: Calibration) -> tuple[Recorded, Findings]:
    recorded = Recorded(settings, CONFIDENCE)
    confidence, correct = (
        np.array(list(map(read, recorded.rows))) for read in (confidence_in, recorded.is_correct)
    )
    return recorded, _findings({AS_GIVEN: (confidence, correct)})


def of_subject(subject: Subject, settings: Calibration) -> Findings:
    rows = subject.rows(settings.test[0])
    train = subject.apart_from(subject.read(settings.test[0]), settings.train)
    shown = subject.drawn(train)
    if settings.min_accuracy and (not train or settings.confidence == "consistency"):
        raise InputError("A threshold is fitted on the probabilities of --train rows. Give some.")
    if settings.confidence == "consistency":
        return _findings({AS_GIVEN: confidences(_by_consistency(subject, rows, shown, settings))})
    conditions = {AS_GIVEN: confidences(subject.answer(rows, AS_GIVEN, shown))}
    if not train:
        return _findings(conditions)
    fitting = sample(train, min(settings.limit or _MOST_ROWS_TO_FIT, _MOST_ROWS_TO_FIT), settings.seed)
    fitted = _fitted(
        subject, grade(fitting, subject.predictor.space, "row", fitting), shown, settings.min_accuracy
    )
    confidence, correct = conditions[SCALED] = confidences(subject.answer(rows, None, shown, fitted))
    found = replace(_findings(conditions), predictor=fitted)
    found.metrics["temperature"] = fitted.confidence.temperature
    if (threshold := fitted.confidence.threshold) is not None:
        found.metrics["threshold"], kept = threshold, confidence >= threshold
        found.figures.append(Figure.of("With the threshold", "Coverage", Ratio.of_rows(kept)))
        if kept.any():
            found.figures.append(Figure.of("With the threshold", "Accuracy", Ratio.of_rows(correct[kept])))
    return found


def _findings(conditions: dict[str, tuple[Floats, Bools]]) -> Findings:
    figures = [each for name, own in conditions.items() for each in _figures(name, *own)]
    accuracy, confidence, error, squared = figures[:4]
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
    metrics = {"accuracy": accuracy.value, "ece": error.value, "brier": squared.value}
    if SCALED in conditions:
        metrics |= {"scaled_ece": ece(*conditions[SCALED]), "scaled_brier": brier(*conditions[SCALED])}
    return Findings(
        verdict,
        figures,
        metrics,
        {
            name: [(each.confidence, each.accuracy) for each in reliability(*own)]
            for name, own in conditions.items()
        },
        {
            AS_GIVEN: [
                (tenths / 10, selective_accuracy(*conditions[AS_GIVEN], tenths / 10))
                for tenths in range(1, 11)
            ]
        },
    )


def _figures(section: str, confidence: Floats, correct: Bools) -> list[Figure]:
    figures = [Figure.of(section, "Accuracy", Ratio.of_rows(correct))] if section == AS_GIVEN else []
    for name, measure in {
        "Mean confidence": lambda own, _: float(own.mean()),
        "ECE": ece,
        "Brier score": brier,
    }.items():
        value, low, high = resampled(
            lambda rows, measure=measure: measure(confidence[rows], correct[rows]), len(correct)
        )
        figures.append(Figure(section=section, name=name, rows=len(correct), value=value, low=low, high=high))
    return figures


def _fitted(
    subject: Subject, train: GradedRows, shown: Demonstrations | None, accuracy: float | None
) -> Predictor:
    if len(train.examples) < _FEWEST_ROWS_TO_FIT:
        rows = counted(len(train.examples), "usable training row")
        raise InputError(
            f"{rows} cannot fit a temperature. Give {_FEWEST_ROWS_TO_FIT}, and a --limit of as many."
        )
    chosen_on = subject.predictor.chosen_on | set(map(row_digest, train.examples))
    plain = replace(subject.predictor, confidence=Confidence(), shown=shown, chosen_on=chosen_on)
    answers = subject.answer(train, None, shown, plain)
    if plain.answers:
        table = open_table(subject.scorer, plain.space, train, plain.biases or "none")
        merged = map(plain.ensemble.merge, table.scores(plain.ensemble.templates, len(table)))
        temperature = temperature_among([with_prior(each, plain.prior) for each in merged], table.right)
    else:
        temperature = temperature_of_replies(*confidences(answers))
    scaled = replace(plain, confidence=Confidence(temperature))
    if accuracy is None:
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
    if task is None or not task.writes:
        raise InputError("Consistency is for answers that are written. Labels have exact probabilities.")
    scorer.shown, most = shown, max(map(task.tokens_for, rows.examples))
    with scorer.stage("Sampling", settings.samples * len(rows.examples)):
        samples = [
            scorer.complete(
                members[number % len(members)],
                rows.examples,
                Decoding(
                    most,
                    _SAMPLING_TEMPERATURE,
                    stop=task.stop,
                    seed=settings.seed * settings.samples + number,
                ),
                task.written,
            )
            for number in range(settings.samples)
        ]

    def commonest(drawn: list[Judged]) -> Judged:
        votes = Counter(vote_key(each.output) for each in drawn if each.output is not None)
        best = max(drawn, key=lambda each: votes[vote_key(each.output)])
        return best._replace(confidence=votes[vote_key(best.output)] / len(drawn))

    answers = Answers(
        commonest([judged(task, row, [each], [1.0]) for each in own])
        for row, *own in zip(rows.examples, *samples, strict=True)
    )
    subject.note(rows.examples, answers, AS_GIVEN)
    return answers
