"""A run's caps on requests and money. Room is reserved before a request is sent, so none can pass them."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptsearch.errors import InputError, PromptsearchError, counted
from promptsearch.idle import warn_of_idle

CAPS = ("max_requests", "max_cost", "prices")
_RESUME = "The cache has every reply so far: run the same again to go on."


class CapReachedError(PromptsearchError):
    """A run would have passed its `max_requests` or its `max_cost`."""


class Tokens(NamedTuple):
    read: float
    written: float


@dataclass
class Spending:
    """It is shared by all servers and threads of a run."""

    max_requests: int | None = None
    max_cost: float | None = None
    prices: Tokens | None = None
    """For a million tokens."""
    has_a_server: bool = False
    requests: int = 0
    money: float = 0.0
    _reserved: list[float] = field(default_factory=list)
    _changed: threading.Condition = field(default_factory=threading.Condition)

    def limit(self, settings: Mapping[str, Any]) -> None:
        """Take the caps among these settings. One that is set already stays, as a flag's over a recipe's."""
        requests, cost, prices = (settings.get(name) for name in CAPS)
        if requests is not None and not (isinstance(requests, int) and requests >= 1):
            raise InputError(f"--max-requests must be a whole number of 1 or more, not {requests!r}.")
        if cost is not None and not (isinstance(cost, int | float) and 0 < cost < math.inf):
            raise InputError(f"--max-cost must be an amount above 0, not {cost!r}.")
        self.max_requests, self.max_cost = self.max_requests or requests, self.max_cost or cost
        self.prices = self.prices or (None if prices is None else _read_prices(prices))

    def tighten(self, settings: Mapping[str, Any]) -> None:
        """Take the caps of a part of the run, where they are stricter. They then hold for the whole."""
        part = Spending()
        part.limit(settings)
        self.max_requests = min(filter(None, [self.max_requests, part.max_requests]), default=None)
        self.max_cost = min(filter(None, [self.max_cost, part.max_cost]), default=None)
        if part.prices:
            self.prices = Tokens(*map(max, self.prices or part.prices, part.prices))

    @property
    def caps(self) -> dict[str, Any]:
        """Those in force, as options."""
        values = (self.max_requests, self.max_cost, self.prices and list(self.prices))
        return {name: value for name, value in zip(CAPS, values, strict=True) if value}

    def warn_if_idle(self) -> None:
        """Call it when the work is done, since a server that only helps is opened on first use."""
        if not self.has_a_server:
            warn_of_idle(self.caps)

    def price_of(self, tokens: Tokens) -> float:
        read, written = self.prices or (0, 0)
        return (tokens.read * read + tokens.written * written) / 1e6

    def reserve(self, most: Tokens) -> None:
        """Count a request that takes at most these tokens. Those under way may yet leave room for it."""
        if self.max_cost and not self.prices:
            raise InputError("--max-cost needs the server's --prices, for a million tokens read and written.")
        price, cap = self.price_of(most), self.max_cost or math.inf
        with self._changed:
            self._changed.wait_for(
                lambda: not self._reserved or self.money + sum(self._reserved) + price <= cap
            )
            if self.requests >= (self.max_requests or math.inf):
                raise CapReachedError(
                    f"Stopped at --max-requests, after {counted(self.requests, 'request')}. {_RESUME}"
                )
            if self.money + price > cap:
                raise CapReachedError(
                    f"Stopped before --max-cost of {cap:g}, since {self.money:.4g} is spent and the next "
                    f"request could cost {price:.2g}. {_RESUME}"
                )
            self.requests += 1
            self._reserved.append(price)

    def settle(self, most: Tokens, taken: Tokens) -> None:
        with self._changed:
            self._reserved.remove(self.price_of(most))
            self.money += self.price_of(taken)
            self._changed.notify_all()


def _read_prices(prices: Any) -> Tokens:
    try:
        read, written = map(float, prices.split(",") if isinstance(prices, str) else prices)
    except (TypeError, ValueError):
        read = written = math.nan
    if not (min(read, written) >= 0 and 0 < read + written < math.inf):
        raise InputError(
            f"--prices cannot be {prices!r}. Give two: for a million tokens read, and written, as 0.15,0.6."
        )
    return Tokens(read, written)
