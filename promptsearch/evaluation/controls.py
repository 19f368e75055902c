"""What else could explain a result: the answers' frequencies, the input's words, the templates' bias."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low

import numpy as np

from promptsearch.data.sampling import shuffled
from promptsearch.evaluation.tally import gain_of
from promptsearch.metrics.naive_bayes import naive_bayes
from promptsearch.metrics.ranks import macro_accuracy
from promptsearch.prediction.predictor import Predictor
from promptsearch.records import Bools, Floats
from promptsearch.runs.record import Control
from promptsearch.scoring.calibration import content_free, null_bias
from promptsearch.scoring.ensemble import with_prior
from promptsearch.scoring.scorer import Scorer
from promptsearch.scoring.table import ScoreTable
from promptsearch.tasks.grading import GradedRows
from promptsearch.template import Template
from promptsearch.text.words import spaced_out


def rival(own: Bools, test: GradedRows, result: Bools, template: str | None = None) -> Control:
    return _control(own, test).model_copy(update={"lead": gain_of(result, own), "template": template})


def blind_controls(train: GradedRows | None, test: GradedRows, result: Bools) -> dict[str, Control]:
    """Those that use no language model."""
    if train is None:
        return {}
    texts, asked = ([spaced_out(" ".join(row.question)) for row in rows.examples] for rows in (train, test))
    guesses = naive_bayes(texts, [right[0] for right in train.right], asked)
    correct = np.array([guess in right for guess, right in zip(guesses, test.right, strict=True)])
    return {
        "majority": rival(test.right_if(train.commonest_answer()), test, result),
        "naive_bayes": rival(correct, test, result),
    }


def uniform_answers(
    test: GradedRows, result: Bools, seed: Bools | None, *, classifies: bool
) -> dict[str, Control]:
    """As many rows of each answer as the median answer has. Rarer answers are left out.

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
            result[sample], None if seed is None else seed[sample], test.part(sample)
        )
    }


class Blanks:
    """The templates with no input: what they answer by themselves, and the scores with that divided out."""

    def __init__(
        self,
        predictor: Predictor,
        scorer: Scorer,
        test: GradedRows,
        templates: Sequence[Template],
        baseline: Sequence[Template],
    ) -> None:
        """`templates` are the lines of the scores to be watched. The members come first."""
        self._predictor, self._test = predictor, test
        asked = [*predictor.ensemble.templates, *baseline]
        self._lines = [templates.index(each) for each in asked]
        rows = list(scorer.rows(asked, content_free(asked), predictor.space))
        self._exact = not any(row.shortlisted or row.bounded is not None for row in rows)
        self._bounded = any(row.bounded is not None for row in rows)
        self._null = null_bias(row.scores for row in rows)
        # Over a whole vocabulary, dividing by the bias would only bring up the rarest words.
        self._among = np.array(sorted({answer for right in test.right for answer in right}))
        taken_off = np.stack([predictor.biases[each] for each in asked]) if predictor.biases else 0
        self._shift = (taken_off - self._null)[:, self._among]
        self._guesses: list[list[int]] = []

    def watch(self, scores: Floats) -> None:
        ensemble = self._predictor.ensemble
        lines = scores[:, self._among][self._lines] + self._shift
        systems = [ensemble.merge(lines[: len(ensemble.weights)]), *lines[len(ensemble.weights) :]]
        self._guesses.append([int(self._among[each.argmax()]) for each in systems])

    def controls(self, result: Bools, table: ScoreTable) -> dict[str, Control]:
        """A score that is a bound, or tells only an order, gives no control."""
        predictor, test, found = self._predictor, self._test, {}
        if not self._bounded:
            merged = predictor.ensemble.merge(self._null[: len(predictor.ensemble.weights)])
            found["blanked_input"] = rival(
                test.right_if(int(with_prior(merged, predictor.prior).argmax())), test, result
            )
        if self._exact and not table.bounded and len(self._among) > 1:
            own, *seed = np.array(
                [np.isin(row, right) for row, right in zip(self._guesses, test.right, strict=True)]
            ).T
            is_seed = predictor.ensemble.templates == [predictor.seed_template]
            found["calibrated"] = _condition(own, seed[0] if seed and not is_seed else None, test)
        return found


def _condition(correct: Bools, seed: Bools | None, rows: GradedRows) -> Control:
    return _control(correct, rows).model_copy(
        update={"gain": None if seed is None else gain_of(correct, seed)}
    )


def _control(correct: Bools, rows: GradedRows) -> Control:
    macro = macro_accuracy(correct, [right[0] for right in rows.right])
    return Control(accuracy=correct.mean(), macro_accuracy=macro, rows=len(correct))
