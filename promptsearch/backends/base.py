"""What the rest of promptsearch knows about a model."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from promptsearch.backends.completions import Completion, Decoding
from promptsearch.backends.recall import Memo, as_bytes, as_floats, recall
from promptsearch.choices import Scoring
from promptsearch.cloze import Cloze
from promptsearch.errors import ModelError
from promptsearch.records import Bools, Floats
from promptsearch.spending import Tokens

Ability = Literal[
    "score",
    "list words",
    "fill masks",
    "generate",
    "chat",
    "call tools",
    "give gradients",
    "forget its weights",
    "tune soft prompts",
    "debias",
    "compare sentences",
    "embed",
    "give vectors",
    "show its layers",
]
AnswerFirst = Literal["free", "costly", "impossible"]

MOST_ANSWERS_ONE_BY_ONE = 500
_CLOZES_PER_BATCH = 32


@dataclass(frozen=True, slots=True)
class Scored:
    """The log score of every answer in one cloze, and what was lost on the way."""

    scores: Floats
    truncated: bool = False
    has_unknown_tokens: bool = False
    bounded: Bools | None = None
    """The scores that are only upper bounds, since a server did not list their tokens."""
    shortlisted: Bools | None = None
    """The scores that missed the shortlist, and so tell only an order."""
    dropped_shots: int = 0
    reply: Completion | None = None
    """Where the answer was read from a reply. The scores are then only a vote."""
    withheld: Completion | None = None
    """The reply that should have listed the scores, if a filter or an endless thought kept them back."""
    usage: Tokens | None = None
    """As a server counted them, if it did."""


class Backend(ABC):
    """A model behind two questions: how likely is each answer in this slot, and what would it write there?

    For a model that `load_model` cannot open, subclass it with a `name`, a `fingerprint`, and `logprobs` or
    `write` or both. Caching, counting and the budget come with it. Try `promptsearch.testing.check_backend`.
    One that reads `cloze.messages` says so with `abilities = frozenset({"chat"})`.
    """

    name: str
    abilities: frozenset[Ability] = frozenset()
    """`list words` stands for `vocabulary` and `word_vectors`; `fill masks`, for reading both sides."""

    def __init_subclass__(cls) -> None:
        methods: dict[Ability, str] = {"score": "logprobs", "generate": "write"}
        cls.abilities |= {
            ability for ability, name in methods.items() if getattr(cls, name) != vars(Backend)[name]
        }

    @abstractmethod
    def fingerprint(self) -> str:
        """Give a text that changes whenever the scores would, such as a digest of the weights."""

    def logprobs(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> ArrayLike:
        """Give the logprob of each answer between `before` and `after`, with a line for each cloze."""
        raise ModelError(f"The model {self.name} cannot score.")

    def write(self, cloze: Cloze, decoding: Decoding) -> str:
        """Give the text that the model puts in the slot."""
        raise ModelError(f"The model {self.name} cannot generate.")

    # The rest is not public. Our own back ends replace it.

    answer_first: AnswerFirst = "free"
    """What it takes to score a slot that comes before an input. `costly` is a text for each answer."""
    takes_instructions = False
    """Whether it was trained to answer a question, and not only to go on with a text."""

    @property
    def has_styles(self) -> bool:
        """Whether a template can be put to it both as a cloze and as an instruction."""
        return False

    @property
    def takes_a_shortlist(self) -> bool:
        """Whether each answer takes a text, so that of a long list only some are scored exactly."""
        return False

    @property
    def takes_a_system_message(self) -> bool:
        """Whether messages may open with one. Gemma 2's chat template refuses it."""
        return True

    @property
    def takes_a_reply_start(self) -> bool:
        """Whether messages may end in the start of the assistant's reply."""
        return True

    def settings(self) -> dict[str, str]:
        """Give the options in force, for a run's record."""
        return {"back_end": type(self).__qualname__} | (
            {} if "score" in self.abilities else {"scoring": "reply"}
        )

    def scored_by(self, scoring: Scoring) -> "Backend":
        """Give the same model, judged by the answer's own tokens, by the whole sentence or by its reply."""
        if scoring == "reply" and "generate" in self.abilities:
            other = copy.copy(self)
            other.abilities = self.abilities - {"score"}
            return other
        if scoring != "slot":
            raise ModelError(f"The model {self.name} has one way to score. Drop --scoring.")
        return self

    def vocabulary(self) -> Sequence[str]:
        raise ModelError(f"The model {self.name} does not list its words.")

    def word_vectors(self, words: Sequence[str]) -> Floats:
        """Give each word's input embedding: the mean of its tokens'."""
        raise ModelError(f"The model {self.name} has no embeddings of words.")

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        """Give each answer as the model sees it: equal if it cannot tell them apart, None if unwritable."""
        return [answer.strip() or None for answer in answers]

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        """Give the most texts that the model runs to score each cloze, and refuse one that it cannot."""
        return [1] * len(clozes)

    def count_tokens(self, cloze: Cloze) -> int | None:
        """Give the tokens that it reads before it writes in the slot, if it has a tokenizer at hand."""
        return None

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        """Score the clozes in order, lazily: together, their scores may not fit in memory."""

        def compute(missing: list[Cloze]) -> Iterator[dict[Cloze, bytes]]:
            values = np.asarray(self.logprobs(missing, answers), float)
            if values.shape != (len(missing), len(answers)) or not np.isfinite(values).all():
                raise ModelError(f"{self.name} must give a finite logprob for each cloze and answer.")
            yield dict(zip(missing, map(as_bytes, values), strict=True))

        for start in range(0, len(clozes), _CLOZES_PER_BATCH):
            stored = self._recalled(answers, clozes[start : start + _CLOZES_PER_BATCH], compute, memo)
            yield from (Scored(as_floats(scores)) for scores in stored)

    def generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        """Give what the model writes in each slot."""

        def compute(missing: list[Cloze]) -> Iterator[dict[Cloze, bytes]]:
            for cloze in missing:
                reply = Completion(self.write(cloze, decoding), None, None, "stop", ended_by_itself=True)
                yield {cloze: reply.stopped(decoding).to_bytes()}

        return list(
            map(Completion.from_bytes, self._recalled(("reply", decoding.key()), clozes, compute, memo))
        )

    def _recalled(self, asked: object, clozes: Sequence[Cloze], compute: Any, memo: Memo) -> list[bytes]:
        if not (fingerprint := self.fingerprint()) or not isinstance(fingerprint, str):
            raise ModelError(f"The fingerprint of {self.name} must be a text, since the cache goes by it.")
        salt = ascii((type(self).__qualname__, self.name, fingerprint, asked)).encode()
        stored = recall(memo, salt, {cloze: ascii(cloze).encode() for cloze in clozes}, compute)
        return [stored[cloze] for cloze in clozes]


