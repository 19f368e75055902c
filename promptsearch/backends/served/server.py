"""A server with its two routes: what each can do, and asking it only for what the cache lacks."""

import contextvars
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Event, Lock
from typing import Any, NamedTuple

import xxhash

from promptsearch.backends.recall import Memo
from promptsearch.backends.served.connection import Address, Connection, Errand
from promptsearch.backends.served.dialect import Dialect, discover
from promptsearch.backends.served.earlier import Replies, edition
from promptsearch.backends.served.failures import RefusedError
from promptsearch.backends.served.replies import Reply
from promptsearch.backends.served.route import PROBE, Route, probe_like, read_request_fields, text_of
from promptsearch.calls import attempt, spending
from promptsearch.choices import Style
from promptsearch.errors import ModelError, OutageError, PromptsearchError, some, warn
from promptsearch.messages import message
from promptsearch.redaction import keys_in, without_keys
from promptsearch.spending import CapReachedError, Tokens

Ask = Callable[[Mapping[str, Any]], Reply]
_WORD, _START = "hippopotamus", "Gladly, and at once: hippopot"
# No token is shorter than a byte, and no server's usual context is shorter than this.
_BYTES_THAT_FIT = 2048
_PADDING = "one two three four five six seven eight "


class Answered(NamedTuple):
    content: bytes
    usage: Tokens | None
    """Of the requests that it took, if the server told them."""

    @classmethod
    def of(cls, stored: bytes) -> "Answered":
        content, _, counts = stored.partition(b"\n")
        usage = Tokens(*json.loads(counts or "[0, 0]"))
        return cls(content, usage if usage.read else None)


@dataclass
class _ContextCheck:
    """Notices a server that cuts a long prompt and answers all the same, as Ollama does.

    A prompt was read whole if some more words at its start raise the server's count of its tokens. That takes
    a request, so it is tried only on a prompt that is larger, has more tokens, or has fewer tokens for its
    size than any that passed.
    """

    name: str
    _passed: tuple[float, ...] = (0, 0, 0)
    _is_needed: bool = True
    _lock: Lock = field(default_factory=Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name,)

    def require_whole(
        self, request: Mapping[str, Any], tokens: int, count: Callable[[Mapping[str, Any]], int]
    ) -> None:
        """`tokens` are those that the server reported for the request, and `count` asks it about another."""
        text = text_of(request)
        size = len(text.encode(errors="replace"))
        if size <= _BYTES_THAT_FIT and tokens >= len(text.split()):
            return
        extent = (size, tokens, size / tokens)
        with self._lock:
            if not self._is_needed or all(
                own <= most for own, most in zip(extent, self._passed, strict=True)
            ):
                return
            try:
                if not 0 < count(_padded(request)) <= tokens:
                    self._passed = tuple(map(max, extent, self._passed))
                    return
                # A count that does not even grow with a short prompt tells nothing.
                self._is_needed = count(_padded(probe_like(request))) > count(probe_like(request))
            except RefusedError:  # A server that refuses a long prompt does not cut it.
                self._is_needed = False
            if self._is_needed:
                raise ModelError(
                    f"The server {self.name} read only {tokens:,} tokens of a prompt of {len(text):,} "
                    f"characters, {some([text])}, and dropped the rest. Raise its context length, which "
                    "for Ollama is OLLAMA_CONTEXT_LENGTH, or shorten the prompt or use fewer --shots."
                )


def _padded(request: Mapping[str, Any]) -> dict[str, Any]:
    """Lengthen what is dropped first: the earliest message that is not the system's."""
    if "prompt" in request:
        return {**request, "prompt": _PADDING + request["prompt"]}
    messages = list(request["messages"])
    first = next(place for place, turn in enumerate(messages) if turn["role"] != "system")
    messages[first] = {**messages[first], "content": _PADDING + messages[first]["content"]}
    return {**request, "messages": messages}


