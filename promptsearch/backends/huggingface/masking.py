"""From a cloze and a list of answers to the masked token sequences that score them all.

How an answer is cut into tokens depends only on the blank-delimited word around the slot, its frame.
So the answers are tokenised once per frame, and those that leave the same masks share one text.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from promptsearch.backends.huggingface.fitting import Cut, fit
from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError
from promptsearch.records import Ints


@dataclass(frozen=True, slots=True)
class AnswerGroup:
    """Answers that fill a frame with the same number of tokens between the same neighbours."""

    masked: Ids
    answers: Ints
    targets: Ints
    """One row per mask, one column per answer."""


@dataclass(frozen=True, slots=True)
class Layout:
    """One cloze as tokens: one text per group of answers."""

    before: Ids
    groups: tuple[AnswerGroup, ...]
    after: Ids
    cut: Cut = field(default_factory=Cut)

    def texts(self) -> list[Ids]:
        return [self.before + group.masked + self.after for group in self.groups]

    @property
    def longest(self) -> int:
        return len(self.before) + max(len(group.masked) for group in self.groups) + len(self.after)


class Masker:
    """Lays clozes out for one tokenizer, within the model's `most_tokens`."""

    def __init__(self, tokens: Tokens, most_tokens: int) -> None:
        if tokens.tokenizer.mask_token_id is None:
            raise ModelError("The tokenizer has no mask token. Use a masked model's own tokenizer.")
        self._tokens = tokens
        self._most_tokens = most_tokens
        self.mask_id: int = tokens.tokenizer.mask_token_id
        self._framed = lru_cache(maxsize=4)(self._groups_by_frame)

    def lay_out(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[Layout]:
        tokens, groups_of = self._tokens, self._framed(answers)

        def whole(cloze: Cloze) -> Layout:
            text_before, lead, rest, text_after = _split_at_slot(cloze)
            before, after = tokens.encode([text_before, text_after])
            return Layout(tokens.opening + before, groups_of(lead, rest), after + tokens.closing)

        fitted = (fit(cloze, whole, lambda layout: layout.longest, self._most_tokens) for cloze in clozes)
        return [replace(layout, cut=cut) if any(cut) else layout for layout, cut in fitted]

    def around_blanks(self, pieces: Sequence[str]) -> Ids:
        """With a mask between each two pieces."""
        ids = self._tokens.opening + self._joined(pieces)
        if len(ids) + len(self._tokens.closing) > self._most_tokens:
            raise ModelError(
                f"A text with blanks exceeds the model's {self._most_tokens} tokens. Shorten it."
            )
        return ids + self._tokens.closing

    def with_inputs_masked(self, cloze: Cloze, layout: Layout) -> Layout:
        """Give the cloze's layout with a mask for each input, and with no demonstrations."""
        cloze = cloze.without_shots(len(cloze.shots))
        before, _, _, after = _split_at_slot(cloze)

        def masked(start: int, end: int) -> Ids:
            spans = [(max(first, start), min(last, end)) for first, last in cloze.inputs]
            bounds = [start, *(edge for span in spans if span[0] < span[1] for edge in span), end]
            pieces = [cloze.text[one:other] for one, other in zip(bounds[::2], bounds[1::2], strict=True)]
            return self._joined([*map(str.rstrip, pieces[:-1]), pieces[-1]])

        opened, closed = masked(0, len(before)), masked(len(cloze.text) - len(after), len(cloze.text))
        return Layout(self._tokens.opening + opened, layout.groups, closed + self._tokens.closing)

    def _joined(self, pieces: Sequence[str]) -> Ids:
        first, *others = self._tokens.encode(pieces)
        return first + tuple(token for piece in others for token in (self.mask_id, *piece))

    def _groups_by_frame(self, answers: tuple[str, ...]) -> Any:
        # A cache per answer list, since hashing the list for every cloze would be slow.
        return lru_cache(maxsize=256)(lambda lead, rest: self._group(lead, answers, rest))

    def _group(self, lead: str, answers: tuple[str, ...], rest: str) -> tuple[AnswerGroup, ...]:
        members: dict[tuple[Ids, int, Ids], list[tuple[int, Ids]]] = defaultdict(list)
        for index, (ids, first, end) in enumerate(self._tokens.locate(lead, answers, rest)):
            members[ids[:first], end - first, ids[end:]].append((index, ids[first:end]))
        return tuple(
            AnswerGroup(
                masked=left + (self.mask_id,) * width + right,
                answers=np.array([index for index, _ in group]),
                targets=np.array([targets for _, targets in group]).T.copy(),
            )
            for (left, width, right), group in members.items()
        )


def _split_at_slot(cloze: Cloze) -> tuple[str, str, str, str]:
    """Give the text before the frame, the frame's parts on each side of the slot, and the text after it."""
    text, start, end = cloze.text, cloze.slot, cloze.slot
    while start > 0 and not text[start - 1].isspace():
        start -= 1
    while end < len(text) and not text[end].isspace():
        end += 1
    blank = max(start - 1, 0)  # The frame begins with the blank before its word.
    return text[:blank], text[blank : cloze.slot], text[cloze.slot : end], text[end:]
