"""A server with its two routes: what each can do, and asking it only for what the cache lacks."""

import contextvars
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import cached_property
from threading import Event
from typing import Any

import xxhash

from promptsearch.backends.recall import Memo, recall
from promptsearch.backends.served.address import Address
from promptsearch.backends.served.connection import Connection, Errand
from promptsearch.backends.served.dialect import PROBE, Dialect, discover
from promptsearch.backends.served.editions import edition
from promptsearch.backends.served.failures import RefusedError
from promptsearch.backends.served.replies import Reply
from promptsearch.backends.served.route import Route
from promptsearch.choices import Style
from promptsearch.errors import ModelError, PromptsearchError, some, warn
from promptsearch.messages import message
from promptsearch.spending import CAPS
from promptsearch.usage import used

Ask = Callable[[Mapping[str, Any]], Reply]


class Server:
    """`usual` is the dialect for plain text. Messages take the chat route, tried when first needed."""

    def __init__(
        self, address: Address, style: Style, concurrency: int, timeout: float, fields: Mapping[str, Any]
    ) -> None:
        self.fields, self._concurrency, self._style = fields, concurrency, style
        self._uncharged: Counter[str] = Counter()
        self._has_warned = False
        connection = Connection(address, timeout)
        model = address.model or connection.only_model(Errand(self._uncharged))
        self.name = address.of(model)
        self._routes = {chat: Route(connection, model, chat, fields) for chat in (False, True)}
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
    def takes_a_reply_start(self) -> bool:
        asked = [message("user", "Count to nine."), message("assistant", PROBE)]
        try:
            request = self.dialect(chat=True).request(asked, 1, 0)
            self._routes[True].ask(request, Errand(self._uncharged), patient=False)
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
    ) -> dict[str, bytes]:
        used(*CAPS)
        self.charge_probes(memo)
        fingerprint = self.fingerprint(dialect)
        salt = xxhash.xxh3_128_digest(fingerprint.encode() + edition(memo, fingerprint, dialect.probe) + kind)
        asked: list[str] = []

        def compute(missing: list[str]) -> Iterator[dict[str, bytes]]:
            asked.extend(missing)
            return self._in_parallel(self._routes[dialect.chat], answer, memo, missing)

        replies = recall(memo, salt, {question: question.encode() for question in questions}, compute)
        if not (dialect.probe or self._has_warned) and memo.cached and len(asked) < len(replies):
            self._has_warned = True
            warn(
                f"Replies of {self.name} were taken from the cache, which knows a server without "
                "log-probabilities by its name alone. If the model has changed, run with --cache-gb=0."
            )
        return replies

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
            errand = Errand(abandoned=abandoned)

            def ask(request: Mapping[str, Any]) -> Reply:
                try:
                    return route.ask(request, errand)
                except RefusedError as error:
                    text = request.get("prompt") or " ".join(turn["content"] for turn in request["messages"])
                    raise ModelError(
                        f"{error} The text was {some([text])}, of {len(text):,} characters. "
                        "If that is too long, shorten the row or use fewer --shots."
                    ) from None

            try:
                return {} if failures else {question: answer(question, ask)}, errand.usage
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
            raise failures[0]
