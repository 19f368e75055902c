"""Making a cloze fit a model's window: demonstrations go first, and only then the end of the inputs."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from promptsearch.backends.base import Scored
from promptsearch.backends.completions import Completion
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, some

Layout = TypeVar("Layout")
Outcome = TypeVar("Outcome", Scored, Completion)
MOST_CHARACTERS_PER_TOKEN = 100
_WITHOUT_A_LIMIT = 1_000_000
# The usual name, and those of MPT, Whisper and LED.
_NAMES_OF_A_WINDOW = (
    "max_position_embeddings",
    "max_seq_len",
    "max_target_positions",
    "max_encoder_position_embeddings",
)


class Cut(NamedTuple):
    """What a cloze lost."""

    truncated: bool = False
    dropped_shots: int = 0

    def of(self, outcome: Outcome) -> Outcome:
        """The outcome, marked with these losses besides its own."""
        if not any(self):
            return outcome
        dropped = max(outcome.dropped_shots, self.dropped_shots)
        return replace(outcome, truncated=outcome.truncated or self.truncated, dropped_shots=dropped)


def most_tokens(model: Any, tokenizer: Any) -> int:
    """Give how many tokens a transformers model reads at once. With None for the model, ask the tokenizer."""
    limits = [tokenizer.model_max_length, _WITHOUT_A_LIMIT]
    if model is not None:
        limits += [getattr(model.config.get_text_config(), name, None) for name in _NAMES_OF_A_WINDOW]
        table = dict(model.base_model.named_modules()).get("embeddings.position_embeddings")
        if (padding := getattr(table, "padding_idx", None)) is not None:
            # RoBERTa's family starts counting positions after the padding index.
            limits.append(model.config.get_text_config().max_position_embeddings - padding - 1)
    # XLNet has no limit, and says so with -1.
    return int(min(limit for limit in limits if limit is not None and limit > 0))


def fit(
    cloze: Cloze, lay_out: Callable[[Cloze], Layout], length: Callable[[Layout], int], most_tokens: int
) -> tuple[Layout, Cut]:
    """Lay out as much of the cloze as fits. The first demonstration is the first to go."""
    most_characters = most_tokens * MOST_CHARACTERS_PER_TOKEN

    def if_it_fits(shorter: Cloze) -> Layout | None:
        # The first test saves tokenising what could never fit.
        if any(end - start > most_characters for start, end in shorter.inputs):
            return None
        return layout if length(layout := lay_out(shorter)) <= most_tokens else None

    if (whole := if_it_fits(cloze)) is not None:
        return whole, Cut()
    shots = len(cloze.shots)
    dropped = bisect_left(
        range(shots + 1), True, 1, key=lambda count: if_it_fits(cloze.without_shots(count)) is not None
    )
    if dropped <= shots:
        return lay_out(cloze.without_shots(dropped)), Cut(dropped_shots=dropped)
    alone = cloze.without_shots(shots)
    longest = min(most_characters, max((end - start for start, end in alone.inputs), default=0))
    too_long = bisect_left(
        range(longest + 1), True, 1, key=lambda size: if_it_fits(alone.with_inputs_cut(size)) is None
    )
    if too_long == 1:
        raise InputError(
            f"The template {some([alone.with_inputs_cut(0).text])} and the longest answer leave no room "
            f"for an input in the model's {most_tokens} tokens. Shorten them."
        )
    return lay_out(alone.with_inputs_cut(too_long - 1)), Cut(True, shots)
