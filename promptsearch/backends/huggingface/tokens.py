"""From text to tokens, in such a way that a user's text is never taken for a control token."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import xxhash

from promptsearch.backends.notes import Notes
from promptsearch.errors import InputError
from promptsearch.records import Span
from promptsearch.text.words import is_unspaced

Ids = tuple[int, ...]
# Stands for the text before a blank, since some tokenizers treat the start of a text specially.
ANCHOR = "a"
_MOST_REMEMBERED = 500_000
_LIKE_A_CONTROL_TOKEN = re.compile(r"<\|\w+\|>")


class Located(NamedTuple):
    """Tokens, of which those from `first` to before `end` overlap the answer."""

    ids: Ids
    first: int
    end: int


class Tokens:
    """`opening` and `closing` are what the tokenizer puts around a text."""

    def __init__(self, tokenizer: Any, notes: Notes | None = None) -> None:
        self.tokenizer, self._notes = tokenizer, notes or Notes()
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._control_ids = frozenset(tokenizer.all_special_ids) - {self.unknown_id}
        self._after_a_blank: dict[str, Ids] = {}
        probe = tokenizer("a", return_special_tokens_mask=True)
        added = probe["special_tokens_mask"]
        self.opening: Ids = tuple(probe["input_ids"][: added.index(0)])
        self.closing: Ids = tuple(probe["input_ids"][len(added) - added[::-1].index(0) :])
        self._anchor: Ids = tuple(probe["input_ids"][len(self.opening) : len(added) - len(self.closing)])
        self._pieces: dict[Ids, str] = {}

    @cached_property
    def digest(self) -> bytes:
        """The vocabulary's. Cache keys hold token ids, so the rules for cutting text are already in them."""
        return xxhash.xxh3_128_digest(json.dumps(sorted(self.tokenizer.get_vocab().items())).encode())

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        return [ids for ids, _, _ in self._encode(texts, detailed=False)]

    def encode_with_words(self, texts: Sequence[str]) -> list[tuple[Ids, Ids]]:
        """Each text's tokens, and for each token the number of its word."""
        return [(ids, words) for ids, _, words in self._encode(texts, detailed=True)]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def piece(self, ids: Ids) -> str:
        """Give what tokens add to a text. At its start, some tokenizers would drop their blank."""
        if (known := self._pieces.get(ids)) is None:
            known = self.decode((*self._anchor, *ids))[len(self.decode(self._anchor)) :]
            if len(ids) == 1:
                self._pieces[ids] = known
        return known

    def after_a_blank(self, words: Sequence[str]) -> list[Ids]:
        """Give each word's tokens. They are remembered, since a run asks about one long list many times."""
        known = self._after_a_blank
        if len(known) > _MOST_REMEMBERED:
            known = self._after_a_blank = {}
        new = [word for word in words if word not in known]
        known.update(zip(new, self.encode([" " + word for word in new]), strict=True))
        return [known[word] for word in words]

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        """Give each answer's tokens after a blank, or None if one is unknown."""
        return [
            " ".join(map(str, ids)) if ids and self.unknown_id not in ids else None
            for ids in self.after_a_blank(answers)
        ]

    def whole_words(self) -> list[str]:
        """The words that are one token after a blank, in the vocabulary's order."""

        def find() -> dict[str, int]:
            words = self._decoded_words()
            encoded = self.after_a_blank([word for _, word in words])
            return {word: token for (token, word), ids in zip(words, encoded, strict=True) if ids == (token,)}

        tokens = self._notes.recall("whole words", find)
        self._after_a_blank.update((word, (token,)) for word, token in tokens.items())
        return list(tokens)

    def unspaced_words(self) -> list[str]:
        """The tokens in scripts without spaces, such as Chinese and Thai, where each may be a word."""
        return list(dict.fromkeys(word for _, word in self._decoded_words() if is_unspaced(word)))

    def control_tokens(self, text: str) -> list[str]:
        """Those that the text spells out: the tokenizer's own, and any in ChatML's manner."""
        added = self.tokenizer.added_tokens_decoder.values()
        special = [*self.tokenizer.all_special_tokens, *(token.content for token in added if token.special)]
        read_as_tokens = {token.content for token in added if not token.special}
        typed = [*(token for token in special if token in text), *_LIKE_A_CONTROL_TOKEN.findall(text)]
        return [token for token in dict.fromkeys(typed) if token not in read_as_tokens]

    def _decoded_words(self) -> list[tuple[int, str]]:
        tokenizer = self.tokenizer
        excluded = set(tokenizer.all_special_ids) | set(tokenizer.get_added_vocab().values())
        ids = sorted(set(tokenizer.get_vocab().values()) - excluded)
        decoded = (word.strip() for word in tokenizer.batch_decode([[token] for token in ids]))
        return [
            (token, word) for token, word in zip(ids, decoded, strict=True) if any(map(str.isalnum, word))
        ]

    def locate(self, lead: str, answers: Sequence[str], rest: str) -> list[Located]:
        """Each answer, tokenised in place between `lead` and `rest`."""
        # A space before the answer belongs to it, also where the tokenizer gives it a token of its own.
        start = len(lead.removesuffix(" "))
        filled = [lead + answer + rest for answer in answers]
        located = []
        if (lead, rest) == (" ", ""):
            located = [Located(ids, 0, len(ids)) for ids in self.after_a_blank(answers)]
        elif self.tokenizer.is_fast:
            for answer, (ids, spans, _) in zip(answers, self._encode(filled, detailed=True), strict=True):
                first = sum(end <= start for _, end in spans) if start else 0
                located.append(Located(ids, first, sum(begin < len(lead + answer) for begin, _ in spans)))
        else:
            [leading] = self.encode([lead[:start]])
            through = self.encode([lead + answer for answer in answers])
            for ids, prefix in zip(self.encode(filled), through, strict=True):
                located.append(Located(ids, shared_prefix(leading, ids), min(len(prefix), len(ids))))
        for answer, (_, first, end) in zip(answers, located, strict=True):
            if first >= end:
                raise InputError(f"The answer {answer!r} has no tokens under this model. Remove it.")
        return located

    def _encode(self, texts: Sequence[str], *, detailed: bool) -> list[tuple[Ids, list[Span], Ids]]:
        if not texts:
            return []
        batch = self.tokenizer(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=detailed,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return [
            self._as_text(ids, batch["offset_mapping"][number], batch.word_ids(number))
            if detailed
            else self._as_text(ids, [], [])
            for number, ids in enumerate(batch["input_ids"])
        ]

    def _as_text(self, ids: list[int], spans: list[Span], words: list[int]) -> tuple[Ids, list[Span], Ids]:
        """Spell out control tokens, which SentencePiece finds in plain text even when told not to."""
        if self._control_ids.isdisjoint(ids):
            return tuple(ids), spans, tuple(words)
        tokenizer = self.tokenizer
        pieces = [
            tokenizer.convert_tokens_to_ids(list(tokenizer.convert_ids_to_tokens(token)))
            if token in self._control_ids
            else [token]
            for token in ids
        ]
        origins = [place for place, piece in enumerate(pieces) for _ in piece] if spans else []
        return (
            tuple(token for piece in pieces for token in piece),
            [spans[place] for place in origins],
            tuple(words[place] for place in origins),
        )


def shared_prefix(one: Sequence[object], other: Sequence[object]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
