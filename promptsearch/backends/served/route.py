"""One of a server's two routes, and the form of request that its refusals have taught."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from promptsearch.backends.served.connection import Connection, Errand
from promptsearch.backends.served.failures import RefusedError
from promptsearch.backends.served.replies import Reply, read_reply
from promptsearch.errors import ModelError, some, warn

NO_REASONING = {"reasoning_effort": "none"}
# The fields that a request can do without. Where a refusal names two, the earlier goes.
_SPARED = ("top_p", "seed", "stop", "temperature", "response_format", "continue_final_message")
_OF_A_REPLY_START = {"continue_final_message", "add_generation_prompt"}
_OTHER_NAMES = {"response_format": "json_schema", "continue_final_message": "add_generation_prompt"}
_LENGTHS = ("max_tokens", "max_completion_tokens")
_OURS_ALONE = {"model", "messages", "prompt", "stream", "n", "best_of", "echo"}
_A_FEW_TOKENS, _TOKENS_OF_A_THOUGHT = 16, 4096
_WANTS_MORE = re.compile(
    r"(?i)higher|limit was reached|minimum|at least|greater than or equal|>=|too (low|small)"
)
_NUMBER = re.compile(r"(?<![\w.-])\d+(?![\w-]|\.\d)")


def read_request_fields(given: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        fields = json.loads(given if isinstance(given, str) else json.dumps(dict(given or {})))
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ModelError(f'--request-fields must be a JSON object, as {{"seed": 1}}, unlike {some([given])}.')
    if taken := sorted(fields.keys() & _OURS_ALONE):
        raise ModelError(f"--request-fields cannot set {some(taken)}. Drop that.")
    if not all(isinstance(fields.get(name, 1), int) for name in _LENGTHS):
        raise ModelError("In --request-fields, a limit on tokens must be a whole number.")
    return fields


class Allowance(IntEnum):
    """The steps that are taken, in turn, for a model that runs out of tokens before it answers."""

    AS_ASKED = 0
    A_FEW_AT_LEAST = 1
    ROOM_TO_THINK = 2
    NO_THINKING = 3


@dataclass
class Route:
    """What it learns only ever grows, so threads need no lock. The user's `fields` are sent as they are."""

    connection: Connection
    model: str
    chat: bool
    fields: Mapping[str, Any]
    most_listed: int | None = None
    _dropped: set[str] = field(default_factory=set)
    _length: str = _LENGTHS[0]
    _allowance: Allowance = Allowance.AS_ASKED

    def ask(self, request: Mapping[str, Any], errand: Errand, *, patient: bool = True) -> Reply:
        """Send it again for as long as a refusal, or if `patient` an empty reply, changes its form."""
        path = "/chat/completions" if self.chat else "/completions"
        while True:
            allowance, sent = self._allowance, self._shaped(request)
            try:
                reply = read_reply(self.connection.send(path, sent, errand), self.connection.url)
            except RefusedError as refusal:
                self._learn(refusal, sent, allowance)
                if self._shaped(request) == sent:
                    raise
                continue
            if self.chat and reply.is_starved and (patient or not reply.thought):
                self._allow_more(allowance, had_a_few=bool(reply.thought) or _limit(sent) >= _A_FEW_TOKENS)
            if self._shaped(request) == sent or not reply.is_starved:
                return reply

    def _shaped(self, request: Mapping[str, Any]) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model} | {
            key: value for key, value in request.items() if key not in self._dropped
        }
        most = max(body.pop("max_tokens"), _A_FEW_TOKENS * bool(self._allowance))
        if self._allowance >= Allowance.ROOM_TO_THINK:
            most += _TOKENS_OF_A_THOUGHT
            body.pop("stop", None)  # It would end the thought.
        if self._allowance == Allowance.NO_THINKING and "reasoning_effort" not in self._dropped:
            body |= NO_REASONING
        if self.fields.keys().isdisjoint(_LENGTHS):
            body[self._length] = most
        if self.most_listed and (listed := "top_logprobs" if self.chat else "logprobs") in body:
            body[listed] = min(body[listed], self.most_listed)
        body |= self.fields
        if not body.get("logprobs"):
            body |= {"logprobs": None, "top_logprobs": None}
        return {key: value for key, value in body.items() if value is not None}

    def _learn(self, refusal: RefusedError, sent: Mapping[str, Any], allowance: Allowance) -> None:
        reason = refusal.reason

        def blames(*names: str) -> bool:
            return any(re.search(rf"\b{name}\b", reason) for name in names)

        ours = [name for name in _SPARED if name in sent and name not in self.fields]
        listed = sent.get("top_logprobs" if self.chat else "logprobs") or 0
        is_too_long = "context" in reason
        if blames(*_LENGTHS, "max_output_tokens") and _WANTS_MORE.search(reason) and not is_too_long:
            self._allow_more(allowance, had_a_few=_limit(sent) >= _A_FEW_TOKENS)
        elif blames("max_tokens") and "max_tokens" in sent and self.chat and not is_too_long:
            self._length = _LENGTHS[1]
        elif blames("reasoning_effort") and allowance == Allowance.NO_THINKING:
            self._dropped.add("reasoning_effort")
        elif blamed := [name for name in ours if blames(name, _OTHER_NAMES.get(name, name))]:
            self._drop(blamed[0], sent)
        elif blames("logprobs", "top_logprobs"):
            fewer = [number for number in map(int, _NUMBER.findall(reason)) if 0 < number < listed]
            self.most_listed = max(fewer, default=self.most_listed)
        elif "response_format" in ours:
            self._drop("response_format", sent)

    def _drop(self, name: str, sent: Mapping[str, Any]) -> None:
        self._dropped |= _OF_A_REPLY_START if name in _OF_A_REPLY_START else {name}
        if name in ("temperature", "top_p", "seed"):
            warn(f"The server refuses {name} {sent[name]}, so it is left out, and replies may vary.")

    def _allow_more(self, tried: Allowance, *, had_a_few: bool) -> None:
        step = Allowance(min(max(tried, had_a_few) + 1, max(Allowance)))
        if step <= self._allowance:  # Another thread has taken it.
            return
        self._allowance = step
        if step == Allowance.ROOM_TO_THINK and self.fields.keys().isdisjoint(_LENGTHS):
            warn(
                f"The model thinks before it answers, so each request allows {_TOKENS_OF_A_THOUGHT:,} more "
                f"tokens. To save them, try --request-fields '{json.dumps(NO_REASONING)}'."
            )
        elif step == Allowance.NO_THINKING:
            warn("The model's thoughts left no room for an answer, so it is asked not to reason.")


def _limit(sent: Mapping[str, Any]) -> int:
    return max(int(sent.get(name, 0)) for name in _LENGTHS)
