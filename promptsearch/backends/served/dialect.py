"""Finding out what a server can do. The first request tells, unless it is refused."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from promptsearch.backends.served.connection import Connection, RefusedError, StatusError
from promptsearch.backends.served.replies import Reply, read_reply
from promptsearch.choices import Style
from promptsearch.errors import ModelError

_PROBE = "One, two, three, four,"
# The longest lists that OpenAI gives, on its chat and on its completions route. vLLM stops at 20 too.
_TOP_IN_CHAT, _TOP_IN_COMPLETIONS = 20, 5
# llama.cpp, which alone answers completions in the chat layout, has no limit.
_TOP_OF_LLAMA_CPP = 1000


@dataclass(frozen=True)
class Dialect:
    chat: bool
    top: int = 0
    """How many likely tokens it lists at a generated position."""
    echoes: bool = False
    """Whether it gives log-probabilities for supplied text."""
    marks_start: bool = False
    """Whether it puts a token of its own before a text."""
    identity: str = ""
    """What its reply told of the model."""
    probe: dict[str, float] = field(default_factory=dict, repr=False)
    """The log-probabilities of the likeliest tokens in that reply."""

    def describe(self) -> str:
        route = f"on its {'chat' if self.chat else 'completions'} route"
        if self.echoes:
            return f"scores supplied text {route}"
        if self.top:
            return (
                f"lists the top {self.top} tokens of what it generates {route}, but scores no supplied text"
            )
        return f"generates text {route}, but gives no log-probabilities"

    def request(self, prompt: str, max_tokens: int, top: int) -> dict[str, Any]:
        """With no log-probabilities if `top` is zero."""
        if self.chat:
            listing = {"logprobs": True, "top_logprobs": top} if top else {}
            messages = [{"role": "user", "content": prompt}]
            return {"chat": True, "messages": messages, "max_tokens": max_tokens, "temperature": 0} | listing
        basics = {"chat": False, "prompt": prompt, "max_tokens": max_tokens, "temperature": 0}
        return basics | ({"logprobs": top} if top else {})


def discover(connection: Connection, model: str, style: Style, usage: Counter[str]) -> Dialect:
    """Each further request asks for less, and none is repeated."""
    completions = [Dialect(False, _TOP_IN_CHAT, echoes=True), Dialect(False, _TOP_IN_COMPLETIONS)]
    chats = [Dialect(True, _TOP_IN_CHAT), Dialect(True)]
    hopes = {"auto": completions + chats, "cloze": completions, "instruction": chats}[style]
    found: list[Dialect] = []
    refusals: list[str] = []
    settled: set[bool] = set()
    for hope in hopes:
        if hope.chat in settled:
            continue
        request = hope.request(_PROBE, 1, hope.top) | ({"echo": True} if hope.echoes else {})
        try:
            reply = read_reply(connection.ask(model=model, usage=usage, **request), connection.url)
        except StatusError as refusal:
            # Older releases of llama.cpp refuse `echo` with a 500.
            if not isinstance(refusal, RefusedError) and not (hope.echoes and refusal.status == 500):
                raise
            refusals.append(str(refusal))
            settled |= {hope.chat} if refusal.status in (404, 405) else set()
            continue
        found.append(_as_seen(hope, reply))
        if found[-1].echoes or found[-1].top:
            return found[-1]
        settled.add(hope.chat)
    if not found:
        raise ModelError(f"{' '.join(dict.fromkeys(refusals))} Check the address and the model's name.")
    return found[0]


def _as_seen(hope: Dialect, reply: Reply) -> Dialect:
    steps = reply.steps
    echoes = (
        hope.echoes
        and len(steps) >= max(reply.prompt_tokens or 0, len(_PROBE.split()))
        and all(step.log_probability is not None for step in steps[1:])
    )
    likeliest = sorted(steps[-1].top, key=steps[-1].top.__getitem__, reverse=True) if steps else []
    top = _TOP_OF_LLAMA_CPP if reply.in_chat_layout and not hope.chat else hope.top
    return replace(
        hope,
        echoes=echoes,
        top=top if likeliest else 0,
        marks_start=echoes and steps[0].token.strip(" ▁Ġ")[:1] != _PROBE[0],
        identity=repr([reply.model, likeliest[:2]]),
        probe={token: steps[-1].top[token] for token in likeliest[:_TOP_IN_COMPLETIONS]},
    )
