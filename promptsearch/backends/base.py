"""What the rest of promptsearch knows about a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from promptsearch.backends.completions import Completion, Decoding
from promptsearch.choices import Scoring
from promptsearch.errors import ModelError
from promptsearch.records import Bools, Floats
from promptsearch.template import Cloze

Ability = Literal["score", "list words", "fill masks", "generate", "give gradients", "forget its weights"]
AnswerFirst = Literal["free", "costly", "impossible"]

MOST_ANSWERS_ONE_BY_ONE = 500


@dataclass(frozen=True, slots=True)
class Scored:
    """The log score of every answer in one cloze, and what was lost on the way."""

    scores: Floats
    truncated: bool = False
    has_unknown_tokens: bool = False
    bounded: Bools | None = None
    """The scores that are only upper bounds, since a server did not list their tokens."""
    shortlisted: bool = False
    """Whether some scores tell only an order."""
    dropped_shots: int = 0


class Memo(Protocol):
    """Where a back end keeps what its model computed. One key stands for one text."""

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The values that are known."""

    def store(self, values: Mapping[bytes, bytes]) -> None:
        """Keep a batch as soon as it is computed, so that a killed run loses no more than one."""

    def charge(self, usage: Mapping[str, int]) -> None:
        """Count a server's requests and tokens."""

    def keep_private(self) -> None:
        """From now on, take nothing from other runs and leave nothing to them."""

    def note(self, key: bytes, update: Callable[[bytes | None], bytes]) -> bytes:
        """Replace a value that is no query by what `update` makes of it, and return that."""


class Backend(Protocol):
    """A model behind two questions: how likely is each answer in this slot, and what would it write there?"""

    @property
    def name(self) -> str:
        """What `load_model` would be given to load it again."""

    @property
    def abilities(self) -> frozenset[Ability]:
        """`list words` stands for `vocabulary` and `word_vectors`; `fill masks`, for reading both sides."""

    @property
    def answer_first(self) -> AnswerFirst:
        """What it takes to score a slot that comes before an input. `costly` is a text for each answer."""

    def settings(self) -> dict[str, str]:
        """The options in force, for a run's record."""

    def scored_by(self, scoring: Scoring) -> "Backend":
        """The same model, scoring the answer's own tokens or the whole sentence."""

    def fingerprint(self) -> str:
        """A digest of the weights, their precision and the tokenizer, as far as they can be known."""

    def vocabulary(self) -> Sequence[str]:
        """The model's one-token words."""

    def word_vectors(self, words: Sequence[str]) -> Floats:
        """Each word's input embedding: the mean of its tokens'."""

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        """Each answer as the model sees it: equal if it cannot tell them apart, None if unwritable."""

    def count_texts(self, clozes: Sequence[Cloze], answers: tuple[str, ...]) -> list[int]:
        """The most texts that the model runs to score each cloze. One that it cannot score is refused."""

    def score(self, clozes: Sequence[Cloze], answers: tuple[str, ...], memo: Memo) -> Iterator[Scored]:
        """Score the clozes in order, lazily: together, their scores may not fit in memory."""

    def generate(self, clozes: Sequence[Cloze], decoding: Decoding, memo: Memo) -> list[Completion]:
        """What the model writes in each slot."""


class FillingBackend(Backend, Protocol):
    """A model that can `fill masks`."""

    def fill_blanks(self, texts: Sequence[Sequence[str]], memo: Memo) -> Floats:
        """Log scores by text, blank and word of the vocabulary. A text is the pieces around its blanks."""


class OpenBackend(Backend, Protocol):
    """A model whose weights are at hand. It can `give gradients` and `forget its weights`."""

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


def as_read(backend: Backend, cloze: Cloze, answers: tuple[str, ...]) -> Cloze:
    """The cloze without any text that the model never sees, and `ended` if one answer starts another.

    With no answers, the model is to write. A back end that lacks the method reads all and needs no end.
    """
    return getattr(backend, "as_read", lambda cloze, _: cloze)(cloze, answers)  # type: ignore[no-any-return]


def require(backend: Backend, ability: Ability, remedy: str) -> None:
    if not hasattr(backend, "abilities"):
        raise ModelError(
            f"A {type(backend).__name__} is not a back end. Give a model's name, or pass a "
            "transformers model to load_model first."
        )
    if ability not in backend.abilities:
        raise ModelError(f"The model {backend.name} cannot {ability}. {remedy}")