class FillingBackend(Protocol):
    """A model that can `fill masks`."""

    def fill_blanks(self, texts: Sequence[Sequence[str]], memo: Memo) -> Floats:
        """Log scores by text, blank and word of the vocabulary. A text is the pieces around its blanks."""


class VectorBackend(Protocol):
    """A model that can `give vectors`."""

    def vectors(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        """Give as `scores` the vector that each cloze's scores are read from, which scoring has cached."""


class Layers(NamedTuple):
    """One cloze as each layer has it. The first line of each array is for the embeddings."""

    logprobs: Floats
    """Among the answers, by the logit lens."""
    states: Floats
    """At the slot."""


class LayeredBackend(Protocol):
    """A model that can `show its layers`."""

    def layers(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Layers]: ...


class OpenBackend(Protocol):
    """A model whose weights are at hand. It can `give gradients` and `forget its weights`."""

    def vocabulary(self) -> Sequence[str]: ...

    def word_gains(self, questions: Sequence[tuple[Cloze, str]], words: Sequence[str], memo: Memo) -> Floats:
        """The estimated rise in the answers' summed log scores if a word became another.

        It has a line for each of `words`, which are of the vocabulary, and a column for each word of that.
        """

    def unspaced_words(self) -> list[str]:
        """The words that are one token where no blank comes before them, as in Chinese."""

    def control_tokens(self, text: str) -> list[str]:
        """The control tokens that are typed in the text. The model gets them as plain text."""

    def randomised(self, seed: int) -> Backend:
        """The same architecture and tokenizer, untrained."""


@lru_cache(maxsize=8)
def overlapping(answers: tuple[str, ...]) -> tuple[str, ...]:
    """The answers whose letters start another's or are started by another's. Their tokens may be too.

    Read from left to right, the longer one is never likelier than its own start, unless the end is scored.
    A long list of single words is a vocabulary, which LAMA's protocol scores with no end.

    >>> overlapping(("Kansas City", "Ohio", "Kansas"))
    ('Kansas', 'Kansas City')
    """
    if len(answers) > MOST_ANSWERS_ONE_BY_ONE and not any(" " in answer for answer in answers):
        return ()
    found: dict[str, None] = {}
    start = None
    for answer in sorted(answers, key=str.casefold):
        if start is not None and answer.casefold().startswith(start.casefold()):
            found |= {start: None, answer: None}
        else:
            start = answer
    return tuple(found)


def as_read(backend: Backend, cloze: Cloze, answers: tuple[str, ...]) -> Cloze:
    """The cloze without any text that the model never sees, and `ended` if one answer starts another.

    With no answers, the model is to write. A back end that lacks the method reads all and needs no end.
    """
    return getattr(backend, "as_read", lambda cloze, _: cloze)(cloze, answers)  # type: ignore[no-any-return]


def answers_by_reply(backend: Backend, *, chat: bool) -> bool:
    """Whether its answer to a text, or to messages, is read from its reply and not from logprobs."""
    if (asked := getattr(backend, "answers_by_reply", None)) is not None:
        return bool(asked(chat=chat))
    return "score" not in backend.abilities and "generate" in backend.abilities


def with_revision(backend: Backend) -> str:
    """Give its name, as NAME@REVISION if it is one of a model's checkpoints."""
    revision = backend.settings().get("revision")
    return f"{backend.name}@{revision}" if revision else backend.name


def is_served(backend: Backend) -> bool:
    return getattr(backend, "is_served", False)


def require(backend: Backend, ability: Ability, remedy: str) -> None:
    if isinstance(backend, type) or not hasattr(backend, "abilities"):
        raise ModelError(
            f"A {type(backend).__name__} is not a back end. Give a model's name, or pass a "
            "transformers model to load_model first."
        )
    if ability not in backend.abilities:
        raise ModelError(f"The model {backend.name} cannot {ability}. {remedy}")
