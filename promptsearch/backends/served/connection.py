"""Requests to one server: its address, its key, retries, and errors that say what to do."""

import json
import os
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from promptsearch.errors import ModelError, some

_OPENAI = "https://api.openai.com/v1"
_RETRIES = 4
_REFUSALS = (400, 404, 405, 422, 501)
_SPENT_QUOTA = ("insufficient_quota", "billing_hard_limit", "exceeded your current quota")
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


class StatusError(ModelError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RefusedError(StatusError):
    """The server does not take this kind of request."""


@dataclass(frozen=True)
class Address:
    url: str
    model: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        """
        >>> Address.parse("http://localhost:8000#org/name")
        Address(url='http://localhost:8000/v1', model='org/name')
        """
        # The address is not quoted, since it may hold a secret.
        if _origin(text) is None:
            raise ModelError("The server's address is not a URL. Write it as http://HOST:PORT/v1#MODEL.")
        parts = urlsplit(text)
        if "@" in parts.netloc or parts.query:
            raise ModelError(
                "A server's address is saved with the run, so it may hold no password or query. "
                "Put the key in OPENAI_API_KEY, and the address in OPENAI_BASE_URL too."
            )
        return cls(
            f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/') or '/v1'}", unquote(parts.fragment)
        )


class Connection:
    """OPENAI_API_KEY is meant for OPENAI_BASE_URL, or else for OpenAI. No other server gets it."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            import openai
        except ImportError as error:
            raise ModelError("A server needs its client: pip install openai") from error

        self.url = url
        self._timeout = timeout
        self._meant = _origin(url) == _origin(os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip() if self._meant else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError("OPENAI_API_KEY has a character that no key has. Copy it again.")
        hooks: dict[str, list[Any]] = {"request": [self._withhold_secrets], "response": [_mark_hopeless]}
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=_RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the key, which a copy takes from its own environment."""
        return type(self), (self.url, self._timeout)

    def only_model(self) -> str:
        try:
            listed = self._send(self._client.get, "/models").get("data")
        except RefusedError:
            listed = None
        names = [str(model.get("id")) for model in listed or () if isinstance(model, dict)]
        if len(names) != 1:
            offer = f" It has {some(names, 8)}." if names else ""
            raise ModelError(f"Name the server's model, as in {self.url}#NAME.{offer}")
        return names[0]

    def ask(self, *, chat: bool, usage: Counter[str], **request: Any) -> dict[str, Any]:
        reply = self._send(self._client.post, "/chat/completions" if chat else "/completions", body=request)
        counts = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
        tokens = {name: counts.get(name) for name in ("prompt_tokens", "completion_tokens")}
        usage.update({name: count for name, count in tokens.items() if isinstance(count, int)}, requests=1)
        return reply

    def _send(self, method: Any, path: str, **request: Any) -> dict[str, Any]:
        """The reply as plain JSON, since servers stray from the client's types."""
        import openai

        # No error is chained: a server may quote the key back, and tracebacks get logged.
        try:
            text = method(path, cast_to=str, **request)
        except openai.APITimeoutError:
            problem = ModelError(f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout.")
        except openai.APIConnectionError:
            problem = ModelError(
                f"Cannot reach {self.url}. Check the address, and that the server is running."
            )
        except openai.APIStatusError as error:
            problem = self._explain(error.status_code, error.body or error.response.text)
        else:
            try:
                if isinstance(reply := json.loads(text), dict):
                    return reply
            except (ValueError, RecursionError):
                pass
            problem = ModelError(f"{self.url} did not answer as an OpenAI-compatible server. Check its path.")
        raise problem

    def _explain(self, status: int, body: object) -> ModelError:
        reason = str(body.get("message", body) if isinstance(body, dict) else body)
        reason = " ".join((reason.replace(self._key, "[the key]") if self._key else reason).split())
        said = f"{self.url} answered {status} ({reason[:_MOST_QUOTED]})."
        if status in (401, 403):
            return ModelError(
                f"{said} Check OPENAI_API_KEY."
                if self._key
                else f"{said} No key was sent. For one, set OPENAI_API_KEY and OPENAI_BASE_URL={self.url}"
            )
        if status == 402 or _is_spent(str(body)):
            return ModelError(
                f"{said} The quota is spent. Once it is raised, run again: the cache has the rest."
            )
        if status in _REFUSALS:
            return RefusedError(said, status)
        if 300 <= status < 400:
            return ModelError(f"{said} Redirects are not followed. Give the final address.")
        return StatusError(
            f"{said} Lower --concurrency, or run again later: the cache has the replies so far.", status
        )

    def _withhold_secrets(self, request: Any) -> None:
        """The client adds an organisation, a project and custom headers from the environment."""
        if not self._meant:
            for name in set(request.headers.keys()) - set(_HARMLESS_HEADERS):
                del request.headers[name]


def _mark_hopeless(response: Any) -> None:
    """The client retries every 429 and 5xx, unless this header says not to."""
    spent = response.status_code == 429 and _is_spent(response.read().decode(errors="replace"))
    if spent or response.status_code in _REFUSALS:
        response.headers["x-should-retry"] = "false"


def _is_spent(body: str) -> bool:
    return any(sign in body.lower() for sign in _SPENT_QUOTA)


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and url.isprintable() else None
