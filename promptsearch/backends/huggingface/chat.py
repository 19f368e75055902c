"""What a model's chat template puts around a user's message and the reply."""

import re
from typing import Any, NamedTuple

from promptsearch.backends.huggingface.tokens import Ids
from promptsearch.errors import ModelError

_MESSAGE, _REPLY = "MESSAGE0OF0THE0USER", "REPLY0OF0THE0MODEL"
# The names under which chat templates take the switch.
_NO_THINKING = {"enable_thinking": False, "thinking": False}
_THOUGHT = re.compile(
    r"(?i)([<\[◁]\|?)(/|end_(?:of_)?|start_|begin_of_|)((?:\w+:)?(?:think|thinking|thought|reasoning)\|?[>\]▷])"
)
_CLOSERS = {"": "/", "start_": "end_", "START_": "END_", "begin_of_": "end_of_"}


class ChatFrame(NamedTuple):
    opening: Ids
    closing: Ids
    """Between the message and the answer."""
    end: Ids
    """The first token after a reply."""
    skips_a_thought: bool


def chat_frame(tokenizer: Any, name: str) -> ChatFrame:
    """A thought is switched off, or else closed at once, so that the answer is not scored inside it."""
    turns = [{"role": "user", "content": _MESSAGE}, {"role": "assistant", "content": _REPLY}]
    usual, prompt = (
        tokenizer.apply_chat_template(turns[:1], add_generation_prompt=True, tokenize=False, **switch)
        for switch in ({}, _NO_THINKING)
    )
    if (tags := _THOUGHT.findall(prompt.partition(_MESSAGE)[2])) and tags[-1][1] in _CLOSERS:
        bracket, opener, name_and_bracket = tags[-1]
        prompt += f"{bracket}{_CLOSERS[opener]}{name_and_bracket}\n\n"
    if len(parts := prompt.split(_MESSAGE)) != 2:
        raise ModelError(f"The chat template of {name} does not hold a message once. Use --style=cloze.")
    after_reply = tokenizer.apply_chat_template(turns, tokenize=False).partition(_REPLY)[2]
    texts = [*parts, after_reply.strip() or tokenizer.eos_token or "\n"]
    opening, closing, end = tokenizer(texts, add_special_tokens=False)["input_ids"]
    return ChatFrame(tuple(opening), tuple(closing), tuple(end[:1]), prompt != usual)
