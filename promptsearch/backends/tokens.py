"""From text to tokens, in such a way that a user's text is never taken for a control token."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from promptsearch.errors import InputError, some
from promptsearch.records import Span
from promptsearch.template import Cloze

Ids = tuple[int, ...]
Layout = TypeVar("Layout")
_MOST_CHARACTERS_PER_TOKEN = 100


class Located(NamedTuple):
    """Tokens, of which those from `first` to before `end` overlap the answer."""

    ids: Ids
    first: int
    end: int


class Tokens:
    """`opening` and `closing` are what the tokenizer puts around a text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.unknown_id: int | None = tokenizer.unk_token_id
        self._control_ids = frozenset(tokenizer.all_special_ids) - {self.unknown_id}
        probe = tokenizer("a", return_special_tokens_mask=True)
        added = probe["special_tokens_mask"]
        self.opening: Ids = tuple(probe["input_ids"][: added.index(0)])
        self.closing: Ids = tuple(probe["input_ids"][len(added) - added[::-1].index(0) :])

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        return [ids for ids, _, _ in self._encode(texts, detailed=False)]

    def encode_with_words(self, texts: Sequence[str]) -> list[tuple[Ids, Ids]]:
        """Each text's tokens, and for each token the number of its word."""
        return [(ids, words) for ids, _, words in self._encode(texts, detailed=True)]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def whole_words(self) -> list[str]:
        """The words that are one token after a blank, in the vocabulary's order."""
        tokenizer = self.tokenizer
        excluded = set(tokenizer.all_special_ids) | set(tokenizer.get_added_vocab().values())
        ids = sorted(set(tokenizer.get_vocab().values()) - excluded)
        decoded = (word.strip() for word in tokenizer.batch_decode([[token] for token in ids]))
        words = [(token, word) for token, word in zip(ids, decoded, strict=True) if _is_word(word)]
        encoded = self.encode([" " + word for _, word in words])
        return [word for (token, word), again in zip(words, encoded, strict=True) if again == (token,)]

    def locate(self, lead: str, answers: Sequence[str], rest: str) -> list[Located]:
        """Each answer, tokenised in place between `lead` and `rest`."""
        # A space before the answer belongs to it, also where the tokenizer gives it a token of its own.
        start = len(lead.removesuffix(" "))
        filled = [lead + answer + rest for answer in answers]
        located = []
        if self.tokenizer.is_fast:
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
        origins = [place for place, each in enumerate(pieces) for _ in each] if spans else []
        return (
            tuple(token for each in pieces for token in each),
            [spans[place] for place in origins],
            tuple(words[place] for place in origins),
        )


def fit(
    cloze: Cloze, lay_out: Callable[[Cloze], Layout], length: Callable[[Layout], int], most_tokens: int
) -> tuple[Layout, bool]:
    """The layout with the longest inputs that fit, and whether they had to be cut."""
    # Cutting a huge input first saves tokenising what could never fit.
    short = cloze.with_inputs_cut(most_tokens * _MOST_CHARACTERS_PER_TOKEN)
    if length(whole := lay_out(short)) <= most_tokens:
        return whole, short != cloze
    best = None
    low, high = 1, max((end - start for start, end in short.inputs), default=0)
    while low <= high:
        middle = (low + high) // 2
        if length(layout := lay_out(short.with_inputs_cut(middle))) <= most_tokens:
            best, low = layout, middle + 1
        else:
            high = middle - 1
    if best is None:
        fewer = ", or use fewer --shots" if cloze.start else ""
        raise InputError(
            f"The template {some([cloze.with_inputs_cut(0).text])} and the longest answer leave no room "
            f"for an input in the model's {most_tokens} tokens. Shorten them{fewer}."
        )
    return best, True


def shared_prefix(one: Sequence[object], other: Sequence[object]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _is_word(text: str) -> bool:
    return any(character.isalnum() for character in text)
