"""The one test of whether rows support a change: an ensemble, a soft prompt, a prior, a best prompt."""

from collections.abc import Sequence

from promptsearch.metrics.paired import is_ahead
from promptsearch.metrics.ratios import Ratio
from promptsearch.records import Example
from promptsearch.scoring.answers import Answers
from promptsearch.tasks.grading import holds_its_answer

_FEWEST_ROWS_OF_A_KIND = 20


def has_ranks(answers: Answers) -> bool:
    """Tell whether answers were ranked by their scores, and the metric is accuracy."""
    is_accuracy = all((answer.gained, answer.possible) == (answer.correct, 1) for answer in answers)
    return is_accuracy and any(answer.rank for answer in answers)


def merit_of(answers: Answers) -> Ratio:
    """Give the mean reciprocal rank, to which a wrong row adds evidence too; without ranks, the metric."""
    return Ratio.of_rows(1 / answers.ranks, answers.units) if has_ranks(answers) else answers.ratio


def leads(new: Answers, old: Answers, rows: Sequence[Example], standard_errors: float) -> bool:
    """Tell whether the new answers are ahead by so many standard errors of the paired difference.

    They must also not be behind on the rows whose input does not hold the answer, since a lead that comes
    from copying says little about other rows.
    """
    recalled = [place for place, row in enumerate(rows) if not holds_its_answer(row)]
    if len(recalled) >= _FEWEST_ROWS_OF_A_KIND and is_ahead(
        merit_of(old.part(recalled)), merit_of(new.part(recalled)), 0
    ):
        return False
    return is_ahead(merit_of(new), merit_of(old), standard_errors)
