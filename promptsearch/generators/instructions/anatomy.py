"""A template taken apart into what tells the task, what shows the row, and what frames the reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from promptsearch.messages import Message, joined, message
from promptsearch.syntax import as_words, missing_from
from promptsearch.template import ANSWER, INPUT, Template, has_slot, input_spans
from promptsearch.text.sentences import sentences_of

_BREAK = re.compile(r"\n\s*|(?<=[.?!])\s+")
_LEAD_IN = re.compile(r"(?:\S+\s+){3,}?\S*:\s+")
"""A few words before a colon are a field's name, and more are an instruction."""
_OPENS, _CLOSES = re.compile(r"(?::|<\w+>|^#+ .*)\s*\Z"), re.compile(r"</\w+>\s*\Z")
_HEADING = re.compile(r"(?m)^(?:(?:\S+ ){0,2}\S+:|<\w+>|#+ .*)[^\S\n]*\n\s*\Z")
_CLOSING_TAG = re.compile(r"\s*</\w+>")
_NEXT_SENTENCE = re.compile(r"[^\S\n]*\n|\s+(?=[A-Z])")


@dataclass(frozen=True)
class Anatomy:
    """The last message of the user is `before`, `inputs` and `after`. Plain text counts as such a message."""

    earlier: tuple[Message, ...]
    before: str
    inputs: str
    """The lines or sentences that have the row's placeholders."""
    after: str
    reply: str
    """With the slot."""
    is_chat: bool
    tools: tuple[Message, ...] = ()

    @classmethod
    def of(cls, template: Template) -> Self | None:
        """None where the slot is not the answer to all that precedes it."""
        if template.answer_first or ANSWER not in template.parts:
            return None
        tools: tuple[Message, ...] = ()
        if template.is_chat:
            *earlier, last, answered = template.messages
            if last["role"] != "user":
                return None
            asked, reply = last["content"], answered["content"]
            if template.tools:
                tools, earlier = (earlier[0],), earlier[1:]
        else:
            text, earlier = template.text, []
            start, slot = input_spans(text)[-1][1], text.index(ANSWER)
            cut = max((gap.start() for gap in _BREAK.finditer(text, start, slot)), default=start)
            asked, reply = text[:cut], text[cut:]
        if not (spans := input_spans(asked)):
            return cls(tuple(earlier), asked, "", "", reply, template.is_chat, tools)
        start = max((gap.end() for gap in _BREAK.finditer(asked, 0, spans[0][0])), default=0)
        if lead_in := _LEAD_IN.match(asked, start, spans[0][0]):
            start = lead_in.end()
        end = gap.start() if (gap := _NEXT_SENTENCE.search(asked, spans[-1][1])) else len(asked)
        # A heading or a pair of tags belongs to the variable, unless nothing else could tell the task.
        heading = _HEADING.search(asked, 0, start)
        if heading and (earlier or heading.start() or asked[end:].strip()):
            start = heading.start()
            end = tag.end() if (tag := _CLOSING_TAG.match(asked, end)) else end
        return cls(
            tuple(earlier), asked[:start], asked[start:end], asked[end:], reply, template.is_chat, tools
        )

    @property
    def asked(self) -> str:
        return self.before + self.inputs + self.after

    @property
    def text(self) -> str:
        if not self.is_chat:
            return self.asked + self.reply
        return joined(
            [*self.tools, *self.earlier, message("user", self.asked), message("assistant", self.reply)]
        )

    @property
    def template(self) -> Template:
        return Template(self.text)

    @property
    def system(self) -> str | None:
        has_one = self.earlier and self.earlier[0]["role"] in ("system", "developer")
        return self.earlier[0]["content"] if has_one else None

    @property
    def told(self) -> str:
        """All that the user's message says besides the row."""
        return " ".join(filter(None, [self.before.strip(), self.after.strip()]))

    @property
    def instruction(self) -> str:
        """The longest of the system message and the words on either side of the row."""
        return max(self.before.strip(), self.after.strip(), (self.system or "").strip(), key=len)

    def with_instruction(self, instruction: str) -> Self:
        if (old := self.instruction) == self.before.strip():
            return replace(self, before=f"{instruction}\n")
        if old == self.after.strip():
            return replace(self, after=f"\n{instruction}")
        return self.with_system(instruction)

    def with_system(self, content: str) -> Self:
        return replace(self, earlier=(message(self.earlier[0]["role"], content), *self.earlier[1:]))

    def with_variables_last(self) -> Self:
        """Move the system message's sentences that have variables to the user's message. Its rules stay."""
        sentences = sentences_of(self.system or "")
        moving = {place for place, sentence in enumerate(sentences) if input_spans(sentence)}
        if not moving:
            return self
        # A heading, or a pair of tags, belongs to the variable beside it.
        moving |= {
            place
            for place, sentence in enumerate(sentences)
            if (place + 1 in moving and _OPENS.search(sentence))
            or (place - 1 in moving and _CLOSES.match(sentence))
        }
        moved = "".join(sentences[place] for place in sorted(moving)).strip()
        fixed = "".join(sentence for place, sentence in enumerate(sentences) if place not in moving).strip()
        rest = self.with_system(fixed) if fixed else replace(self, earlier=self.earlier[1:])
        if self.before.endswith("\n"):
            return replace(rest, inputs=f"{moved}\n\n{self.inputs}".rstrip())
        return replace(rest, before="", inputs=f"{moved}\n\n{self.before}{self.inputs}".rstrip())

    def told_once(self) -> Self:
        """Move the user's instruction to the system message, if there is one. Some models take none."""
        if self.system is None or not (self.told and self.inputs):
            return self
        return replace(self.with_system(f"{self.system.rstrip()} {self.told}".lstrip()), before="", after="")


def with_new_instruction(
    anatomy: Anatomy, instruction: str, protected: Sequence[str] = ()
) -> Template | None:
    """Put a writer's instruction in, and after it any variables and `protected` words that it left out.

    Give None if it has a slot or a new variable. A writer may add the input's, which is dropped.
    """
    old = anatomy.instruction
    if INPUT not in old:
        instruction = re.sub(r"(?m)^.{0,20}\[X\]\W*$", "", instruction).strip()
    if not instruction or has_slot(instruction) or placeholders(instruction) - placeholders(old):
        return None
    for sentence in sentences_of(old):
        if placeholders(sentence) - placeholders(instruction):
            instruction += f" {sentence.strip()}"
    held = [words for words in protected if not missing_from(old, [words])]
    instruction = " ".join([instruction, *map(as_words, missing_from(instruction, held))])
    try:
        return anatomy.with_instruction(instruction).template
    except ValueError:
        return None


def placeholders(text: str) -> set[str]:
    return {text[start:end] for start, end in input_spans(text)}
