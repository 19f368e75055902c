"""From a cloze and a list of answers to the masked token sequences that score them all.

How an answer is cut into tokens depends only on the blank-delimited word around the slot, its frame.
So the answers are tokenised once per frame, and those that leave the same masks share one text.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from promptsearch.errors import InputError, ModelError, some
from promptsearch.records import Ints, Span
from promptsearch.template import Cloze

Ids = tuple[int, ...]
_MOST_CHARACTERS_PER_TOKEN = 100


class Frame(NamedTuple):
    """The blank before the slot's word, and that word's characters on each side of the slot."""

    blank: str
    left: str
    right: str


@dataclass(frozen=True, slots=True)
class AnswerGroup:
    """Answers that fill a frame with the same number of tokens between the same neighbours."""

    masked: Ids
    first_mask: int
    answers: Ints
    targets: Ints
    """One row per mask, one column per answer."""


@dataclass(frozen=True, slots=True)
class Layout:
    """One cloze as tokens: one text per group of answers."""

    before: Ids
    groups: tuple[AnswerGroup, ...]
    after: Ids
    truncated: bool = False

    def texts(self) -> list[Ids]:
        return [self.before + group.masked + self.after for group in self.groups]

    @property
    def longest(self) -> int:
        return len(self.before) + max(len(group.masked) for group in self.groups) + len(self.after)


class Masker:
    """Lays clozes out for one tokenizer, within the model's `most_tokens`."""

    def __init__(self, tokenizer: Any, most_tokens: int) -> None:
        if tokenizer.mask_token_id is None:
            raise ModelError("The tokenizer has no mask token. Use a masked model's own tokenizer.")
        self._tokenizer = tokenizer
        self._most_tokens = most_tokens
        self.mask_id: int = tokenizer.mask_token_id
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._control_ids = frozenset(tokenizer.all_special_ids) - {self.unknown_id}
        probe = tokenizer("a", return_special_tokens_mask=True)
        added = probe["special_tokens_mask"]
        self._opening = tuple(probe["input_ids"][: added.index(0)])
        self._closing = tuple(probe["input_ids"][len(added) - added[::-1].index(0) :])
        self._framed = lru_cache(maxsize=4)(self._groups_by_frame)

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        return [ids for ids, _ in self._encode(texts, offsets=False)]

    def whole_words(self) -> list[str]:
        """The words that are one token after a blank, in the vocabulary's order."""
        tokenizer = self._tokenizer
        excluded = set(tokenizer.all_special_ids) | set(tokenizer.get_added_vocab().values())
        ids = sorted(set(tokenizer.get_vocab().values()) - excluded)
        decoded = (word.strip() for word in tokenizer.batch_decode([[token] for token in ids]))
        words = [(token, word) for token, word in zip(ids, decoded, strict=True) if _is_word(word)]
        encoded = self.encode([" " + word for _, word in words])
        return [word for (token, word), again in zip(words, encoded, strict=True) if again == (token,)]

    def lay_out(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[Layout]:
        # Cutting a huge input first saves tokenising what could never fit.
        ceiling = self._most_tokens * _MOST_CHARACTERS_PER_TOKEN
        bounded = [cloze.with_inputs_cut(ceiling) if len(cloze.text) > ceiling else cloze for cloze in clozes]
        layouts = self._lay_out_whole(bounded, answers)
        return [
            layout if layout.longest <= self._most_tokens and short == cloze else self._cut(short, answers)
            for cloze, short, layout in zip(clozes, bounded, layouts, strict=True)
        ]

    def _lay_out_whole(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[Layout]:
        groups_of = self._framed(answers)
        parts = [_split_at_slot(cloze) for cloze in clozes]
        befores = self.encode([before for before, _, _ in parts])
        afters = self.encode([after for _, _, after in parts])
        return [
            Layout(self._opening + before, groups_of(frame), after + self._closing)
            for before, (_, frame, _), after in zip(befores, parts, afters, strict=True)
        ]

    def _cut(self, cloze: Cloze, answers: tuple[str, ...]) -> Layout:
        """Bisect for the longest inputs that leave room for the template and the longest answer."""
        best = None
        low, high = 1, max(end - start for start, end in cloze.inputs)
        while low <= high:
            middle = (low + high) // 2
            [layout] = self._lay_out_whole([cloze.with_inputs_cut(middle)], answers)
            if layout.longest <= self._most_tokens:
                best, low = layout, middle + 1
            else:
                high = middle - 1
        if best is None:
            raise InputError(
                f"The template {some([cloze.with_inputs_cut(0).text])} and the longest answer leave no room "
                f"for an input in the model's {self._most_tokens} tokens. Shorten them."
            )
        return Layout(best.before, best.groups, best.after, truncated=True)

    def _groups_by_frame(self, answers: tuple[str, ...]) -> Any:
        # A cache per answer list, since hashing the list for every cloze would be slow.
        return lru_cache(maxsize=256)(lambda frame: self._group(frame, answers))

    def _group(self, frame: Frame, answers: tuple[str, ...]) -> tuple[AnswerGroup, ...]:
        members: dict[tuple[Ids, int, Ids], list[tuple[int, Ids]]] = defaultdict(list)
        for index, (ids, first, end) in enumerate(self._locate(frame, answers)):
            if first >= end:
                raise InputError(f"The answer {answers[index]!r} has no tokens under this model. Remove it.")
            members[ids[:first], end - first, ids[end:]].append((index, ids[first:end]))
        return tuple(
            AnswerGroup(
                masked=left + (self.mask_id,) * width + right,
                first_mask=len(left),
                answers=np.array([index for index, _ in group]),
                targets=np.array([targets for _, targets in group]).T.copy(),
            )
            for (left, width, right), group in members.items()
        )

    def _locate(self, frame: Frame, answers: tuple[str, ...]) -> list[tuple[Ids, int, int]]:
        """Each filled frame's tokens, and the range of those that overlap the answer."""
        lead = frame.blank + frame.left
        # A lone space belongs to the answer, also where the tokenizer gives it a token of its own.
        start = 0 if lead == " " else len(lead)
        filled = [lead + answer + frame.right for answer in answers]
        if not self._tokenizer.is_fast:
            [leading] = self.encode([lead[:start]])
            through = self.encode([lead + answer for answer in answers])
            return [
                (ids, _shared_prefix(leading, ids), min(len(prefix), len(ids)))
                for ids, prefix in zip(self.encode(filled), through, strict=True)
            ]
        located = []
        for answer, (ids, spans) in zip(answers, self._encode(filled, offsets=True), strict=True):
            first = sum(end <= start for _, end in spans) if start else 0
            located.append((ids, first, sum(begin < len(lead) + len(answer) for begin, _ in spans)))
        return located

    def _encode(self, texts: Sequence[str], *, offsets: bool) -> list[tuple[Ids, list[Span]]]:
        if not texts:
            return []
        batch = self._tokenizer(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=offsets,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        spans = batch["offset_mapping"] if offsets else [[]] * len(texts)
        return [self._as_text(ids, each) for ids, each in zip(batch["input_ids"], spans, strict=True)]

    def _as_text(self, ids: list[int], spans: list[Span]) -> tuple[Ids, list[Span]]:
        """Spell out control tokens, which SentencePiece finds in plain text even when told not to."""
        if self._control_ids.isdisjoint(ids):
            return tuple(ids), spans
        tokenizer = self._tokenizer
        pieces = [
            tokenizer.convert_tokens_to_ids(list(tokenizer.convert_ids_to_tokens(token)))
            if token in self._control_ids
            else [token]
            for token in ids
        ]
        repeated = [span for span, each in zip(spans, pieces, strict=False) for _ in each]
        return tuple(token for each in pieces for token in each), repeated


def _split_at_slot(cloze: Cloze) -> tuple[str, Frame, str]:
    text, start, end = cloze.text, cloze.slot, cloze.slot
    while start > 0 and not text[start - 1].isspace():
        start -= 1
    while end < len(text) and not text[end].isspace():
        end += 1
    blank = max(start - 1, 0)
    return (
        text[:blank],
        Frame(text[blank:start], text[start : cloze.slot], text[cloze.slot : end]),
        text[end:],
    )


def _is_word(text: str) -> bool:
    return any(character.isalnum() for character in text)


def _shared_prefix(one: Ids, other: Ids) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
