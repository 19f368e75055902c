"""Templates: text or messages with places for a row, and one slot for its answer."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from promptsearch import messages as chat
from promptsearch.cloze import Cloze
from promptsearch.errors import InputError, some
from promptsearch.messages import Message, Messages
from promptsearch.syntax import ANSWER as ANSWER
from promptsearch.syntax import BREAK, PLACEHOLDER, style_of, template_text, unbroken
from promptsearch.syntax import INPUT as INPUT

BARE_PAIR = "[X] [Y] ."
"""The baseline of a relation that has no template."""
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\\": r"\\"}
_OWN_SLOT, _TURNS = "Y in ", "turns in "
SOFT_MARK = " ⟨soft⟩"
"""It follows the words of a soft prompt, wherever that is shown."""
MORE_THAN_WORDS = re.compile(r" ⟨(soft|refit|head|scope|each label|shots |naive Bayes|contrast |on )[^⟩]*⟩$")
_OPEN_END = re.compile(r"""(?:\A|[\s(\[{>“]|(?<![\w.!?])["'`*]+)\Z""")
_FIXED = re.compile(f"{PLACEHOLDER.pattern}|{re.escape(BREAK)}")
_MASK = re.compile(r"\[MASK\]|<mask>")


@dataclass(frozen=True)
class Template:
    """Text with one answer slot, `[Y]` or `[MASK]`, and inputs: `[X]`, or `{name}` for another column.

    `[Y in name]` is both: that column's text, with the slot at its own `[MASK]`. A list of chat messages may
    stand for the text, and the slot is then the reply.

    >>> cloze = Template("[X] lies in [MASK] .").fill("Reno")
    >>> cloze.text[: cloze.slot] + "Nevada" + cloze.text[cloze.slot :]
    'Reno lies in Nevada .'
    """

    text: str
    _parts: tuple[str, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        given = text_of(self.text)
        if not isinstance(given, str):
            raise InputError(
                f"A template is one string, such as '[X] lies in [Y] .', or a list of messages, and not such "
                f"a {type(given).__name__}. Give several as prompts=[...]."
            )
        text = template_text(given, style_of(given)) if chat.looks_like_messages(self.text) else given
        text = text.strip().replace("[MASK]", ANSWER)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "_parts", tuple(PLACEHOLDER.split(text)))
        if re.search("[\ud800-\udfff]", text):
            raise InputError(f"The template {given!r} has bytes that are not UTF-8. Type it again.")
        if mark := MORE_THAN_WORDS.search(text):
            kind = (
                "a soft prompt, whose vectors are" if mark[0] == SOFT_MARK else "more than words; the rest is"
            )
            raise InputError(f"{given!r} is {kind} in its run folder. Give that as --run.")
        _check_marks(text)
        slots = sum(part.startswith("[Y") for part in self._parts[1::2])
        if slots != 1:
            found = "no answer slot" if slots == 0 else f"{slots} answer slots"
            raise InputError(
                f"The template {given!r} has {found}. Write [Y] once, as in '[X] lies in [Y] .'. "
                "For rows with a [MASK] of their own, write [Y in COLUMN]."
            )
        if not self.inputs:
            raise InputError(
                f"The template {given!r} has no input slot. Write [X] or a {{column}} where the row goes."
            )

    def __str__(self) -> str:
        return self.text

    @property
    def is_chat(self) -> bool:
        return bool(chat.marks_in(self.text))

    @property
    def messages(self) -> list[Message]:
        """Its messages, of which the last is the reply with the slot. Plain text has none."""
        return chat.split(self.text)

    @property
    def tools(self) -> str:
        """Its opening text that offers tools, if it has any."""
        return self.text.partition("\n")[0] if self.text.startswith(f"⟨{chat.TOOLS}⟩") else ""

    @property
    def takes_demonstrations(self) -> bool:
        """Written-out calls would teach a model to use no tool, and a row's own turns would follow on."""
        return not (self.tools or any(map(turns_column, columns_of([self]))))

    @property
    def fixed_spans(self) -> list[tuple[int, int]]:
        """Where placeholders, breaks, tools and the marks of roles stand. No rewording may touch them."""
        start = len(self.tools)
        found = [*_FIXED.finditer(self.text), *chat.marks_in(self.text)]
        spans = sorted(match.span() for match in found if match.start() >= start)
        return [(0, start), *spans] if start else spans

    @property
    def inputs(self) -> frozenset[str]:
        """The placeholders that a row fills, as they are written."""
        return frozenset(self._parts[1::2]) - {ANSWER}

    @property
    def wording(self) -> str:
        """The template's own words, without its placeholders."""
        return chat.MARK.sub(" ", unbroken(" ".join(self._parts[::2]).removeprefix(self.tools)))

    @property
    def slot_touches_input(self) -> bool:
        """Whether a row can change how its answers are cut into tokens."""
        words = self.with_slots_as(lambda slot: "\0" if slot == ANSWER else "\1").split()
        return ANSWER not in self._parts or any("\0" in word and "\1" in word for word in words)

    @property
    def answer_first(self) -> bool:
        """Whether an input follows the slot."""
        return not self._parts[-2].startswith("[Y")

    @property
    def parts(self) -> tuple[str, ...]:
        """Literal text at the even positions, and placeholders at the odd ones."""
        return self._parts

    def after_instruction(self, instruction: str) -> "Template":
        """Put a line before its text, or before that of its first message."""
        marks = [mark for mark in chat.marks_in(self.text) if mark[1] != chat.TOOLS]
        start = marks[0].end() if marks else 0
        return Template(f"{self.text[:start]}{instruction}\n{self.text[start:]}")

    def with_slots_as(self, stand_in: Callable[[str], str]) -> str:
        return "".join(stand_in(part) if index % 2 else part for index, part in enumerate(self._parts))

    def fill(self, main_input: str, columns: Mapping[str, str] | None = None) -> Cloze:
        """Insert a row's values in one pass, so that nothing in them is taken for a placeholder."""
        text, slot, spans = "", 0, list[tuple[int, int]]()
        opens_with_no_turns = False
        for position, part in enumerate(self._parts):
            if position % 2 == 0:
                text += unbroken(part.removeprefix("\n") if opens_with_no_turns else part)
                opens_with_no_turns = False
            elif part == ANSWER:
                slot = len(text)
            elif turns_column(part[1:-1]):
                text = _with_turns(text, spans, (columns or {})[part[1:-1]])
                opens_with_no_turns = not text  # So there is no message for the next line break to end.
            else:
                value = main_input if part == INPUT else (columns or {})[part[1:-1]]
                if mask_column(part[1:-1]):
                    # A stand-in for a row, such as calibration's, has no mask.
                    before, value = _MASK.split(value if has_mask(value) else f"{value} [MASK]", 1)
                    spans.append((len(text), slot := len(text) + len(before)))
                    text += before
                if not mask_column(part[1:-1]) or any(map(str.isalnum, value)):
                    spans.append((len(text), len(text) + len(value)))
                text += value
        return Cloze(text, slot, tuple(spans))


def _with_turns(text: str, spans: list[tuple[int, int]], turns: str) -> str:
    """Put a row's turns in place of the message that the text has just opened, and note their spans."""
    text = text.removesuffix(chat.joined([chat.message("user", "")])).removesuffix("\n")
    # A stand-in for a row, such as calibration's, has none.
    for turn in json.loads(turns) if turns.startswith("[") else ():
        text += ("\n" if text else "") + chat.joined([turn])
        spans.append((len(text) - len(turn["content"]), len(text)))
    return text


Prompt = str | Template | Messages
"""What a user may give as a template."""


def text_of(template: object) -> object:
    r"""Give the text of a `Template` or of messages, so that those may stand wherever a string does.

    >>> text_of([{"role": "user", "content": "Say {input}"}, {"role": "assistant", "content": "I say"}])
    '⟨user⟩ Say {input}\n⟨assistant⟩ I say [Y]'
    """
    if not chat.looks_like_messages(template):
        return template.text if isinstance(template, Template) else template
    if not (messages := chat.checked_messages(template)):  # type: ignore[arg-type]
        raise InputError("The prompt has no messages. Add one of the user.")
    *earlier, last = messages
    if last["role"] != "assistant":
        earlier, last = messages, chat.message("assistant", "")
    if not has_slot(start := last["content"]):
        last = chat.message("assistant", start + " " * (not _OPEN_END.search(start)) + ANSWER)
    return chat.joined([*earlier, last])


def as_template(prompt: Prompt) -> Template:
    """Read a user's prompt where there are no rows that could tell the style of its variables."""
    if isinstance(prompt, Template):
        return Template(prompt.text)
    return Template(template_text(prompt, style_of(prompt)) if isinstance(prompt, str) else prompt)  # type: ignore[arg-type]


def input_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in PLACEHOLDER.finditer(text) if found[0] != ANSWER]


def has_slot(text: str) -> bool:
    return "[MASK]" in text or any(part.startswith("[Y") for part in PLACEHOLDER.findall(text))


def _check_marks(text: str) -> None:
    """In messages, the slot must be in a reply that follows a user's message and all inputs."""
    messages = chat.split(text)
    if len(messages) != len(chat.LIKE_A_MARK.findall(text)):
        raise InputError(f"The template {some([text])} has a role's mark out of place. Give it as messages.")
    for name in filter(None, (turns_column(found[1:-1]) for found in PLACEHOLDER.findall(text))):
        if messages.count(turns := chat.turns_of(name)) != text.count(turns["content"]):
            raise InputError(f"{turns['content']} stands for whole messages. Give it a message of its own.")
    if not messages:
        return
    *earlier, reply = messages
    if reply["role"] != "assistant" or any(has_slot(turn["content"]) for turn in earlier):
        raise InputError(
            "In messages the slot is the reply. Leave [Y] out, or put it in the assistant's last message."
        )
    if not any(turn["role"] == "user" and not turn["content"].startswith(f"[{_TURNS}") for turn in earlier):
        raise InputError("The messages have none of the user. Add one, with a variable for the row's input.")
    if ANSWER not in reply["content"] or not is_literal(reply["content"].partition(ANSWER)[2]):
        raise InputError("In the assistant's last message, write [Y] once, and no placeholder after it.")


def mask_column(name: str) -> str | None:
    """Of one of `columns_of`, the column itself if that holds the slot."""
    return name.removeprefix(_OWN_SLOT) if name.startswith(_OWN_SLOT) else None


def turns_column(name: str) -> str | None:
    """Of one of `columns_of`, the column itself if that holds the row's earlier turns."""
    return name.removeprefix(_TURNS) if name.startswith(_TURNS) else None


def column_named(name: str) -> str:
    """Give the column that one of `columns_of` is read from."""
    return mask_column(name) or turns_column(name) or name


def has_mask(text: str) -> bool:
    return _MASK.search(text) is not None


def mask_spans(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _MASK.finditer(text)]


def escaped(text: str) -> str:
    """The text on one line, as a file of one template a line has it."""
    return text.translate(str.maketrans(_ESCAPES))


def unescaped(text: str) -> str:
    r"""Read `\n`, `\t` and `\\`. Any other backslash is text.

    >>> unescaped(r"a\nb \alpha \\n")
    'a\nb \\alpha \\n'
    """
    meanings = {escape: character for character, escape in _ESCAPES.items()}
    return re.sub(r"\\[nt\\]", lambda escape: meanings[escape[0]], text)


def is_literal(text: str) -> bool:
    """Whether the text would stay text inside a template."""
    return not (PLACEHOLDER.search(text) or chat.LIKE_A_MARK.search(text) or "[MASK]" in text)


def can_be_shown(text: str) -> bool:
    """Whether `as_words` can make it a part of a template."""
    return not (chat.LIKE_A_MARK.search(text) or BREAK in text)


def columns_of(templates: Iterable[Template]) -> list[str]:
    """The columns, other than the main input, that rows must have to fill these templates."""
    return sorted({placeholder[1:-1] for template in templates for placeholder in template.inputs - {INPUT}})
