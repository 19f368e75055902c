"""What lies between one run and its back ends: the cache, the count of queries, the budget and progress."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from promptsearch.attempts import STAMP_BYTES, Attempt
from promptsearch.errors import warn
from promptsearch.records import Progress, no_progress
from promptsearch.scoring.cache import MemoryCache, ScoreCache


class _OverBudgetError(Exception):
    pass


class Meter:
    """A back end's `Memo`. Every text that it is about to run passes through here first.

    `queries` counts the texts that a model ran, `cached` those that earlier runs spared it, and `usage` a
    server's requests and tokens, or the further queries that tuning took.
    """

    def __init__(
        self, cache: ScoreCache | MemoryCache, progress: Progress = no_progress, budget: int | None = None
    ) -> None:
        self.cache, self.progress = cache, progress
        self.queries = self.cached = 0
        self.usage: Counter[str] = Counter()
        self._budget = self._allowed = math.inf if budget is None else budget
        self._asked: set[bytes] = set()
        self._spared: set[bytes] = set()
        self._computed: set[bytes] = set()
        self._asides: list[Meter] = []
        self._stage: tuple[str, int, int] | None = None
        self._is_private = self._enforces = self._has_begun = False

    @property
    def asked(self) -> int:
        """The distinct texts asked about so far, cached or not."""
        return len(self._asked)

    @property
    def left(self) -> float:
        """What is left of the budget, or of the share that `limited` allows."""
        return self._allowed - self.asked

    @property
    def spent(self) -> dict[str, int]:
        spent = Counter(self.usage)
        for part in (
            {"queries": self.queries, "cached": self.cached},
            *(meter.spent for meter in self._asides),
        ):
            spent.update(part)
        return dict(spent)

    def aside(self) -> "Meter":
        """Give a meter for a helper. What it spends counts here, but not against the budget."""
        self._asides.append(meter := Meter(self.cache))
        meter._computed = self._computed  # What one of them ran is no gift of an earlier run to the other.
        return meter

    def add(self, other: "Meter") -> None:
        """Count what another meter has spent as this one's too."""
        self.queries, self.cached = self.queries + other.queries, self.cached + other.cached
        self.usage.update(other.usage)

    def pretend(self, keys: Iterable[bytes]) -> None:
        """Count texts as asked about that have no entry in the cache, as those of a dry run or of tuning."""
        self._asked.update(keys)

    @contextmanager
    def limited(self, texts: float) -> Iterator[None]:
        """Leave at most this much of the budget, for a while."""
        before, self._allowed = self._allowed, min(self._allowed, self.asked + texts)
        try:
            yield
        finally:
            self._allowed = before

    @contextmanager
    def within_budget(self, component: str, texts: float = math.inf) -> Iterator[None]:
        """End the block, with a warning, before a component asks for more than these texts or the budget."""
        before = self._enforces, self._budget
        self._enforces, self._budget = True, min(self._budget, self.asked + texts)
        try:
            with self.limited(texts):
                yield
        except _OverBudgetError:
            warn(f"The {component} asked for more texts than the budget has left, and was stopped.")
        finally:
            self._enforces, self._budget = before

    @contextmanager
    def stage(self, name: str, texts: int) -> Iterator[None]:
        """Report progress towards about this many new texts."""
        self._stage = (name, self.asked, texts)
        self._report()
        try:
            yield
        finally:
            self._stage = None
        self.progress(name, texts, texts)

    def fetch(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        if self._enforces and self.asked + len(set(keys) - self._asked) > self._budget:
            raise _OverBudgetError
        found = self.cache.get(keys)
        spared = found.keys() - self._asked - self._computed
        self.cached += len(spared)
        self._spared |= spared
        self._asked.update(found)
        self._report()
        return found

    def store(self, values: Mapping[bytes, bytes]) -> None:
        self.cache.put(values)
        self.queries += len(values)
        # A server is asked again where an earlier run's reply is in doubt.
        self.cached -= len(self._spared.intersection(values))
        self._spared.difference_update(values)
        self._asked.update(values)
        self._computed.update(values)
        self._report()

    def renew(self, values: Mapping[bytes, bytes]) -> None:
        self.cache.put(values)

    def charge(self, usage: Mapping[str, int]) -> None:
        self.usage.update(usage)

    def keep_private(self) -> None:
        if not self._is_private:
            self._is_private, self.cache = True, ScoreCache(gigabytes=0)

    def note(self, key: bytes, update: Callable[[bytes | None], bytes]) -> bytes:
        if (value := update(known := self.cache.get([key]).get(key))) != known:
            self.cache.put({key: value})
        return value

    def begin(self, key: bytes, attempt: Attempt) -> set[bytes]:
        if self._has_begun or not attempt.has_an_end:
            return set()
        self._has_begun = True
        stamps = self.note(key, lambda earlier: (earlier or b"") + attempt.stamp)
        attempt.at_finish.append(partial(self.cache.forget, key))
        return {stamps[start : start + STAMP_BYTES] for start in range(0, len(stamps), STAMP_BYTES)}

    def _report(self) -> None:
        if self._stage is not None:
            name, asked_before, total = self._stage
            self.progress(name, min(self.asked - asked_before, total), total)
