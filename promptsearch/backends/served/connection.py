"""Requests to one server: its key, the run's caps, and errors that say what to do."""

import json
import os
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import openai

from promptsearch.backends.served.address import Address, origin
from promptsearch.backends.served.failures import PassingError, RefusedError, asked_wait, retrying
from promptsearch.errors import ModelError, some
from promptsearch.spending import Tokens
from promptsearch.usage import spending

_OPENAI = "https://api.openai.com/v1"
_REFUSALS = (400, 404, 405, 422, 501)
# Gemini words the minute's limit as a spent quota too, so only these signs are final.
_SPENT_QUOTA = ("insufficient_quota", "billing_hard_limit", "perday")
_HARMLESS_HEADERS = (
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-type",
    "content-length",
    "user-agent",
)
_MOST_QUOTED = 300
# A server's chat template may add a system message of its own.
_TOKENS_A_SERVER_ADDS = 128
_NO_TOKENS = Tokens(0, 0)
_FILTERED = {"choices": [{"text": "", "finish_reason": "content_filter"}]}


@dataclass(frozen=True)
class Errand:
    """What the requests for one answer share."""

    usage: Counter[str] = field(default_factory=Counter)
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set when nobody waits for the answer any more."""


class Connection:
    """OPENAI_API_KEY is meant for OPENAI_BASE_URL, or else for OpenAI. No other server gets it."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.url, self._address, self._timeout = address.url, address, timeout
        self._meant = origin(self.url) == origin(os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() if self._meant else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError("OPENAI_API_KEY has a character that no key has. Copy it again.")
        is_azure = bool(address.api_version)
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=0,  # Each try must count towards the caps.
            default_query={"api-version": address.api_version} if is_azure else None,
            default_headers={"api-key": self._key} if is_azure and self._key else None,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._withhold_secrets]}
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the key, which a copy takes from its own environment."""
        return type(self), (self._address, self._timeout)

    def only_model(self, errand: Errand) -> str:
        try:
            listed = self.send("/models", None, errand).get("data")
        except RefusedError:
            listed = None
        names = [str(model.get("id")) for model in listed or () if isinstance(model, dict)]
        if len(names) != 1:
            offer = f" It has {some(names, 8)}." if names else ""
            raise ModelError(f"Name the server's model, as in {self._address.of('NAME')}.{offer}")
        return names[0]

    def send(self, path: str, body: Mapping[str, Any] | None, errand: Errand) -> dict[str, Any]:
        """Give the reply as plain JSON, since servers stray from the client's types."""
        return retrying(errand.abandoned)(self._counted, path, body, errand.usage)

    def _counted(self, path: str, body: Mapping[str, Any] | None, usage: Counter[str]) -> dict[str, Any]:
        """A request whose tokens are not told is taken to have used all that it could."""
        account, taken = spending(), (most := _most_tokens(body) if body else _NO_TOKENS)
        account.reserve(most)
        usage["requests"] += 1
        try:
            reply = self._once(path, body)
            counts = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
            read, written, total = map(counts.get, ("prompt_tokens", "completion_tokens", "total_tokens"))
            if isinstance(read, int):
                # Gemini counts its thoughts only in the total.
                written = max(written or 0, total - read if isinstance(total, int) else 0)
                usage.update(prompt_tokens=read, completion_tokens=written)
                taken = Tokens(read, written)
            return reply
        except (RefusedError, PassingError) as failure:
            taken = most if failure.status is None else _NO_TOKENS
            raise
        finally:
            account.settle(most, taken)

    def _once(self, path: str, body: Mapping[str, Any] | None) -> dict[str, Any]:
        # No error is chained: a server may quote the key back, and tracebacks get logged.
        problem: ModelError
        try:
            text = (
                self._client.post(path, cast_to=str, body=body)
                if body
                else self._client.get(path, cast_to=str)
            )
        except openai.APITimeoutError:
            problem = PassingError(f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout.")
        except openai.APIConnectionError:
            problem = PassingError(
                f"Cannot reach {self.url}. Check the address, and that the server is running."
            )
        except openai.APIStatusError as error:
            if error.status_code == 400 and "content_filter" in error.response.text:
                return _FILTERED
            problem = self._explain(error)
        else:
            try:
                if isinstance(reply := json.loads(text), dict):
                    return reply
            except (ValueError, RecursionError):
                pass
            problem = ModelError(f"{self.url} did not answer as an OpenAI-compatible server. Check its path.")
        raise problem

    def _explain(self, error: openai.APIStatusError) -> ModelError:
        status, whole = error.status_code, error.response.text
        body: Any = error.body[0] if isinstance(error.body, list) and error.body else error.body or whole
        body = body.get("error", body) if isinstance(body, dict) else body
        reason = str(body.get("message", body) if isinstance(body, dict) else body)
        reason = " ".join((reason.replace(self._key, "[the key]") if self._key else reason).split())
        said = f"{self.url} answered {status} ({reason[:_MOST_QUOTED]})."
        # OpenAI forbids logprobs on some models, and older releases of llama.cpp fail at an echo.
        is_unoffered = (status == 403 and "logprobs" in reason) or (status == 500 and "echo" in reason)
        if status in _REFUSALS or is_unoffered:
            return RefusedError(said, status, f"{error.param or ''} {reason}")
        if status in (401, 403):
            return ModelError(
                f"{said} Check OPENAI_API_KEY."
                if self._key
                else f"{said} No key was sent. For one, set OPENAI_API_KEY and OPENAI_BASE_URL={self.url}"
            )
        if status == 402 or (status == 429 and any(sign in whole.lower() for sign in _SPENT_QUOTA)):
            return ModelError(
                f"{said} The quota is spent. Once it is raised, run again: the cache has the rest."
            )
        if 300 <= status < 400:
            return ModelError(f"{said} Redirects are not followed. Give the final address.")
        if status not in (408, 409, 429) and status < 500:
            return ModelError(said)
        return PassingError(
            f"{said} Lower --concurrency, or run again later: the cache has the replies so far.",
            status,
            asked_wait(error.response.headers, whole),
        )

    def _withhold_secrets(self, request: Any) -> None:
        """The client adds an organisation, a project and custom headers from the environment."""
        if not self._meant:
            for name in set(request.headers.keys()) - set(_HARMLESS_HEADERS):
                del request.headers[name]


def _most_tokens(body: Mapping[str, Any]) -> Tokens:
    """No token is shorter than a byte."""
    written = max(body.get(name) or 0 for name in ("max_tokens", "max_completion_tokens"))
    read = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    return Tokens(read + _TOKENS_A_SERVER_ADDS, written)
