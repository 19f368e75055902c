"""A server's reply, from either route and in either of the layouts that log-probabilities come in."""

import math
import re
from typing import Any, NamedTuple

from promptsearch.errors import ModelError

# OpenAI and vLLM write -9999 for a probability that they do not give.
_NOT_GIVEN = -9000
_THOUGHT = re.compile(r"(\s*<think>.*?(?:</think>\s*|\Z))(.*)", re.DOTALL)


class Step(NamedTuple):
    token: str
    log_probability: float | None
    top: dict[str, float]


class Reply(NamedTuple):
    text: str
    steps: list[Step]
    """Empty if the server gave no log-probabilities."""
    finish: str
    prompt_tokens: int | None
    model: str
    in_chat_layout: bool
    thought: str
    """What the model reasoned first. The text is without it."""

    @property
    def is_starved(self) -> bool:
        """Whether it ended before any answer, for a thought or for want of tokens."""
        if self.thought:
            return self.finish == "length" or not self.text.strip()
        return self.finish == "length" and not (self.text or self.steps)


def read_reply(reply: dict[str, Any], url: str) -> Reply:
    try:
        choice = reply["choices"][0]
        message = choice.get("message") or {}
        is_empty = "message" in choice or choice.get("finish_reason") == "content_filter"
        text = message.get("content") or (choice.get("text") if is_empty else choice["text"]) or ""
        thought = message.get("reasoning_content") or message.get("reasoning") or ""
        given = choice.get("logprobs") or {}
        steps = list(map(_chat_step, given["content"])) if given.get("content") else _legacy_steps(given)
        prompt_tokens = (reply.get("usage") or {}).get("prompt_tokens")
        counted = None if prompt_tokens is None else int(prompt_tokens)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise ModelError(
            f"{url} sent a reply that is not a completion. Check the address and the model."
        ) from None
    if inline := _THOUGHT.fullmatch(str(text)):
        text, thought, steps = inline[2], inline[1].strip(), []
    finish, model = str(choice.get("finish_reason")), str(reply.get("model"))
    return Reply(str(text), steps, finish, counted, model, bool(given.get("content")), str(thought))


def _chat_step(entry: dict[str, Any]) -> Step:
    top = [(likely["token"], likely["logprob"]) for likely in entry.get("top_logprobs") or ()]
    return _step(entry["token"], entry["logprob"], top)


def _legacy_steps(given: dict[str, Any]) -> list[Step]:
    tokens, logprobs = given.get("tokens") or [], given.get("token_logprobs") or []
    if len(logprobs) != len(tokens):
        return []
    tops = given.get("top_logprobs") or [None] * len(tokens)
    return [
        _step(token, value, list((top or {}).items()))
        for token, value, top in zip(tokens, logprobs, tops, strict=True)
    ]


def _step(token: object, logprob: float | None, top: list[tuple[str, float | None]]) -> Step:
    # Of two tokens that read alike, the likelier comes last and so is kept.
    known = sorted((value, text) for text, given in top if (value := _known(given)) is not None)
    return Step(str(token), _known(logprob), {text: value for value, text in known})


def _known(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) and value > _NOT_GIVEN else None
