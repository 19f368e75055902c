"""One of a server's two routes, and the form of request that it takes.

The form is learned from probes alone. So how a row is asked depends on that row and on the server, and never
on the rows that came before it.
"""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from promptsearch.backends.served.connection import Connection, Errand
from promptsearch.backends.served.failures import RefusedError
from promptsearch.backends.served.replies import Reply
from promptsearch.errors import ModelError, some, warn
from promptsearch.forms import Form, one_of, record
from promptsearch.messages import message

PROBE = "One, two, three, four,"
NO_REASONING = {"reasoning_effort": "none"}
# The second is how vLLM and llama.cpp pass the switch to a chat template.
WITHOUT_THOUGHT: tuple[dict[str, Any], ...] = (
    NO_REASONING,
    {"chat_template_kwargs": {"enable_thinking": False}},
)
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
_learning = threading.Lock()


def read_request_fields(given: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        fields = json.loads(given if isinstance(given, str) else json.dumps(dict(given or {})))
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):  # They are not quoted, since they may hold a key.
        raise ModelError(
            '--request-fields must be a JSON object, as {"seed": 1}. Check its quotes and commas.'
        )
    if taken := sorted(fields.keys() & _OURS_ALONE):
        raise ModelError(f"--request-fields cannot set {some(taken)}. Drop that.")
    if not all(isinstance(fields.get(name, 1), int) for name in _LENGTHS):
        raise ModelError("In --request-fields, a limit on tokens must be a whole number.")
    return fields


class Allowance(IntEnum):
    """The steps that are taken, in turn, for a reply that runs out of tokens before it answers."""

    AS_ASKED = 0
    A_FEW_AT_LEAST = 1
    ROOM_TO_THINK = 2


