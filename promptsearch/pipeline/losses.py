"""Warnings of what was lost between a row and its answer."""

from promptsearch.errors import counted, warn


def warn_of_losses(
    noun: str, truncated: int, with_unknown_tokens: int, bounded: int = 0, undecided: int = 0
) -> None:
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


def warn_of_replies(noun: str, unparsed: int, outside: int, unfinished: int) -> None:
    if unparsed:
        warn(f"No answer could be read from the reply in {counted(unparsed, noun)}.")
    if outside:
        warn(f"In {counted(outside, noun)} the answer has an unlisted label, or text that the input lacks.")
    if unfinished:
        warn(f"In {counted(unfinished, noun)} a reply ran into the task's max_tokens.")
