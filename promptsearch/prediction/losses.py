"""Warnings of what was lost between a row and its answer."""

from collections.abc import Iterable, Sequence

from promptsearch.backends.completions import Completion
from promptsearch.errors import InputError, ModelError, counted, some, warn
from promptsearch.scoring.answers import Judged
from promptsearch.scoring.scorer import RowScores

_LOSSES = {
    "dropped_shots": "Dropped demonstrations from {}, to fit the model.",
    "truncated": "Cut the end off the input of {}, to fit the model.",
    "unknown": "The tokenizer has no token for some of the text in {}.",
    "bounded": "In {} the server left an answer unlisted, so its score is a bound.",
    "undecided": "No prediction for {}, where the best score is such a bound. Choose answers that the model "
    "would write, in the case that it would use.",
    "inexact": "In {} some scores are NaN, since they missed the shortlist or a server left them unlisted. "
    "Give fewer --answers, or load the model with a larger --shortlist.",
    "unparsed": "No answer could be read from the reply in {}.",
    "lenient": "In {} the reply counted only once its answer was picked out or respelled. A program that "
    "wants a bare label, or bare JSON, would refuse it.",
    "ungraded": "The judge's verdict could not be read in {}. Those are left out of the score.",
    "outside": "In {} the answer has an unlisted label, or text that the input lacks.",
    "unfinished": "In {} a reply ran into the task's max_tokens.",
    "filtered": "The server's content filter cut short {}.",
    "thought": "In {} the model wrote only a thought, as in reasoning_content. Switch thinking off on the "
    "server, or raise --max-tokens.",
}


class NoAnswerError(ModelError, InputError):
    """The model or the template may be to blame."""


def warn_of_losses(noun: str, **counts: int) -> None:
    """Warn of each loss whose count is above zero."""
    for loss in filter(counts.get, _LOSSES):
        warn(_LOSSES[loss].format(counted(counts[loss], noun)))


def cut_fields(outcome: Completion | Judged | RowScores) -> dict[str, int]:
    """What a row lost to fit the model, for its line of output."""
    lost = {"truncated": outcome.truncated, "dropped_shots": outcome.dropped_shots}
    return {name: value for name, value in lost.items() if value}


def require_an_answer(noun: str, answers: Sequence[Judged]) -> None:
    """Refuse to give a score where no row has an answer, and say why any that lack one do."""
    unanswered = [answer for answer in answers if answer.output is None]
    if unanswered and len(unanswered) == len(answers):
        replies = [answer.reply for answer in answers if answer.reply is not None]
        sample = f" One reply was {some([next(filter(None, replies), '')])}." if replies else ""
        advice = "Check that the template asks for what is to be read, or try another model."
        raise NoAnswerError(
            f"No answer could be read in {'any of the ' * (len(answers) > 1)}{counted(len(answers), noun)}, "
            f"so there is no score.{sample} {' '.join(_causes(answers)) or advice}"
        )
    warn_of_causes(answer for answer in unanswered if answer.reply is not None)


def warn_of_causes(answers: Iterable[Judged]) -> None:
    for cause in _causes(answers):
        warn(f"Some replies could not be read. {cause}")


def _causes(answers: Iterable[Judged]) -> list[str]:
    """One of each kind. A cause may quote its reply after a colon."""
    return list({answer.cause.partition(":")[0]: answer.cause for answer in answers if answer.cause}.values())
