"""Requests to one server: its key, the run's caps, and errors that say what to do."""

import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from promptsearch.backends.served.failures import PassingError, RefusedError, asked_wait, retrying
from promptsearch.backends.served.replies import Reply, read_reply, reported_tokens
from promptsearch.calls import spending
from promptsearch.errors import ModelError, OutageError, some
from promptsearch.spending import Tokens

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
# OpenAI's and Azure's codes, OpenRouter's words, and Alibaba's code.
_BLOCKED = re.compile(
    r"(?i)content_filter|content_policy|flagged|requires moderation|usage polic|for safety reasons"
    r"|data_inspection_failed"
)
_FILTERED = {"choices": [{"finish_reason": "content_filter"}]}


@dataclass(frozen=True)
class Address:
    """Where a server is, and which of its models is meant."""

    url: str
    model: str
    api_version: str = ""
    """Azure's. No other query is taken, since it could be a key."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """
        >>> Address.parse("http://localhost:8000#org/name")
        Address(url='http://localhost:8000/v1', model='org/name', api_version='')
        """
        # The address is not quoted, since it may hold a secret.
        if _origin(text) is None:
            raise ModelError("The server's address is not a URL. Write it as http://HOST:PORT/v1#MODEL.")
        parts = urlsplit(text)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        if "@" in parts.netloc or query.keys() - {"api-version"}:
            raise ModelError(
                "A server's address is saved with the run, so it may hold no password, and no query but "
                "api-version. Put the key in OPENAI_API_KEY, and the address in OPENAI_BASE_URL too."
            )
        url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/') or '/v1'}"
        return cls(url, unquote(parts.fragment), query.get("api-version", ""))

    def of(self, model: str) -> str:
        query = f"?api-version={self.api_version}" if self.api_version else ""
        return f"{self.url}{query}#{model}"


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and url.isprintable() else None


@dataclass(frozen=True)
class Errand:
    """What the requests for one answer share."""

    usage: Counter[str] = field(default_factory=Counter)
    abandoned: threading.Event = field(default_factory=threading.Event)
    """Set when nobody waits for the answer any more."""


class Connection:
    """OPENAI_API_KEY is meant for OPENAI_BASE_URL, or else for OpenAI. No other server gets it."""

    def __init__(self, address: Address, timeout: float, keys: Sequence[str] = ()) -> None:
        """`keys` are those among the user's own fields, which no message may repeat."""
        self.url, self._address, self._timeout, self._keys = address.url, address, timeout, keys
        self._meant = _origin(self.url) == _origin(os.environ.get("OPENAI_BASE_URL") or _OPENAI)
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
                follow_redirects=False,
                event_hooks={
                    "request": [self._prepare],
                    "response": [self._hold_to_the_timeout],
                },
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the key, which a copy takes from its own environment."""
        return type(self), (self._address, self._timeout, self._keys)

    def only_model(self, errand: Errand) -> str:
        try:
            listed = retrying(errand.abandoned)(self._counted, "/models", None, errand.usage).get("data")
        except RefusedError:
            listed = None
        names = [str(model.get("id")) for model in listed or () if isinstance(model, dict)]
        if len(names) != 1:
            offer = f" It has {some(names, 8)}." if names else ""
            raise ModelError(f"Name the server's model, as in {self._address.of('NAME')}.{offer}")
        return names[0]

    def complete(self, path: str, body: Mapping[str, Any], errand: Errand) -> Reply:
        """Give a whole reply. One that tells of a failure is tried again, whatever its status."""

        def try_once() -> Reply:
            answer = self._counted(path, body, errand.usage)
            if (reply := read_reply(answer)) is None:
                raise self._passing(
                    f"{self.url} sent a reply that is not a completion ({self._quoted(answer)})."
                )
            return reply

        return retrying(errand.abandoned)(try_once)

    def _counted(self, path: str, body: Mapping[str, Any] | None, usage: Counter[str]) -> dict[str, Any]:
        """Tokens that the server does not tell of are taken to be all that the request could use."""
        account, most = spending(), _most_tokens(body) if body else _NO_TOKENS
        read = written = 0
        account.reserve(most)
        usage["requests"] += 1
        assumed = most
        try:
            answer = self._once(path, body)
            read, written = reported_tokens(answer)
            assumed = Tokens(0 if read else most.read, 0 if written else most.written)
            return answer
        except (RefusedError, PassingError) as failure:
            if not failure.may_be_billed:
                assumed = _NO_TOKENS
            raise
        finally:
            account.settle(most, Tokens(read + assumed.read, written + assumed.written))
            usage.update(+Counter(prompt_tokens=read, completion_tokens=written))
            usage.update(+Counter(assumed_read=int(assumed.read), assumed_written=int(assumed.written)))

    def _once(self, path: str, body: Mapping[str, Any] | None) -> dict[str, Any]:
        """Give the reply as plain JSON, since servers stray from the client's types."""
        status, headers, text = self._exchanged(path, body)
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            answer = None
        error = _error_in(answer)
        if status == 200 and not error:
            if isinstance(answer, dict):
                return answer
            if text.lstrip()[:1] in ("", "{"):
                raise self._passing(f"{self.url} sent a reply that breaks off.")
            raise ModelError(f"{self.url} did not answer as an OpenAI-compatible server. Check its path.")
        # A router has sent its status before the provider fails, and then tells the true one in the body.
        code = str(error.get("code")) if isinstance(error, dict) else ""
        told = status if status != 200 else int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        if told in (400, 403) and _BLOCKED.search(text):
            return _FILTERED
        problem = self._explain(told, headers, text, error or answer or text)
        if isinstance(problem, PassingError) and status == 200:
            problem.may_be_billed = True
        raise problem

    def _exchanged(self, path: str, body: Mapping[str, Any] | None) -> tuple[int, Mapping[str, str], str]:
        # No error is chained: a server may quote the key back, and tracebacks get logged.
        try:
            if body:
                return 200, {}, self._client.post(path, cast_to=str, body=body)
            return 200, {}, self._client.get(path, cast_to=str)
        except openai.APIStatusError as error:
            return error.status_code, error.response.headers, error.response.text
        except (openai.APIConnectionError, TimeoutError) as error:
            is_late = isinstance(error, openai.APITimeoutError | TimeoutError)
            if is_late or isinstance(error.__cause__, TimeoutError):
                problem = f"{self.url} gave no reply within {self._timeout:g} s. Raise --timeout."
            else:
                problem = f"Cannot reach {self.url}. Check the address, and that the server is running."
        raise PassingError(problem)

    def _explain(self, status: int, headers: Mapping[str, str], whole: str, error: Any) -> ModelError:
        details = error if isinstance(error, dict) else {}
        reason = self._quoted(details.get("message", error), most=None)
        said = f"{self.url} answered {status} ({reason[:_MOST_QUOTED]})."
        # OpenAI forbids logprobs on some models, and older releases of llama.cpp fail at an echo.
        is_unoffered = (status == 403 and "logprobs" in reason) or (status == 500 and "echo" in reason)
        if status in _REFUSALS or is_unoffered:
            return RefusedError(said, status, f"{details.get('param') or ''} {reason}")
        if status in (401, 403):
            return ModelError(
                f"{said} Check OPENAI_API_KEY."
                if self._key
                else f"{said} No key was sent. For one, set OPENAI_API_KEY and OPENAI_BASE_URL={self.url}"
            )
        if status == 402 or (status == 429 and any(sign in whole.lower() for sign in _SPENT_QUOTA)):
            return OutageError(
                f"{said} The quota is spent. Once it is raised, run again: the cache has the rest."
            )
        if 300 <= status < 400:
            return ModelError(f"{said} Redirects are not followed. Give the final address.")
        if status not in (408, 409, 429) and status < 500:
            return ModelError(said)
        return self._passing(said, status, asked_wait(headers, whole))

    @staticmethod
    def _passing(said: str, status: int | None = None, seconds: float | None = None) -> PassingError:
        remedy = "Lower --concurrency, or run again later: the cache has the replies so far."
        return PassingError(f"{said} {remedy}", status, seconds)

    def _quoted(self, said: object, most: int | None = _MOST_QUOTED) -> str:
        text = str(said)
        for key in filter(None, [self._key, *self._keys]):
            text = text.replace(key, "[the key]")
        return " ".join(text.split())[:most]

    def _hold_to_the_timeout(self, response: Any) -> None:
        """The client's timeout begins anew with each byte, so a reply that trickles in would never end."""
        chunks, deadline = response.iter_raw, response.request.extensions["deadline"]

        def in_time(*size: int) -> Iterator[bytes]:
            for chunk in chunks(*size):
                if time.monotonic() > deadline:
                    raise TimeoutError
                yield chunk

        response.iter_raw = in_time

    def _prepare(self, request: Any) -> None:
        """Set the request's deadline, and withhold secrets from a server that they are not meant for.

        The client adds an organisation, a project and custom headers from the environment.
        """
        request.extensions["deadline"] = time.monotonic() + self._timeout
        if not self._meant:
            for name in set(request.headers.keys()) - set(_HARMLESS_HEADERS):
                del request.headers[name]


def _error_in(answer: Any) -> Any:
    """Gemini puts it in a list, and OpenRouter may put it in the choice."""
    body = answer[0] if isinstance(answer, list) and answer else answer
    if not isinstance(body, dict):
        return None
    choice = body["choices"][0] if isinstance(body.get("choices"), list) and body["choices"] else None
    return body.get("error") or (choice.get("error") if isinstance(choice, dict) else None)


def _most_tokens(body: Mapping[str, Any]) -> Tokens:
    """No token is shorter than a byte."""
    written = max(body.get(name) or 0 for name in ("max_tokens", "max_completion_tokens"))
    read = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    return Tokens(read + _TOKENS_A_SERVER_ADDS, written)
