"""Messages as the tokens that a model's chat template makes of them."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from jinja2 import TemplateError

from promptsearch.backends.huggingface.tokens import Ids, Tokens
from promptsearch.errors import ModelError
from promptsearch.messages import Message, message

_MESSAGE, _REPLY, _TYPED = "MESSAGE0OF0THE0USER", "REPLY0OF0THE0MODEL", "TYPED0CONTROL0TOKEN"
# The names under which chat templates take the switch.
_NO_THINKING = {"enable_thinking": False, "thinking": False}
# Some templates hold today's date, which would change every score overnight. This is Llama 3's own default.
_FIXED_DAY = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])([^"'\\]*)\1\s*\)""")
_THOUGHT = re.compile(
    r"(?i)([<\[◁]\|?)(/|end_(?:of_)?|start_|begin_of_|)((?:\w+:)?(?:think|thinking|thought|reasoning)\|?[>\]▷])"
)
_CLOSERS = {"": "/", "start_": "end_", "START_": "END_", "begin_of_": "end_of_"}


class ChatTemplate:
    """A thought is switched off, or else closed at once, so that the answer is not scored inside it."""

    def __init__(self, tokens: Tokens, name: str) -> None:
        self._tokens, self._name, self._end_of_thought = tokens, name, ""
        source = tokens.tokenizer.get_chat_template()
        self._source = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), source)
        asked = [message("user", _MESSAGE)]
        prompt = self._rendered(asked, add_generation_prompt=True, **_NO_THINKING)
        if prompt.count(_MESSAGE) != 1:
            raise ModelError(f"The chat template of {name} does not hold a message once. Use --style=cloze.")
        if (tags := _THOUGHT.findall(prompt.partition(_MESSAGE)[2])) and tags[-1][1] in _CLOSERS:
            bracket, opener, name_and_bracket = tags[-1]
            self._end_of_thought = f"{bracket}{_CLOSERS[opener]}{name_and_bracket}\n\n"
        usual = self._rendered(asked, add_generation_prompt=True)
        self.skips_a_thought = prompt + self._end_of_thought != usual
        after_reply = self._rendered([*asked, message("assistant", _REPLY)]).partition(_REPLY)[2]
        self.end = self._encoded(after_reply.strip() or tokens.tokenizer.eos_token or "\n")[:1]
        """The first token after a reply."""
        self.marks = self._encoded(prompt.replace(_MESSAGE, ""))

    def prompt(self, messages: Sequence[Message], reply_start: str = "") -> Ids:
        """Give the tokens up to the reply and its start. A control token in a message stays plain text."""
        contents = [*(turn["content"] for turn in messages), reply_start]
        typed = sorted(self._tokens.control_tokens(" ".join([*contents, _TYPED])), key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, [*typed, _TYPED])))
        hidden: list[str] = []

        def hide(found: re.Match[str]) -> str:
            hidden.append(found[0])
            return f"{_TYPED}{len(hidden) - 1}{_TYPED}"

        *safe, start = (pattern.sub(hide, content) for content in contents)
        turns = [message(turn["role"], content) for turn, content in zip(messages, safe, strict=True)]
        text = (
            self._rendered(turns, add_generation_prompt=True, **_NO_THINKING) + self._end_of_thought + start
        )
        pieces = (
            self._tokens.encode([hidden[int(piece)]])[0] if place % 2 else self._encoded(piece)
            for place, piece in enumerate(text.split(_TYPED))
        )
        return tuple(token for piece in pieces for token in piece)

    def _rendered(self, messages: Sequence[Message], **options: Any) -> str:
        try:
            tokenizer = self._tokens.tokenizer
            return str(
                tokenizer.apply_chat_template(messages, chat_template=self._source, tokenize=False, **options)
            )
        except TemplateError as error:
            roles = ", ".join(turn["role"] for turn in messages)
            raise ModelError(
                f"The chat template of {self._name} refuses messages of the roles {roles} ({error})."
            ) from None

    def _encoded(self, text: str) -> Ids:
        return tuple(self._tokens.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
