"""Messages as the tokens that a model's chat template makes of them."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from promptsearch.backends.huggingface.tokens import ANCHOR, Ids, Tokens
from promptsearch.errors import ModelError, some
from promptsearch.messages import Message, developer_as_system, message

_MESSAGE, _REPLY, _TYPED = "MESSAGE0OF0THE0USER", "REPLY0OF0THE0MODEL", "TYPED0CONTROL0TOKEN"
_ASKED, _ANSWERED = message("user", _MESSAGE), message("assistant", _REPLY)
_FIRST_WORD = "It"
# SmolLM3's template takes these out of a system message, and obeys them.
_SWITCH = re.compile(r"(?<!<)/(?:no_)?think")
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
    """An answer stands where the template puts a reply: past its header, and outside any thought."""

    def __init__(self, tokens: Tokens, name: str) -> None:
        self._tokens, self._name = tokens, name
        source = tokens.tokenizer.get_chat_template()
        self._source = _TODAY.sub(lambda call: repr(_FIXED_DAY.strftime(call[2])), source)
        prompt = self._rendered([_ASKED], add_generation_prompt=True, **_NO_THINKING)
        if prompt.count(_MESSAGE) != 1:
            raise ModelError(f"The chat template of {name} does not hold a message once. Use --style=cloze.")
        header = prompt.partition(_MESSAGE)[2]
        self._opening = self._rest_of_header(header) or _end_of_thought(header)
        self.lead, self.anchor = self._joint(prompt + self._opening)
        """The blanks that are tokenised with a reply, and what stands for the text before them."""
        self.end = self._end_of_reply()
        self.marks = self._encoded(prompt.replace(_MESSAGE, ""))
        usual = self._rendered([_ASKED], add_generation_prompt=True)
        self.skips_a_thought = prompt + _end_of_thought(header) != usual
        self.has_a_longer_header = self._opening != _end_of_thought(header)
        """Whether the template writes more before a reply than it does to ask for one."""

    @cached_property
    def takes_a_system_message(self) -> bool:
        try:
            self.prompt([message("system", "Be brief."), _ASKED])
        except ModelError:
            return False
        return True

    def prompt(self, messages: Sequence[Message], reply_start: str = "") -> Ids:
        """Give the tokens up to the reply's `lead`, or through its start if it has one.

        A control token in a message stays plain text.
        """
        contents = [*(turn["content"] for turn in messages), reply_start]
        typed = sorted(self._tokens.control_tokens(" ".join([*contents, _TYPED])), key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, [*typed, _TYPED])))
        hidden: list[str] = []

        def hide(found: re.Match[str]) -> str:
            hidden.append(found[0])
            return f"{_TYPED}{len(hidden) - 1}{_TYPED}"

        *safe, start = (pattern.sub(hide, content) for content in contents)
        roles = [turn["role"] for turn in developer_as_system(messages)]
        text = self._rendered_whole(list(map(message, roles, safe))) + self._opening
        text = text + start if start else text.removesuffix(self.lead)
        pieces = (
            self._tokens.encode([hidden[int(piece)]])[0] if place % 2 else self._encoded(piece)
            for place, piece in enumerate(text.split(_TYPED))
        )
        return tuple(token for piece in pieces for token in piece)

    def _rest_of_header(self, header: str) -> str:
        """Give what a finished reply has between the generation prompt and its text, such as a channel.

        A template that drops the thought from finished replies tells nothing here.
        """
        finished = self._rendered([_ASKED, _ANSWERED], **_NO_THINKING).partition(_MESSAGE)[2]
        before_reply, reply, _ = finished.partition(_REPLY)
        if not reply or not before_reply.startswith(header) or _end_of_thought(before_reply):
            return ""
        return before_reply.removeprefix(header)

    def _joint(self, prefix: str) -> tuple[str, str]:
        """Find the lead and the anchor under which a reply has the tokens that it has after the prefix."""
        alone, whole = self._encoded(prefix), self._encoded(prefix + _FIRST_WORD)
        if whole[: len(alone)] != alone:
            blanks = prefix[len(prefix.rstrip()) :]
            return (blanks, ANCHOR) if blanks else ("", "")
        # SentencePiece puts a blank before the first word of a text, but not after a line break.
        for anchor in ("", "\n"):
            if self._encoded(anchor + _FIRST_WORD) == self._encoded(anchor) + whole[len(alone) :]:
                return "", anchor
        return "", ""

    def _end_of_reply(self) -> Ids:
        """Give the first token after a reply. Under GLM's template, that is the mark of the next turn."""
        for later in ([], [_ASKED]):
            after_reply = self._rendered([_ASKED, _ANSWERED, *later]).partition(_REPLY)[2]
            if mark := after_reply.partition(_MESSAGE)[0].strip():
                first = self._encoded(mark)[:1]
                if not later or first[0] in self._tokens.tokenizer.added_tokens_decoder:
                    return first
        return self._encoded(self._tokens.tokenizer.eos_token or "\n")[:1]

    def _rendered_whole(self, messages: Sequence[Message]) -> str:
        """Render the messages for a reply, and refuse them if the template leaves anything out."""
        text = self._rendered(messages, add_generation_prompt=True, **_NO_THINKING)
        # A short message may also occur by chance elsewhere in the text, and a number in its place cannot.
        numbered = [message(turn["role"], f"{_MESSAGE}{place}X") for place, turn in enumerate(messages)]
        skeleton = self._rendered(numbered, add_generation_prompt=True, **_NO_THINKING)
        unspaced = "".join(text.split())  # Templates trim messages, and some change their line breaks.
        for number, (turn, stand_in) in enumerate(zip(messages, numbered, strict=True), 1):
            parts = ["".join(part.split()) for part in _SWITCH.split(turn["content"])]
            if any(parts) and stand_in["content"] not in skeleton:
                raise ModelError(
                    f"The chat template of {self._name} leaves out message {number}, of the role "
                    f"{turn['role']}. Move its text into another message."
                )
            if not all(part in unspaced for part in parts):
                raise ModelError(
                    f"The chat template of {self._name} leaves out a part of message {number}, "
                    f"{some([turn['content']])}. Remove that part, which is most likely a thought."
                )
        return text

    def _rendered(self, messages: Sequence[Message], **options: Any) -> str:
        try:
            tokenizer = self._tokens.tokenizer
            return str(
                tokenizer.apply_chat_template(messages, chat_template=self._source, tokenize=False, **options)
            )
        except TemplateError as error:
            roles = ", ".join(turn["role"] for turn in messages)
            raise ModelError(
                f"The chat template of {self._name} refuses messages of the roles {roles} ({error}). "
                "Move their text into messages that it takes."
            ) from None

    def _encoded(self, text: str) -> Ids:
        return tuple(self._tokens.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def _end_of_thought(text: str) -> str:
    """Give what closes the thought that the text leaves open, if it leaves one."""
    tags = _THOUGHT.findall(text)
    if not tags or tags[-1][1] not in _CLOSERS:
        return ""
    bracket, opener, name_and_bracket = tags[-1]
    return f"{bracket}{_CLOSERS[opener]}{name_and_bracket}\n\n"
