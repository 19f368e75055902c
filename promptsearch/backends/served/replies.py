"""A server's reply, from either route and in either of the layouts that logprobs come in."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from promptsearch.backends.completions import Finish
from promptsearch.messages import tool_calls_as_text
from promptsearch.text.replies.thoughts import answer_span, split_thought

# OpenAI and vLLM write -9999 for a probability that they do not give.
_NOT_GIVEN = -9000
_FILTERED = re.compile(r"(?i)filter|refus|safety|prohibited|blocklist|recitation|spii|sensitive|guardrail")
_FAILED = re.compile(r"(?i)error|abort|cancel|timeout|insufficient")
_CUT = re.compile(r"(?i)length|max_tokens")
_ENDED = re.compile(r"(?i)stop|eos|end|tool|function_call")


class Step(NamedTuple):
    token: str
    log_probability: float | None
    top: dict[str, float]


class Reply(NamedTuple):
    finish: Finish
    text: str = ""
    steps: tuple[Step, ...] = ()
    """Those of the text. Empty if the server gave no logprobs."""
    thought: str = ""
    """What the model reasoned first. The text is without it."""
    prompt_tokens: int = 0
    """Zero if the server did not tell."""
    model: str = ""
    in_chat_layout: bool = False
    completion_tokens: int = 0

    @property
    def is_starved(self) -> bool:
        """Whether it ended before its answer did, for a thought or for want of tokens."""
        if self.thought:
            return self.finish == "length" or (self.finish == "stop" and not self.text)
        return self.finish == "length" and not self.text

    def after_the_thought(self) -> "Reply":
        """Keep the answer and its steps. vLLM, SGLang and Ollama list the thought's tokens too."""
        text, inline = split_thought(self.text)
        listed = "".join(step.token for step in self.steps)
        if not (thought := self.thought or inline or split_thought(listed)[1]):
            return self
        text, start = text.lstrip(), answer_span(listed)[0]
        if not listed.startswith(text.rstrip(), start):
            start = listed.rfind(text.rstrip())
        ends = accumulate(len(step.token) for step in self.steps)
        steps = tuple(step for step, end in zip(self.steps, ends, strict=True) if end > start)
        return self._replace(text=text, thought=thought, steps=steps if text and start >= 0 else ())


def read_reply(body: Mapping[str, Any]) -> Reply | None:
    """Give None for one that holds no whole completion, as when the provider failed halfway."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        choice = body["choices"][0]
        message, reason = choice.get("message") or {}, str(choice.get("finish_reason") or "")
        text, thought = _text_and_thought(message.get("content") or choice.get("text") or "")
        thought = str(message.get("reasoning_content") or message.get("reasoning") or thought)
        if calls := message.get("tool_calls"):  # Any words beside them only announce them.
            text = tool_calls_as_text(calls)
        finish: Finish = "length" if _CUT.search(reason) else "stop"
        if message.get("refusal") or _FILTERED.search(reason):
            finish = "filtered"
        elif _FAILED.search(reason) or not (text or finish == "length" or _ENDED.search(reason)):
            return None
        given = choice.get("logprobs") or {}
        steps = list(map(_chat_step, given["content"])) if given.get("content") else _legacy_steps(given)
        (read, written), model = reported_tokens(body), str(body.get("model"))
        steps = [] if calls else steps
        return Reply(finish, text, tuple(steps), thought, read, model, bool(given.get("content")), written)
    return None


def reported_tokens(body: Mapping[str, Any]) -> tuple[int, int]:
    """Give the tokens read and written. Zero stands for a count that is not told."""

    def count(name: str) -> int:
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            return max(0, int(float(body["usage"][name])))
        return 0

    read, written = count("prompt_tokens"), count("completion_tokens")
    # Gemini counts its thoughts only in the total.
    return read, max(written, count("total_tokens") - read) if read else written


def _text_and_thought(content: Any) -> tuple[str, str]:
    """Mistral and others send a list of parts."""
    if not isinstance(content, list):
        return str(content), ""
    thoughts = [str(part["thinking"]) for part in content if "thinking" in part]
    return "".join(part.get("text", "") for part in content), "".join(thoughts)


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
