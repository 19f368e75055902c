"""Warnings of what was lost between a row and its answer."""

from collections.abc import Iterable, Sequence

from promptsearch.backends.completions import Completion
from promptsearch.errors import InputError, ModelError, counted, some, warn
from promptsearch.scoring.answers import Judged
from promptsearch.scoring.scorer import RowScores


class NoAnswerError(ModelError, InputError):
    """The model or the template may be to blame."""


def warn_of_losses(
    noun: str,
    truncated: int,
    with_unknown_tokens: int,
    bounded: int = 0,
    undecided: int = 0,
    *,
    dropped_shots: int = 0,
) -> None:
    if dropped_shots:
        warn(f"Dropped demonstrations from {counted(dropped_shots, noun)}, to fit the model.")
    if truncated:
        warn(f"Cut the end off the input of {counted(truncated, noun)}, to fit the model.")
    if with_unknown_tokens:
        warn(f"The tokenizer has no token for some of the text in {counted(with_unknown_tokens, noun)}.")
    if bounded:
        warn(f"In {counted(bounded, noun)} the server left an answer unlisted, so its score is a bound.")
    if undecided:
        warn(
            f"No prediction for {counted(undecided, noun)}, where the best score is such a bound. "
            "Choose answers that the model would write, in the case that it would use."
        )


def cut_fields(outcome: Completion | Judged | RowScores) -> dict[str, int]:
    """What a row lost to fit the model, for its line of output."""
    lost = {"truncated": outcome.truncated, "dropped_shots": outcome.dropped_shots}
    return {name: value for name, value in lost.items() if value}


def require_an_answer(noun: str, answers: Sequence[Judged]) -> None:
    """Refuse to give a score where no row has an answer, and say why any that lack one do."""
    unanswered = [each for each in answers if each.output is None]
    if unanswered and len(unanswered) == len(answers):
        replies = [each.reply for each in answers if each.reply is not None]
        sample = f" One reply was {some([next(filter(None, replies), '')])}." if replies else ""
        advice = "Check that the template asks for what is to be read, or try another model."
        raise NoAnswerError(
            f"No answer could be read in {'any of the ' * (len(answers) > 1)}{counted(len(answers), noun)}, "
            f"so there is no score.{sample} {' '.join(_causes(answers)) or advice}"
        )
    warn_of_causes(each for each in unanswered if each.reply is not None)


def warn_of_causes(answers: Iterable[Judged]) -> None:
    for cause in _causes(answers):
        warn(f"Some replies could not be read. {cause}")


def _causes(answers: Iterable[Judged]) -> list[str]:
    """One of each kind. A cause may quote its reply after a colon."""
    return list({each.cause.partition(":")[0]: each.cause for each in answers if each.cause}.values())


def warn_of_replies(noun: str, unparsed: int, outside: int, unfinished: int) -> None:
    if unparsed:
        warn(f"No answer could be read from the reply in {counted(unparsed, noun)}.")
    if outside:
        warn(f"In {counted(outside, noun)} the answer has an unlisted label, or text that the input lacks.")
    if unfinished:
        warn(f"In {counted(unfinished, noun)} a reply ran into the task's max_tokens.")
