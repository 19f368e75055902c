"""What else could explain a result: the answers' frequencies, the input's words, the templates' bias."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median_low

import numpy as np

from promptsearch.data.sampling import shuffled
from promptsearch.evaluation.metrics import lead_of
from promptsearch.evaluation.outcomes import Outcomes
from promptsearch.metrics.naive_bayes import naive_bayes
from promptsearch.metrics.ranks import macro_accuracy
from promptsearch.prediction.predictor import Predictor
from promptsearch.runs.record import Control
from promptsearch.scoring.answers import Answers, Judged
from promptsearch.scoring.calibration import content_free, null_bias
from promptsearch.scoring.ensemble import Ensemble, System
from promptsearch.scoring.scorer import Scorer
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template
from promptsearch.text.words import spaced_out

_RULED_OUT = -1e9


def guessed(test: GradedRows, guesses: Sequence[int]) -> Answers:
    """Judge a system that picks these places in the list of answers."""
    marks = (guess in right for guess, right in zip(guesses, test.right, strict=True))
    return Answers(
        Judged(guess, float(mark), correct=mark) for guess, mark in zip(guesses, marks, strict=True)
    )


def constant(test: GradedRows, answer: int) -> Answers:
    return guessed(test, [answer] * len(test.right))


def rival(answers: Answers, test: GradedRows, result: Answers, template: str | None = None) -> Control:
    return _control(answers, test).model_copy(update={"lead": lead_of(result, answers), "template": template})


def blind_controls(train: GradedRows | None, test: GradedRows, result: Answers) -> dict[str, Control]:
    """Give the controls that use no language model."""
    if train is None:
        return {}
    controls = {"majority": rival(constant(test, train.commonest_answer()), test, result)}
    # A control that has learned the test rows would look better than it is.
    tested = {row.unit for row in test.examples}
    others = train.part(place for place, row in enumerate(train.examples) if row.unit not in tested)
    if others.examples:
        texts, asked = (
            [spaced_out(" ".join(row.question)) for row in rows.examples] for rows in (others, test)
        )
        guesses = list(naive_bayes(texts, [right[0] for right in others.right], asked))
        controls["naive_bayes"] = rival(guessed(test, guesses), test, result)
    return controls


def uniform_answers(
    test: GradedRows, result: Answers, baseline: Answers | None, *, classifies: bool
) -> dict[str, Control]:
    """Keep as many rows of each answer as the median answer has. Rarer answers are left out.

    One of a few labels may hold the whole gain, so there any with half as many rows stays in.
    """
    places = {id(example): place for place, example in enumerate(test.examples)}
    by_answer: dict[int, list[int]] = defaultdict(list)
    for example in shuffled(test.examples, None):
        by_answer[test.right[places[id(example)]][0]].append(places[id(example)])
    if len(by_answer) < 2:
        return {}
    size = median_low(map(len, by_answer.values()))
    if classifies:
        size = min(len(rows) for rows in by_answer.values() if 2 * len(rows) >= size)
    sample = [place for rows in by_answer.values() if len(rows) >= size for place in rows[:size]]
    return {
        "uniform_answers": _condition(
            result.part(sample), baseline and baseline.part(sample), test.part(sample)
        )
    }


class Blanks:
    """The templates with no input: what they answer by themselves, and the scores with that divided out."""

    def __init__(
        self,
        predictor: Predictor,
        scorer: Scorer,
        test: GradedRows,
        baseline: Sequence[Template],
        ladder: Mapping[str, System],
    ) -> None:
        self._predictor, self._test, self._baseline = predictor, test, baseline
        self._ladder = ladder
        earlier = (template for system in ladder.values() for template in system.ensemble.templates)
        asked = list(dict.fromkeys([*predictor.ensemble.templates, *baseline, *earlier]))
        rows = list(predictor.uncalibrated_rows(scorer, asked, content_free(asked)))
        self._is_bounded = any(row.bounded is not None for row in rows)
        self._is_exact = not (
            self._is_bounded or any(row.shortlisted is not None or row.replies for row in rows)
        )
        self._bias = dict(zip(asked, null_bias(row.scores for row in rows), strict=True))

    def calibrated_systems(self) -> dict[object, System]:
        """Give the result and the baseline under contextual calibration, unless scores are not exact."""
        predictor, among = (
            self._predictor,
            sorted({answers for right in self._test.right for answers in right if answers >= 0}),
        )
        if not self._is_exact or len(among) < 2:
            return {}
        # Over a whole vocabulary, dividing by the bias would only bring up the rarest words.
        outside = np.full(len(predictor.answers), _RULED_OUT, np.float32)
        outside[among] = 0

        def calibrated(ensemble: Ensemble) -> System:
            shifts = [
                predictor.biases.get(template, 0) - self._bias[template] + outside
                for template in ensemble.templates
            ]
            return System(ensemble, shifts=np.stack(shifts))

        systems: dict[object, System] = {"calibrated": calibrated(predictor.ensemble)}
        if self._baseline and predictor.ensemble.templates != self._baseline:
            systems["calibrated baseline"] = calibrated(Ensemble({self._baseline[0]: 1.0}))
        if self._baseline and self._ladder:
            rungs = {"baseline": System.of(self._baseline[0]), **self._ladder}
            systems |= {("calibrated", name): calibrated(rung.ensemble) for name, rung in rungs.items()}
        return systems

    def controls(self, outcomes: Outcomes) -> dict[str, Control]:
        """A score that is a bound, or tells only an order, gives no control."""
        predictor, test, found = self._predictor, self._test, {}
        if not self._is_bounded:
            merged = predictor.system.merge(
                np.stack([self._bias[template] for template in predictor.ensemble.templates])
            )
            found["blanked_input"] = rival(constant(test, int(merged.argmax())), test, outcomes.result)
        if (calibrated := outcomes.variants.get("calibrated")) and not outcomes.table.bounded:
            found["calibrated"] = _condition(calibrated, outcomes.variants.get("calibrated baseline"), test)
        return found


def _condition(answers: Answers, baseline: Answers | None, rows: GradedRows) -> Control:
    return _control(answers, rows).model_copy(update={"gain": baseline and lead_of(answers, baseline)})


def _control(answers: Answers, rows: GradedRows) -> Control:
    macro = macro_accuracy(answers.correct, [right[0] for right in rows.right])
    return Control(accuracy=answers.correct.mean(), macro_accuracy=macro, rows=len(answers))