@dataclass
class Route:
    """The user's `fields` are sent as they are."""

    connection: Connection
    model: str
    chat: bool
    fields: Mapping[str, Any]
    most_listed: int | None = None
    allowance: Allowance = Allowance.AS_ASKED
    """What every request starts with."""
    _length: str = _LENGTHS[0]
    _dropped: dict[str | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the effort of reasoning, since a server may refuse a field only while its model thinks."""
    _probed: set[str] = field(default_factory=set)

    def ask(
        self, request: Mapping[str, Any], errand: Errand, *, patient: bool = True, is_probe: bool = False
    ) -> Reply:
        """Allow more tokens while the reply is starved; unless `patient`, only until a thought shows.

        A probe is a question of our own. All later requests get the allowance that it took.
        """
        allowance = self.allowance
        reply = self._accepted(request, allowance, errand)
        for more in list(Allowance)[allowance + 1 :]:
            if not reply.is_starved or (reply.thought and not patient):
                break
            if not (self.chat or reply.thought) and (reply.steps or more == Allowance.ROOM_TO_THINK):
                break  # A token that has no text, in the middle of a text.
            is_too_few = reply.thought and more == Allowance.A_FEW_AT_LEAST
            if not is_too_few and self._shaped(request, more) != self._shaped(request, allowance):
                reply, allowance = self._accepted(request, more, errand), more
        if is_probe:
            self.allowance = allowance
        return reply

    def _accepted(self, request: Mapping[str, Any], allowance: Allowance, errand: Errand) -> Reply:
        """After a refusal, a probe shows whether the server refuses this form, or just this row."""
        sent = self._shaped(request, allowance)
        try:
            return self._sent(sent, errand)
        except RefusedError as refusal:
            if request == probe_like(request):
                self._learn(refusal, sent)
            elif not self._learn_from_a_probe(probe_like(request), allowance, errand):
                raise
            if self._shaped(request, allowance) == sent:
                if "response_format" not in sent or "response_format" in self.fields:
                    raise
                request = {key: value for key, value in request.items() if key != "response_format"}
        return self._accepted(request, allowance, errand)

    def _learn_from_a_probe(self, probe: Mapping[str, Any], allowance: Allowance, errand: Errand) -> bool:
        """Tell whether the server takes it in any form."""
        with _learning:
            if repr(self._shaped(probe, allowance)) not in self._probed:
                try:
                    self._accepted(probe, allowance, errand)
                except RefusedError:
                    return False
                self._probed.add(repr(self._shaped(probe, allowance)))
        return True

    def _sent(self, body: Mapping[str, Any], errand: Errand) -> Reply:
        try:
            reply = self.connection.complete(
                "/chat/completions" if self.chat else "/completions", body, errand
            )
        except RefusedError as refusal:
            names_a_limit = _blames(refusal, *_LENGTHS, "max_output_tokens")
            if names_a_limit and _WANTS_MORE.search(refusal.reason) and "context" not in refusal.reason:
                return Reply("length")
            raise
        # One token of a text is asked for its logprobs, whatever it is, and an echo holds the row.
        return reply.after_the_thought() if self.chat or body.get("max_tokens") != 1 else reply

    def _shaped(self, request: Mapping[str, Any], allowance: Allowance) -> dict[str, Any]:
        dropped = self._dropped[(dict(request) | dict(self.fields)).get("reasoning_effort")]
        body: dict[str, Any] = {"model": self.model} | {
            key: value for key, value in request.items() if key not in dropped
        }
        most = body.pop("max_tokens")
        if allowance >= Allowance.A_FEW_AT_LEAST:
            most = max(most, _A_FEW_TOKENS)
        may_think = not any(switch.keys() <= request.keys() for switch in WITHOUT_THOUGHT)
        if allowance == Allowance.ROOM_TO_THINK and may_think:
            most += _TOKENS_OF_A_THOUGHT
            body.pop("stop", None)  # It would end the thought.
        if self.fields.keys().isdisjoint(_LENGTHS):
            body[self._length] = most
        if self.most_listed and (listed := "top_logprobs" if self.chat else "logprobs") in body:
            body[listed] = min(body[listed], self.most_listed)
        body |= self.fields
        if not body.get("logprobs"):
            body |= {"logprobs": None, "top_logprobs": None}
        return {key: value for key, value in body.items() if value is not None}

    def _learn(self, refusal: RefusedError, sent: Mapping[str, Any]) -> None:
        ours = [name for name in _SPARED if name in sent and name not in self.fields]
        is_too_long = "context" in refusal.reason
        if _blames(refusal, "max_tokens") and "max_tokens" in sent and self.chat and not is_too_long:
            self._length = _LENGTHS[1]
        elif blamed := [name for name in ours if _blames(refusal, name, _OTHER_NAMES.get(name, name))]:
            self._drop(blamed[0], sent)
        elif _blames(refusal, "logprobs", "top_logprobs"):
            listed = sent.get("top_logprobs" if self.chat else "logprobs") or 0
            fewer = [number for number in map(int, _NUMBER.findall(refusal.reason)) if 0 < number < listed]
            self.most_listed = max(fewer, default=self.most_listed)
        elif "response_format" in ours:
            self._drop("response_format", sent)

    def _drop(self, name: str, sent: Mapping[str, Any]) -> None:
        self._dropped[sent.get("reasoning_effort")] |= (
            _OF_A_REPLY_START if name in _OF_A_REPLY_START else {name}
        )
        if name in ("temperature", "top_p", "seed"):
            warn(f"The server refuses {name} {sent[name]}, so it is left out, and replies may vary.")


def held_to(schema: str) -> dict[str, Any]:
    """Give the field that holds a reply to a JSON schema."""
    described = {"name": "answer", "strict": True, "schema": json.loads(schema)}
    return {"response_format": {"type": "json_schema", "json_schema": described}}


def probe_like(request: Mapping[str, Any]) -> dict[str, Any]:
    """Give a request of the same form, with nothing of the row in it."""
    if "prompt" in request:
        return {**request, "prompt": PROBE}
    messages = [message("user", PROBE)]
    if request["messages"][-1]["role"] == "assistant":
        messages.append(message("assistant", "five,"))
    schema = held_to(Form.of(record(answer=one_of(["five"]))).schema) if "response_format" in request else {}
    return {**request, "messages": messages, **schema}


def text_of(request: Mapping[str, Any]) -> str:
    return request.get("prompt") or " ".join(turn["content"] for turn in request["messages"])


def _blames(refusal: RefusedError, *names: str) -> bool:
    return any(re.search(rf"\b{name}\b", refusal.reason) for name in names)