class Server:
    """`usual` is the dialect for plain text. Messages take the chat route, tried when first needed."""

    def __init__(
        self,
        url: str,
        style: Style,
        concurrency: int,
        timeout: float,
        request_fields: str | Mapping[str, Any] | None,
    ) -> None:
        address, fields = Address.parse(url), read_request_fields(request_fields)
        self.fields, self._concurrency, self._style = without_keys(fields), concurrency, style
        """The user's fields as they may be stored."""
        self._uncharged: Counter[str] = Counter()
        if keys := list(keys_in(fields)):
            warn("A key in --request-fields is sent, but not saved. Give the fields again to use the result.")
        connection = Connection(address, timeout, keys)
        model = address.model or connection.only_model(Errand(self._uncharged))
        self.name = address.of(model)
        self._routes = {chat: Route(connection, model, chat, fields) for chat in (False, True)}
        self._context = _ContextCheck(self.name)
        self.dialects: dict[bool, Dialect] = {}
        self.usual = self._best_of({"auto": (False, True), "cloze": (False,), "instruction": (True,)}[style])

    def dialect(self, *, chat: bool) -> Dialect:
        return (self.dialects.get(True) or self._best_of([True])) if chat else self.usual

    @cached_property
    def may_chat(self) -> bool:
        """Whether plain text may take the chat route, which alone holds a reply to a schema."""
        if self._style != "cloze" and True not in self.dialects:
            with suppress(RefusedError):
                self.dialects[True] = discover(self._routes[True], Errand(self._uncharged))
        return self._style != "cloze" and True in self.dialects

    @cached_property
    def continues(self) -> bool | None:
        """Whether it goes on with a last message of the assistant, or starts a new turn. None if unclear."""
        asked = [message("user", f"Write the word {_WORD}."), message("assistant", _START)]
        try:
            request = self.dialect(chat=True).request(asked, len(_START), 0)
            written = self._routes[True].ask(request, Errand(self._uncharged)).text
        except RefusedError:
            return False
        # Some servers give the start back.
        if written.startswith(_START) or _WORD in (_START + written.lstrip())[: len(_START + _WORD)]:
            return True
        return False if _WORD in written.lower() else None

    @cached_property
    def takes_a_system_message(self) -> bool:
        asked = [message("system", "Be brief."), message("user", PROBE)]
        try:
            self._routes[True].ask(
                self.dialect(chat=True).request(asked, 1, 0), Errand(self._uncharged), patient=False
            )
        except RefusedError:
            return False
        return True

    def fingerprint(self, dialect: Dialect) -> str:
        fields = f" {json.dumps(self.fields, sort_keys=True)}" if self.fields else ""
        return xxhash.xxh3_128_hexdigest(f"{self.name} {dialect}{fields}".encode())

    def charge_probes(self, memo: Memo) -> None:
        """Count the requests that found out what it can do."""
        memo.charge(self._uncharged)
        self._uncharged.clear()

    def recall(
        self,
        dialect: Dialect,
        kind: bytes,
        questions: Sequence[str],
        answer: Callable[[str, Ask], bytes],
        memo: Memo,
    ) -> dict[str, Answered]:
        spending().has_a_server = True
        self.charge_probes(memo)
        fingerprint, route = self.fingerprint(dialect), self._routes[dialect.chat]
        manner = f"{route.allowance.name} {dialect.for_all} {dialect.for_lists}".encode()
        known_as = fingerprint.encode() + edition(memo, fingerprint, dialect.probe)
        salt = xxhash.xxh3_128_digest(known_as + manner + kind)
        ask = partial(self._in_parallel, route, answer, memo)
        stored = Replies(memo, attempt(), salt, dialect.sample, ask).to(questions)
        return {question: Answered.of(reply) for question, reply in stored.items()}

    def _asked(self, route: Route, errand: Errand, request: Mapping[str, Any]) -> Reply:
        try:
            reply = route.ask(request, errand)
        except RefusedError as error:
            text = text_of(request)
            raise ModelError(
                f"{error} The text was {some([text])}, of {len(text):,} characters. "
                "If that is too long, shorten the row or use fewer --shots."
            ) from None

        def count(other: Mapping[str, Any]) -> int:
            return route.ask({**other, "max_tokens": 1}, errand, patient=False).prompt_tokens

        if reply.prompt_tokens and not request.get("echo"):
            self._context.require_whole(request, reply.prompt_tokens, count)
        return reply

    def _best_of(self, routes: Sequence[bool]) -> Dialect:
        """Give the first that has logprobs, or else the first that answers."""
        found, refusals = [], []
        for chat in routes:
            try:
                self.dialects[chat] = discover(self._routes[chat], Errand(self._uncharged))
            except RefusedError as refusal:
                refusals.append(str(refusal))
                continue
            found.append(self.dialects[chat])
            if found[-1].scores:
                return found[-1]
        if not found:
            raise ModelError(f"{' '.join(dict.fromkeys(refusals))} Check the address and the model's name.")
        return found[0]

    def _in_parallel(
        self, route: Route, answer: Callable[[str, Ask], bytes], memo: Memo, questions: list[str]
    ) -> Iterator[dict[str, bytes]]:
        """After a failure nothing new is sent, but the replies under way, which are paid for, are kept."""
        failures: list[PromptsearchError] = []
        abandoned = Event()

        def work(question: str) -> tuple[dict[str, bytes], Counter[str]]:
            errand, replies = Errand(abandoned=abandoned), list[Reply]()

            def ask(request: Mapping[str, Any]) -> Reply:
                replies.append(self._asked(route, errand, request))
                return replies[-1]

            if failures:
                return {}, errand.usage
            try:
                content = answer(question, ask)
                read = sum(reply.prompt_tokens for reply in replies)
                written = sum(reply.completion_tokens for reply in replies)
                return {question: content + f"\n[{read}, {written}]".encode()}, errand.usage
            except PromptsearchError as error:
                failures.append(error)
                abandoned.set()
                return {}, errand.usage

        pool = ThreadPoolExecutor(self._concurrency)
        try:
            # A thread needs the run's context, for its caps and its warnings.
            futures = [pool.submit(contextvars.copy_context().run, work, question) for question in questions]
            for future in as_completed(futures):
                answered, usage = future.result()
                memo.charge(usage)
                yield answered
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            attempt().is_cut_short = isinstance(failures[0], CapReachedError | OutageError)
            raise failures[0]
