"""What all models that run in this process have in common: options, the cache and workers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from promptsearch.backends.base import Backend
from promptsearch.backends.huggingface.tokens import Tokens
from promptsearch.backends.notes import Notes
from promptsearch.backends.recall import Memo, Question, recall
from promptsearch.backends.remote import Copies
from promptsearch.choices import Scoring, Style
from promptsearch.errors import warn


@dataclass(frozen=True)
class Options:
    name: str
    frozen: bool
    """Whether no user holds the model, so that its weights need not be hashed at every call."""
    revision: str | None = None
    style: Style = "auto"
    shortlist: int | None = None
    copies: Copies | None = None
    notes: Notes = field(default_factory=Notes)
    """On the files that it was loaded from."""


@dataclass
class _Known:
    """What earlier calls have found out. The back ends that wrap one model in several ways share this."""

    has_warned: bool = False
    salt: bytes = b""
    weights_version: object = None
    weights_digest: str = ""
    twin: Any = None


class InProcess(Backend):
    _file_on_the_hub = "config.json"

    def __init__(self, tokens: Tokens, options: Options) -> None:
        self.name, self.copies = options.name, options.copies
        self._tokens, self._options = tokens, options
        self._scoring: Scoring = "slot"
        self._known = _Known()

    @abstractmethod
    def _digest(self) -> str:
        """Give the fingerprint, apart from any foreign code."""

    @abstractmethod
    def _salt(self, route: str) -> bytes:
        """Give all that a cache key holds besides the text."""

    @abstractmethod
    def _foreign_code(self) -> str | None:
        """Name any code in the model that a cache key cannot describe."""

    @abstractmethod
    def _placement(self) -> tuple[str, str]:
        """Name the device and the dtype."""

    def fingerprint(self) -> str:
        digest, altered_by = self._digest(), self._foreign_code()
        return f"{digest} with {altered_by}" if altered_by else digest

    def signature(self) -> bytes:
        """Give what is equal for models whose values can stand in for each other's."""
        return self._salt("")

    def settings(self) -> dict[str, str]:
        options, (device, dtype) = self._options, self._placement()
        chosen = {
            "device": "workers" if self.copies else device,
            "dtype": dtype,
            "scoring": self._scoring,
            "revision": options.revision,
            "style": options.style,
            "shortlist": options.shortlist,
            "altered_by": self._foreign_code(),
        }
        return {name: str(value) for name, value in chosen.items() if value is not None}

    @cached_property
    def commit(self) -> str | None:
        """On the hub, for a model that was loaded from there by its name."""
        if not self._options.frozen or Path(self.name).is_absolute():
            return None
        with suppress(ValueError):  # No name of the hub's, as an untrained model's.
            cached = try_to_load_from_cache(self.name, self._file_on_the_hub, revision=self._options.revision)
            return Path(cached).parent.name if isinstance(cached, str) else None
        return None

    def spell(self, answers: Sequence[str]) -> list[str | None]:
        return self._tokens.spell(answers)

    def _spread(
        self,
        method: Callable[..., Iterable[Mapping[Question, bytes]]],
        missing: list[Question],
        **options: object,
    ) -> Iterable[Mapping[Question, bytes]]:
        """What one of this model's methods yields, computed by the workers if there are any."""
        if self.copies is None:
            return method(missing, **options)
        return self.copies.map(self, method.__name__, options, missing)

    def _recall(
        self,
        memo: Memo,
        route: str,
        questions: Mapping[Question, bytes],
        compute: Callable[[list[Question]], Iterable[Mapping[Question, bytes]]],
    ) -> dict[Question, bytes]:
        if altered_by := self._foreign_code():
            memo.keep_private()
            if not self._known.has_warned:
                self._known.has_warned = True
                warn(
                    f"{self.name} has {altered_by}, whose effect cannot be known in advance. So the score "
                    "cache is not used, and every text runs in a plain forward pass."
                )
        self._known.salt = self._salt(route)
        return recall(memo, self._known.salt, questions, compute)
