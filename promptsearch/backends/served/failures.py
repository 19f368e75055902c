"""How a request can fail, and which failures are waited out."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress

import tenacity

from promptsearch.errors import ModelError, OutageError, warn

_RETRIES = 4
_SECONDS_OF_PATIENCE = 300
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 30.0
# Gemini says it in the body, as "retry in 59.9s" and as a retryDelay.
_WAIT_IN_BODY = re.compile(r"(?i)(?:retry in |try again in |retryDelay\W+)(\d+(?:\.\d+)?) ?s")


class RefusedError(ModelError):
    """The server does not take this kind of request. `reason` has its own words, and any field it blames."""

    may_be_billed = False

    def __init__(self, message: str, status: int, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class PassingError(OutageError):
    """The same request may succeed later: the server is busy, limits its rate, or cannot be reached."""

    def __init__(self, message: str, status: int | None = None, seconds: float | None = None) -> None:
        super().__init__(message)
        self.status, self.seconds = status, seconds
        self.may_be_billed = status is None


def asked_wait(headers: Mapping[str, str], body: str) -> float | None:
    """Give the seconds that a server asks a client to wait."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    return float(found[1]) if (found := _WAIT_IN_BODY.search(body)) else None


def retrying(abandoned: threading.Event) -> tenacity.Retrying:
    """A rate limit is waited out for some minutes, and any other passing failure is tried a few times."""
    failures: list[PassingError] = []

    def wait(state: tenacity.RetryCallState) -> float:
        failures.append(failure := state.outcome.exception())  # type: ignore[union-attr, arg-type]
        assert isinstance(failure, PassingError)
        # The server's own figure is believed at first, but not if it keeps proving too short.
        doublings = len(failures) - 1 - (0 if failure.seconds is None else _RETRIES)
        backoff = min(_FIRST_WAIT * 2.0**doublings, _LONGEST_WAIT) if doublings >= 0 else 0
        return max(failure.seconds or 0, backoff)

    def stop(state: tenacity.RetryCallState) -> bool:
        is_too_long = state.idle_for + state.upcoming_sleep > _SECONDS_OF_PATIENCE
        if is_too_long or sum(failure.status != 429 for failure in failures) > _RETRIES:
            return True
        if failures[-1].status == 429 and state.idle_for + state.upcoming_sleep > _LONGEST_WAIT / 3:
            warn("The server limits the rate of requests, so the run waits. A lower --concurrency may help.")
        return False

    def sleep(seconds: float) -> None:
        if abandoned.wait(seconds):
            raise failures[-1]

    passing = tenacity.retry_if_exception_type(PassingError)
    return tenacity.Retrying(sleep=sleep, stop=stop, wait=wait, retry=passing, reraise=True)
