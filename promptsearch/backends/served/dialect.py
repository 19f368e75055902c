"""Finding out what a route of a server can do. The first request tells, unless it is refused."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from promptsearch.backends.served.connection import Errand
from promptsearch.backends.served.failures import RefusedError
from promptsearch.backends.served.replies import Reply
from promptsearch.backends.served.route import NO_REASONING, PROBE, WITHOUT_THOUGHT, Allowance, Route
from promptsearch.errors import warn
from promptsearch.messages import TOOLS, Message, message

# The lengths of lists that OpenAI gives, by route and model. vLLM stops at the longer one too.
_LONG_LIST, _SHORT_LIST = 20, 5
# llama.cpp, which alone answers completions in the chat layout, has no limit.
_TOP_OF_LLAMA_CPP = 1000
_WRITING_PROBE = "In one short sentence, describe a harbour at dawn."
_TOKENS_OF_A_SENTENCE, _TOKENS_OF_A_SHORT_THOUGHT = 48, 1024
# vLLM goes on with the assistant's last message only if it is told to.
_GOING_ON = {"continue_final_message": True, "add_generation_prompt": False}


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
    for_lists: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What a request needs to get them: a switch that keeps the model from thinking."""
    for_all: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Such a switch for every request, where the model's thoughts do not end."""
    sample: str = field(default="", repr=False)
    """A sentence that the model wrote. Another model would word it otherwise."""

    @property
    def scores(self) -> bool:
        return self.echoes or bool(self.top)

    def describe(self) -> str:
        route = f"on its {'chat' if self.chat else 'completions'} route"
        if self.echoes:
            return f"scores supplied text {route}"
        if self.top:
            return (
                f"lists the top {self.top} tokens of what it generates {route}, but scores no supplied text"
            )
        return f"generates text {route}, but gives no log-probabilities"

    def request(self, prompt: str | list[Message], max_tokens: int, top: int) -> dict[str, Any]:
        """With no log-probabilities if `top` is zero."""
        basics = {"max_tokens": max_tokens, "temperature": 0}
        if not self.chat:
            return {"prompt": prompt} | basics | ({"logprobs": top} if top else {})
        messages = [message("user", prompt)] if isinstance(prompt, str) else prompt
        if messages[0]["role"] == TOOLS:
            basics, messages = basics | json.loads(messages[0]["content"]), messages[1:]
        listing = {"logprobs": True, "top_logprobs": top, **self.for_lists} if top else {}
        going_on = _GOING_ON if messages[-1]["role"] == "assistant" else {}
        return {"messages": messages} | basics | dict(self.for_all) | listing | going_on


def discover(route: Route, errand: Errand) -> Dialect:
    dialect = _with_logprobs(route, errand)
    return dialect if dialect.scores and not dialect.chat else _with_habits(dialect, route, errand)


def _with_habits(dialect: Dialect, route: Route, errand: Errand) -> Dialect:
    """Let the model write a sentence, which shows whether it thinks first."""
    request = dialect.request(_WRITING_PROBE, _TOKENS_OF_A_SENTENCE, 0)
    reply = route.ask(request, errand, is_probe=True)
    if route.chat and reply.finish == "length" and route.allowance < Allowance.ROOM_TO_THINK:
        # Where the chat template opens the thought, only its end shows that it is one.
        with suppress(RefusedError):
            reply = route.ask(request | {"max_tokens": _TOKENS_OF_A_SHORT_THOUGHT}, errand)
    if not (route.chat and (reply.thought or route.allowance == Allowance.ROOM_TO_THINK)):
        return replace(dialect, sample=reply.text)
    route.allowance = Allowance.ROOM_TO_THINK
    for switch in WITHOUT_THOUGHT if reply.is_starved else ():
        with suppress(RefusedError):
            if not (plain := route.ask(request | switch, errand)).is_starved:
                warn("The model's thoughts left no room for an answer, so it is asked not to reason.")
                return replace(dialect, for_all=switch, sample=plain.text)
    warn(
        "The model thinks before it answers, so a request for a reply allows 4,096 more tokens. To save "
        f"them, try --request-fields '{json.dumps(NO_REASONING)}'."
    )
    return replace(dialect, sample=reply.text)


def _with_logprobs(route: Route, errand: Errand) -> Dialect:
    """Each further request asks for less. The last refusal is raised if the route takes none."""
    if not route.chat:
        hopes = [Dialect(False, _LONG_LIST, echoes=True), Dialect(False, _SHORT_LIST), Dialect(False)]
    else:
        quiet = [Dialect(True, _SHORT_LIST, for_lists=switch) for switch in WITHOUT_THOUGHT]
        hopes = [Dialect(True, _LONG_LIST), Dialect(True, _SHORT_LIST), *quiet, Dialect(True)]
    found, refusal = None, None
    for hope in hopes:
        if found and not hope.for_lists:  # It thought, so only a switch can help.
            continue
        request = hope.request(PROBE, 1, hope.top) | ({"echo": True} if hope.echoes else {})
        try:
            reply = route.ask(request, errand, patient=False, is_probe=True)
        except RefusedError as error:
            if error.status in (404, 405):
                raise
            refusal = error
            continue
        found = _as_seen(replace(hope, top=min(hope.top, route.most_listed or hope.top)), reply)
        if not (route.chat and reply.thought):
            return found
    if found is None:
        raise refusal  # type: ignore[misc]
    return found


def _as_seen(hope: Dialect, reply: Reply) -> Dialect:
    steps = () if hope.chat and reply.thought else reply.steps[:1] if hope.chat else reply.steps
    echoes = (
        hope.echoes
        and len(steps) >= max(reply.prompt_tokens, len(PROBE.split()))
        and all(step.log_probability is not None for step in steps[1:])
    )
    likeliest = sorted(steps[-1].top, key=steps[-1].top.__getitem__, reverse=True) if steps else []
    top = _TOP_OF_LLAMA_CPP if reply.in_chat_layout and not hope.chat else hope.top
    return replace(
        hope,
        echoes=echoes,
        top=top if likeliest else 0,
        marks_start=echoes and steps[0].token.strip(" ▁Ġ")[:1] != PROBE[0],
        identity=repr([reply.model, likeliest[:2]]),
        probe={token: steps[-1].top[token] for token in likeliest[:_SHORT_LIST]},
    )
